#pragma once

#include <map>

#include "graph/graph.h"

namespace sureshot {

/// A box of a tensor: the indices along each axis.
using Region = std::vector<Interval>;

Region whole(const Shape& shape);
Shape shape_of(const Region& region);

/// A node is cut only at multiples of this along an axis of its result. A softmax needs its whole row, say.
int64_t granule_of(const Node& node, size_t axis);

/// Bounds inference: which part of each value it takes to compute a part of another. Nodes are added readers
/// first.
class Demand {
 public:
  Demand(const Graph& graph, ValueId result, Region wanted)
      : graph_(graph), regions_{{result, std::move(wanted)}} {}

  bool has(ValueId value) const { return regions_.contains(value); }
  const Region& of(ValueId value) const { return regions_.at(value); }

  /// Widens a node's region to whole granules, and then
  /// those of its inputs to all that it reads.
  void add(ValueId node);

 private:
  const Graph& graph_;
  std::map<ValueId, Region> regions_;
};

/// A value that holds a region of another.
struct Piece {
  ValueId value = 0;
  Region region;
};

/// A node that computes only a region of `value`. Where an input has a piece, it reads that.
Value crop(const Graph& graph, const Value& value, const Region& region,
           const std::map<ValueId, Piece>& pieces);

}  // namespace sureshot
