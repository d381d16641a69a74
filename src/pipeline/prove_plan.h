#pragma once

#include <span>

#include "memory/choose_orders.h"
#include "pipeline/plan_open.h"

/// Each proof works the lifetimes out anew, from the ways through the script, and takes no two storages for
/// one. It shares no code with the planners, so that one mistake cannot fool both. A failure is a bug.
namespace sureshot {

/// No two storages that live at once overlap, and a result overwrites only an input that nothing else needs.
void prove(const StoragePlan& plan, std::span<const Storage> storages, Storage::Kind kind,
           std::span<const Launch> launches, std::span<const memory::Buffer> others, const Script& script);

/// For all sizes and on every way through the script:
///
/// - each storage is needed only within its block's life, and never while another of that block is;
/// - its block is placed before it is used, and is not placed again while it is needed;
/// - no symbol of its size changes between that and a write;
/// - a growing buffer is brought to size in each segment that writes it.
///
/// Blocks that live at once are kept apart by the placer, which is checked at the samples.
void prove(const OpenStoragePlan& plan, const Pipeline& pipeline, std::span<const memory::Sample> samples);

}  // namespace sureshot
