#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pipeline/pipeline.h"

namespace sureshot {

/// What decides when some memory can be placed.
struct Claim {
  Dim bytes;
  bool is_variable = false;
  std::vector<int> uses;    ///< the segments, in order
  std::vector<int> writes;  ///< likewise
};

/// The segment at whose start each claim is placed; nothing for one whose size changes while it lives.
///
/// A claim can be placed once its size is final. It is placed no sooner than its arm or its loop's body is
/// entered, so that a path which is not taken costs no memory. What is placed together fits together best, so
/// there are as few such segments as that allows.
std::vector<std::optional<int>> choose_stages(const Pipeline& pipeline, std::span<const Claim> claims);

}  // namespace sureshot
