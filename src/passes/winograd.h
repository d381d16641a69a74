#pragma once

#include <array>
#include <map>

#include "graph/graph.h"
#include "passes/whole_numbers.h"

namespace sureshot {

/// Winograd's algorithm, for dense convolutions over two axes with square windows and any prologue and
/// epilogue:
///
///     v[tile, point, channel] = the data's transform
///     m[tile, point, filter]  = sum over channels of v * u[point, channel, filter]
///     y                       = epilogue(the result's transform of m)
///
/// With a stride, the phases of the pixels first become channels: 7 x 7 taps over 3 channels with a stride of
/// 2 are 4 x 4 taps over 12.
class Winograd {
 public:
  explicit Winograd(Graph& graph) : graph_(graph), whole_(graph) {}

  /// The sides of the tiles that a node could be computed in. An exact sum has none, as the transforms round.
  std::vector<int64_t> tiles(ValueId id) const;
  /// The last stage, to take the node's place. The others are added to the end of the graph.
  Value rewrite(ValueId id, int64_t tile);

 private:
  Graph& graph_;
  WholeNumbers whole_;
  // By the weights, how they are read, the stride and the tile.
  std::map<std::tuple<ValueId, std::array<int64_t, 4>, int64_t, int64_t>, ValueId> transformed_;
};

}  // namespace sureshot
