#include "driver/workspaces.h"

#include <algorithm>

#include "loop/workspace.h"

namespace sureshot {

Workspaces::Workspaces(std::span<const Variant> variants) {
  std::map<std::pair<int, int>, size_t> places;  // by the step, and the count of those before it there
  for (size_t variant = 0; variant < variants.size(); ++variant) {
    const std::vector<Launch>& launches = variants[variant].pipeline.launches;
    std::map<int, int> in_step;
    for (size_t launch = 0; launch < launches.size(); ++launch) {
      const int64_t bytes =
          loop::workspace_bytes(variants[variant].selection.choice_of(launch).lowered.function);
      if (bytes == 0) continue;
      const int step = static_cast<int>(launches[launch].step);
      const auto [place, is_new] = places.emplace(std::pair(step, in_step[step]++), buffers_.size());
      if (is_new) buffers_.push_back({0, step, step});
      buffers_[place->second].size = std::max(buffers_[place->second].size, bytes);
      taken_.emplace(std::pair(variant, launch), place->second);
    }
  }
}

std::optional<size_t> Workspaces::of(size_t variant, size_t launch) const {
  const auto found = taken_.find({variant, launch});
  return found == taken_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace sureshot
