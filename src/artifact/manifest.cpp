#include "artifact/manifest.h"

#include <algorithm>

#include "artifact/gpu_variants.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/runs.h"
#include "support/text.h"

namespace sureshot::artifact {

bool is_open(const Tensor& tensor) { return std::ranges::any_of(tensor.shape, &Dim::is_open); }

int64_t byte_size(const Tensor& tensor) {
  int64_t bytes = is_open(tensor) ? 0 : size_of(tensor.dtype);
  for (const Dim& size : tensor.shape) {
    const int64_t extent = size.most();
    if (extent < 0) refuse("the tensor {} has a dimension of {}", in_quotes(tensor.name), extent);
    bytes = checked_mul(bytes, extent);
  }
  return bytes;
}

int64_t best_target(const Manifest& manifest) {
  int64_t best = std::ssize(manifest.better_targets);
  while (best > 0 && !missing_on_host(manifest.better_targets[best - 1]).empty()) --best;
  return best;
}

std::string describe_targets(const Manifest& manifest) {
  std::string names = manifest.target.name;
  for (const Target& target : manifest.better_targets) names += ", " + target.name;
  for (const Manifest& other : manifest.alternatives) {
    if (!is_spare(other, manifest)) names += ", " + other.target.name;
  }
  return names;
}

int64_t stored_weights_bytes(const Manifest& manifest) {
  int64_t end = manifest.weights_bytes;
  if (manifest.cuda && !manifest.cuda->weight_slices.empty()) {
    end = 0;
    for (const auto& [offset, size] : manifest.cuda->weight_slices)
      end = std::max(end, checked_add(offset, size));
  }
  for (const Manifest& other : manifest.alternatives) end = std::max(end, stored_weights_bytes(other));
  return end;
}

int64_t count_launches(const Manifest& manifest) {
  return std::ranges::count_if(manifest.kernels, [](const Kernel& kernel) {
    return kernel.target == 0 && (!kernel.when || kernel.when->range.max >= kernel.when->size.most());
  });
}

int64_t fixed_arena_bytes(const Manifest& manifest) { return manifest.open_plan ? 0 : manifest.arena_bytes; }

std::vector<std::span<const Kernel>> segments_of(const Manifest& manifest) {
  std::vector<std::span<const Kernel>> segments(dominators_of(manifest.script).size());
  for (const std::span<const Kernel> kernels : runs_of(std::span(manifest.kernels), &Kernel::segment))
    segments[kernels.front().segment] = kernels;
  return segments;
}

}  // namespace sureshot::artifact
