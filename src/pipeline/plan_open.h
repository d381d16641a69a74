#pragma once

#include <map>
#include <span>
#include <vector>

#include "memory/placer.h"
#include "pipeline/growth.h"
#include "pipeline/plan_storages.h"

namespace sureshot {

/// The arena's plan where sizes are open: a run works the offsets out, with a `memory::Placer`.
struct OpenStoragePlan {
  /// The blocks of the arena, whose stages are segments. Other buffers than storages come first.
  std::vector<memory::Life> lives;
  std::vector<Dim> sizes;
  std::vector<memory::Order> orders;
  std::map<int, int> block_of;  ///< by storage

  /// The buffers outside the arena, which grow as they are written.
  std::vector<std::vector<Room>> growing;
  std::map<int, int> growing_of;  ///< by storage

  /// How it looks at the usual sizes, with the growing buffers on top.
  StoragePlan usual;
};

/// Whether the size of any storage in the arena is open.
bool needs_open_plan(const Pipeline& pipeline);

/// Plans the arena's storages, and other buffers that live for one step each. The orders are chosen for sizes
/// from far below the usual ones to far above. The plan is then proved (pipeline/prove_plan.h).
OpenStoragePlan plan_open(const Pipeline& pipeline, std::span<const Symbol> symbols,
                          std::span<const memory::Buffer> others = {});

}  // namespace sureshot
