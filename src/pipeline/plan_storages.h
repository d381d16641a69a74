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

/// Places the storages of one kind that the launches use, and other buffers among them. Time counts steps in
/// the arena, and launches in scratch. A storage lives from its first use to its last.
///
/// Each plan is then proved: no two that live at once overlap, and a result overwrites only an input that
/// nothing else still needs. A failure is a bug.
StoragePlan plan_storages(std::span<const Storage> storages, Storage::Kind kind,
                          std::span<const Launch> launches, std::span<const memory::Buffer> others = {});

}  // namespace sureshot
