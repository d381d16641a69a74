#pragma once

#include <map>
#include <span>

#include "memory/planner.h"
#include "pipeline/pipeline.h"

namespace sureshot {

constexpr int64_t kAlignment = 64;

/// Offsets in one block of memory: the arena, or the scratch of a strip.
struct StoragePlan {
  std::map<int, int64_t> storages;
  std::vector<int64_t> others;
  int64_t bytes = 0;
  int64_t lower_bound_bytes = 0;
  /// The sizes and lifetimes of the storages, but for those that take over another's memory.
  std::map<int, memory::Buffer> lives;
};

/// Places the storages of one kind that the launches use, at their planned sizes, and other buffers among
/// them. pipeline/tenancy.h says how time is counted. Without a script, each launch runs once.
///
/// Each plan is then proved (pipeline/prove_plan.h).
StoragePlan plan_storages(std::span<const Storage> storages, Storage::Kind kind,
                          std::span<const Launch> launches, std::span<const memory::Buffer> others = {},
                          const Script& script = {});

}  // namespace sureshot
