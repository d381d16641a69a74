#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "graph/graph.h"
#include "te/packing.h"

namespace sureshot {

using SliceSink = std::function<void(std::span<const std::byte> slice)>;

/// The size of a constant in the layout that a pick asks for, or as it is.
int64_t packed_bytes(const Value& constant, const std::optional<te::Packing>& packing);

/// Hands `sink` those bytes, converted and scaled, in slices of a few MiB. The constant is read where it
/// lies; only a joined one is whole in memory meanwhile.
void pack(const Value& constant, const std::optional<te::Packing>& packing, const SliceSink& sink);

}  // namespace sureshot
