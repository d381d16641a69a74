#include "memory/verify.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "support/error.h"

namespace sureshot::memory {

void verify(std::span<const Buffer> buffers, const Plan& plan) {
  if (plan.offsets.size() != buffers.size()) {
    bug("the memory plan has {} offsets for {} buffers", plan.offsets.size(), buffers.size());
  }
  const auto describe = [&](size_t i) {
    return fmt::format("buffer {} ({} bytes at {}, steps {} to {})", i, buffers[i].size, plan.offsets[i],
                       buffers[i].first_step, buffers[i].last_step);
  };

  std::vector<size_t> by_start;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const int64_t offset = plan.offsets[i];
    if (offset < 0 || offset > plan.arena_bytes || buffers[i].size > plan.arena_bytes - offset) {
      bug("{} lies outside the arena of {} bytes", describe(i), plan.arena_bytes);
    }
    if (buffers[i].size > 0) by_start.push_back(i);
  }
  std::ranges::stable_sort(by_start, {}, [&](size_t i) { return buffers[i].first_step; });

  // Tenants, by offset, are disjoint, and include every live buffer. A newcomer evicts those in its way, and
  // each of them must be dead by then.
  std::map<int64_t, size_t> tenants;
  for (const size_t newcomer : by_start) {
    const int64_t begin = plan.offsets[newcomer];
    const int64_t end = begin + buffers[newcomer].size;
    for (auto above = tenants.lower_bound(end); above != tenants.begin();) {
      const auto [offset, tenant] = *std::prev(above);
      if (offset + buffers[tenant].size <= begin) break;
      if (buffers[tenant].last_step >= buffers[newcomer].first_step) {
        bug("{} overlaps {}", describe(newcomer), describe(tenant));
      }
      tenants.erase(std::prev(above));
    }
    tenants.emplace(begin, newcomer);
  }
}

}  // namespace sureshot::memory
