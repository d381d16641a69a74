#pragma once

#include "schedule/footprint.h"
#include "schedule/space.h"
#include "target/target.h"
#include "te/visible_keys.h"

/// The attention sketch. Queries lie along the vectors, so the softmax needs no reduction across lanes, and
/// keys and values are broadcast. A task takes one tile of queries, or a few:
///
///     stage the queries as [depth][query]
///     for each block of the keys that the task may see:
///       perhaps stage its keys and values, as float32
///       for each tile that sees some of them:
///         scores[key][query] = score(sum over the depth)            a few keys at a time, in registers
///         raise the peaks; scores = exp(scores - peak); add to the masses
///         mix[column][query] = mix * shrink + sum over the block    a few columns at a time, in registers
///     result = epilogue(mix / mass)
namespace sureshot::cpu::attention {

struct Knobs {
  int64_t vectors;      // of queries
  int64_t rows;         // keys, or columns, whose totals are in registers together
  int64_t block_tiles;  // of `rows` keys each
  int64_t unroll;
  int64_t tiles;  // of queries, in a task
};

struct Problem {
  Problem(te::Kernel flat, te::Attention attention, Target cpu);

  const Dim& dim(int axis) const { return form.extents[axis]; }
  int64_t extent(int axis) const { return kernel.usual_value(dim(axis)); }
  int64_t batches() const { return kernel.usual_count(form.batch); }

  te::Kernel kernel;
  te::Attention form;
  te::PositionMask mask;
  Target target;
  int64_t lanes;
  bool may_share_keys;           ///< between the tiles of a task
  VectorCost key_cost;           ///< of a vector along the depth
  VectorCost value_cost;         ///< of one along the columns
  std::vector<te::Expr> biases;  ///< constants in the score, which are packed with the queries innermost
};

/// The knobs, and the sizes that follow.
///
/// The rows of a cache lie far apart, often by a power of two, so that a block of them falls into a few sets
/// of the processor's caches. Long sequences are therefore staged, and several tiles share that cost. Keys
/// and values that are converted or computed are always staged, or that would be done for each broadcast.
struct Tiling : Knobs {
  Tiling(const Problem& problem, const Knobs& knobs);

  int64_t width;  ///< of a tile, in queries
  int64_t block;  ///< of keys
  bool stages_keys = false;
  bool stages_values = false;
};

/// Of a staged row, in floats: an odd number of cache lines, so that a column of them falls into all sets.
int64_t staged_pitch(int64_t length);

Lowered lower(const Problem& problem, const Tiling& tiling);

}  // namespace sureshot::cpu::attention
