#pragma once

#include "schedule/decoding.h"
#include "schedule/space.h"
#include "target/target.h"

/// What the space and the loops of the sketch for few queries share.
namespace sureshot::cpu::decode_attention {

/// The keys of a tile of scores. Two rounds of adding neighbouring lanes leave their sums side by side.
constexpr int64_t kTileKeys = 4;

struct Knobs {
  int64_t rows;       // of a tile
  int64_t heads;      // of a task
  int64_t block;      // of keys
  int64_t part_keys;  // the fewest that are worth a task; 0 if the keys are never split
};

struct Problem : Decoding {
  Problem(te::Kernel flat, te::Attention attention, Target cpu);

  Dim heads() const { return head ? form.extents[*head] : 1; }

  Target target;
  int64_t lanes;
  /// The axis along which the keys of one position lie side by side, and its values too, as in a state. It is
  /// not among the outer ones.
  std::optional<int> head;
};

/// The knobs, and the sizes that follow.
struct Tiling : Knobs {
  Tiling(const Problem& problem, const Knobs& knobs) : Tiling(problem, knobs, problem.keys()) {}
  Tiling(const Problem& problem, const Knobs& knobs, const Dim& keys);

  int64_t task_rows() const { return heads * row_tiles * rows; }

  int64_t row_tiles;     // of a head
  int64_t column_tiles;  // likewise
  int64_t tile_columns;
  int64_t part_floats;  // that a task leaves in the workspace
  Shape counts;         // of the tasks' tiles: along each outer axis, and along the heads
  KeyParts parts;
};

/// The loads of a factor that run along memory with `axis`, and move with the key.
std::vector<te::Expr> streams_of(const te::Attention& form, const te::Expr& factor, int axis);

Lowered lower(const Problem& problem, const Knobs& knobs);

}  // namespace sureshot::cpu::decode_attention
