#pragma once

#include <algorithm>

#include "loop/grid.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/factors.h"
#include "schedule/cpu/staging.h"
#include "schedule/space.h"
#include "support/arithmetic.h"

/// The contraction sketch. A task takes a box of rows and a block of panels, a panel being as many columns as
/// a tile is wide:
///
///     stage the factors that cannot be read where they lie
///     for each block of the depth:
///       for each panel, for each band of rows (or the other way round):
///         for each step of the block:  totals[rows][vectors] += left[row] * right[panel]
///         result = epilogue(totals) after the last block
///
/// A step is what one dot instruction takes: one position along the reduced axes for floats, and a group of
/// two or four along the innermost of them for narrower types.
///
/// If a symbol decides the depth, no copy can hold all of it, so the factors are staged for each block.
///
/// A single row waits for memory, which serves a core faster from two places than from one. So its tile may
/// take a panel from each of several streams, which share the columns evenly. Tasks then count such tiles as
/// panels.
///
/// A band is the rows of one tile. The rows of a box are numbered through, whatever their axes, and shared
/// evenly among its bands: 49 rows make four bands of 6 and five of 5.
namespace sureshot::cpu::contraction {

struct Knobs {
  int64_t rows;       ///< of a tile, at most
  int64_t vectors;    ///< of a panel
  int64_t box_rows;   ///< of a task
  int64_t panels;     ///< of a task
  int64_t depth;      ///< of a block; 0 for all of it
  int64_t unroll;     ///< of the innermost reduced axis
  bool panels_inner;  ///< a tile of rows meets each panel before the next tile does
  bool boxes_inner;   ///< consecutive tasks share their panels, not their rows
  bool stage;         ///< copies a left factor even though it could be read where it lies
  bool prefetch;      ///< the tiles of one panel fetch the next from memory
  bool decode;        ///< widens packed weights once into scratch, not in registers for each band
  bool short_sums;    ///< sums a block of weights in 16 bits
  int64_t streams;    ///< along which a single row fetches its weights, a fixed distance ahead; 0 for none

  int64_t tile_panels() const { return std::max<int64_t>(streams, 1); }
  int64_t tile_vectors() const { return vectors * tile_panels(); }
};

/// What follows from the kernel alone.
struct Problem {
  Problem(te::Kernel flat, te::Contraction contraction, Target cpu);

  const Dim& dim(int axis) const { return kernel.program.extents[axis]; }
  // At the usual sizes.
  int64_t extent(int axis) const { return kernel.usual_extent(axis); }
  int64_t count(std::span<const int> axes) const { return kernel.usual_count(axes); }
  int64_t group_of(int axis) const { return axis == form.reduced.back() ? factors.dot.depth : 1; }
  /// The steps along a reduced axis, and along several at the usual sizes.
  Dim steps_along(int axis) const { return ceil_div(dim(axis), group_of(axis)); }
  int64_t steps(std::span<const int> axes) const;
  /// The reduced axes whose products are summed as they are: all but those that number blocks of weights.
  std::span<const int> product_axes() const { return std::span(form.reduced).subspan(form.block_axes); }
  /// Whether a reduced axis only chooses among the bits of weights that are loaded already.
  bool selects_bits(int axis) const;
  bool right_packed() const { return !packed.empty(); }
  /// Whether narrow weights could be staged as floats. Short sums may stage their codes too, as bytes.
  bool can_decode() const {
    return right_packed() && factors.dot.depth == 1 && !form.block_term && right_cost.operations > 0;
  }
  /// What a step runs for each vector of totals.
  const DotInstruction& dot_for(const Knobs& knobs) const {
    return knobs.short_sums ? short_sums.value().dot : factors.dot;
  }
  /// Whether short sums can take all of a block of weights. If not, they are widened after each turn.
  bool has_short_blocks() const { return short_sums && steps(product_axes()) <= short_sums->steps; }
  /// Whether a box should go through the whole batch before the next begins. That is so where each row holds
  /// a little of every product, as in Winograd's algorithm with few channels, and no strips bound the rows.
  bool has_batch_inner() const;
  /// What packed weights take in panels of this many vectors, beyond what they take in panels of one.
  int64_t padding_bytes(int64_t vectors) const;

  te::Kernel kernel;
  te::Contraction form;
  Target target;
  int64_t lanes;                   ///< of a vector of totals
  int column = 0;                  ///< the column axis that goes in vectors
  std::vector<int> outer_columns;  ///< the others
  bool has_fixed_depth;
  /// A symbol decides the rows, and they are usually few. Each size of tile then has code of its own.
  bool has_few_open_rows;
  Factors factors;
  std::optional<ShortSums> short_sums;  ///< only for packed weights in blocks
  bool left_in_place;                   ///< it can be read where it lies
  std::vector<te::Expr> packed;         ///< the right factor's loads if they are packed; else it is staged
  Staging staging;
  Footprint footprint;
  double left_bytes;            ///< the left factor's part of that
  double right_step_bytes = 0;  ///< what a step reads of the right factor's operands, for one column
  VectorCost left_cost;
  VectorCost right_cost;
  VectorCost unpacking_cost;  ///< of the right factor in straight code, where shifts are constant
  VectorCost block_cost;
  VectorCost epilogue_cost;
};

/// What follows from the knobs.
struct Geometry {
  Geometry(const Problem& problem, const Knobs& knobs);

  int64_t tiles_in(int64_t box_rows) const;
  /// Even an empty depth has one.
  Dim depth_block_count() const { return greater(depth_blocks.tasks(), 1); }
  int64_t scratch_bytes(const Problem& problem) const;

  int64_t panel_width;
  int64_t width;  ///< of a tile
  loop::Grid boxes;
  loop::Grid panel_blocks;
  int64_t depth_unit;                  ///< steps of the last axis of `depth_blocks` that stay in one block
  loop::Grid depth_blocks;             ///< over the outermost reduced axis of a fixed depth, or else over all
  int64_t block_depth;                 ///< steps in a block
  int64_t tile_rows;                   ///< some tiles have one fewer
  int64_t tasks;                       ///< at the usual sizes
  std::map<int, int64_t> staged_taps;  ///< how many values of each reduced axis a copy has room for
  std::optional<Staging::Layout> left_copy;
  int64_t right_copy_elements;
  int64_t partial_elements;  ///< totals that wait for the next block of the depth
};

Lowered lower(const Problem& problem, const Knobs& knobs);
Analysis analyze(const Problem& problem, const Knobs& knobs);

}  // namespace sureshot::cpu::contraction
