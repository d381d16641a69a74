#pragma once

#include <vector>

#include "artifact/manifest.h"

namespace sureshot::artifact {

/// Where each space of a CUDA artifact but the weights lies in one allocation. The arena comes first.
/// What has an open size lies elsewhere.
struct DeviceLayout {
  explicit DeviceLayout(const Manifest& manifest);

  int64_t offset_of(const Buffer& buffer) const;

  int64_t status = 0;
  int64_t status_bytes = 0;  ///< 0 if no kernel checks an index
  int64_t counters = 0;
  int64_t arena_end = 0;  ///< the status and the counters included; they start out as zeros
  int64_t symbols = 0;
  std::vector<int64_t> inputs;
  std::vector<int64_t> outputs;
  int64_t bytes = 0;
};

/// All that a loaded model with one context allocates on the device: that layout, and weights that stay
/// there. An open plan counts at the usual sizes, and open tensors not at all.
int64_t device_bytes(const Manifest& manifest);

}  // namespace sureshot::artifact
