#pragma once

#include <span>

#include "artifact/manifest.h"

namespace sureshot::cli {

/// What each of a manifest's kernels took in a run at these sizes.
struct Profile {
  const artifact::Manifest& manifest;
  std::span<const int64_t> symbols;
  std::vector<double> microseconds;
  int32_t threads = 1;
};

/// The costliest kernels first, with a mark on those that are far from their predictions.
void print_profile(const Profile& profile);

}  // namespace sureshot::cli
