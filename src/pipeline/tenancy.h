#pragma once

#include <map>
#include <span>
#include <vector>

#include "memory/planner.h"
#include "pipeline/pipeline.h"

namespace sureshot {

/// The storages of one kind that some launches use, with the time for which each needs its memory.
struct Tenancy {
  /// A storage, together with those that overwrite it one after the other.
  struct Tenant {
    int storage = 0;
    memory::Buffer life{};  ///< with the size that is planned for
    std::vector<const Launch*> users;
    std::vector<const Launch*> writers;
  };

  std::vector<Tenant> tenants;  ///< in order of first use
  std::map<int, size_t> tenant_of;
};

/// Time counts steps in the arena, and launches in scratch. A storage lives from its first use to its last.
/// If it comes from before a loop that uses it, it lives to that loop's end. A variable lives through all of
/// each loop that uses it.
Tenancy find_tenancy(std::span<const Storage> storages, Storage::Kind kind, std::span<const Launch> launches,
                     const Script& script);

}  // namespace sureshot
