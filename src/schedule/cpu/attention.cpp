#include "schedule/cpu/attention.h"

#include <algorithm>

#include "schedule/cpu/cost.h"
#include "schedule/cpu/sketches.h"
#include "schedule/knob_space.h"
#include "schedule/panels.h"
#include "schedule/seen_keys.h"
#include "support/arithmetic.h"
#include "support/cache_line.h"
#include "te/linear.h"
#include "te/simplify.h"

namespace sureshot::cpu {
namespace attention {
namespace {

using te::Attention;
using te::Expr;

/// With fewer keys, those of a head stay in the caches from one task to the next.
constexpr int64_t kLongKeys = 1024;
/// A staged block leaves the second cache room for the tiles' sums, and for the rows that it is copied from.
constexpr int64_t kBlocksInCache = 8;

bool is_computed(const Expr& factor) { return factor.op() != te::Op::Load; }

/// An axis that stands for several is divided in the indices, though its elements may lie together.
VectorCost cost_along(const Attention& form, const Expr& factor, int axis) {
  return cost_of(te::simplify(factor, te::ranges_of(form.extents)), axis);
}

/// Whether keys that are read where they lie will have left the second cache when the next task wants them.
/// Rows at a multiple of 2 KiB share a few of its sets. And the schedule for the most queries also serves all
/// that an open size has beyond them.
bool are_evicted(const Problem& problem) {
  constexpr int64_t kAliasingBytes = 2048;
  constexpr int64_t kManyQueries = 256;
  const Attention& form = problem.form;
  const auto aliases = [&](const Expr& load) {
    const int64_t pitch =
        problem.kernel.usual_value(te::formula_stride_along(load.arg(0), form.key).value_or(1));
    return pitch != 0 && pitch * size_of(load.type()) % kAliasingBytes == 0;
  };
  return problem.may_share_keys &&
         ((problem.dim(form.key).is_open() && problem.extent(form.query) >= kManyQueries) ||
          std::ranges::any_of(te::find_all(form.values, te::Op::Load), aliases));
}

}  // namespace

Problem::Problem(te::Kernel flat, Attention attention, Target cpu)
    : kernel(std::move(flat)),
      form(std::move(attention)),
      mask(form, /*takes_finite=*/true),
      target(std::move(cpu)),
      lanes(lanes_of(target)),
      may_share_keys(mask.hides_keys() || extent(form.key) > kLongKeys || is_computed(form.keys) ||
                     is_computed(form.values)),
      key_cost(cost_along(form, form.keys, form.depth)),
      value_cost(cost_along(form, form.values, form.column)) {
  const Expr elsewhere = te::cast(DType::F32, form.epilogue) + form.queries + form.keys + form.values;
  biases = weights_across(kernel, {.term = form.score, .epilogue = elsewhere}, form.query);
}

Tiling::Tiling(const Problem& problem, const Knobs& knobs)
    : Knobs(knobs), width(vectors * problem.lanes), block(rows * block_tiles) {
  const Attention& form = problem.form;
  const auto is_staged = [&](const Expr& factor, const VectorCost& cost) {
    return is_computed(factor) || (tiles > 1 && cost.gathers == 0);
  };
  stages_keys = is_staged(form.keys, problem.key_cost);
  stages_values = is_staged(form.values, problem.value_cost);
  if (!stages_keys && !stages_values) return;
  const int64_t row_bytes = (problem.extent(form.depth) + problem.extent(form.column)) * size_of(DType::F32);
  block = std::clamp(problem.target.l2_bytes / kBlocksInCache / row_bytes / rows * rows, rows, block);
}

int64_t staged_pitch(int64_t length) { return (ceil_div(length, kLineElements) | 1) * kLineElements; }

namespace {

class AttentionSpace : public KnobSpace<Knobs> {
 public:
  explicit AttentionSpace(Problem problem)
      : KnobSpace(kAttention),
        problem_(std::move(problem)),
        footprint_(footprint_of(problem_.kernel)),
        visible_(visible_share(problem_.kernel, problem_.form, problem_.mask)),
        are_evicted_(are_evicted(problem_)) {
    const Attention& form = problem_.form;
    const int64_t vectors = ceil_div(problem_.extent(form.query), problem_.lanes);
    set_knobs({{"vectors", &Knobs::vectors, up_to({1, 2, 3, 4}, vectors)},
               {"rows", &Knobs::rows, {4, 5, 6, 8, 12}},
               {"block_tiles", &Knobs::block_tiles, doublings(4, ceil_div(problem_.extent(form.key), 4), 64)},
               {"unroll", &Knobs::unroll, {1, 2, 4}},
               {"tiles", &Knobs::tiles, up_to({1, 2, 4, 8}, problem_.may_share_keys ? vectors : 1)}});
  }

  bool is_valid(const Point& point) const override {
    const Tiling tiling = tiling_at(point);
    const bool is_smallest =
        tiling.vectors == 1 && tiling.tiles == 1 && tiling.block_tiles == values_of("block_tiles").front();
    return (tiling.rows + 1) * tiling.vectors < problem_.target.vector_registers &&
           (is_smallest || scratch_bytes(tiling) <= limits().scratch_bytes);
  }

  Analysis analyze(const Point& point) const override {
    const Tiling tiling = tiling_at(point);
    const Attention& form = problem_.form;
    const Target& target = problem_.target;
    const int64_t keys = keys_of_tile(tiling);
    const int64_t depth = problem_.extent(form.depth);
    const int64_t columns = problem_.extent(form.column);
    const double blocks = ceil_div(keys, tiling.block);
    const int64_t tiles = problem_.batches() * ceil_div(problem_.extent(form.query), tiling.width);
    const int64_t tasks =
        problem_.batches() * ceil_div(problem_.extent(form.query), tiling.tiles * tiling.width);
    const double vectors = problem_.batches() * ceil_div(problem_.extent(form.query), problem_.lanes);
    const double in_tile = vectors / tiles;

    // Cycles for one vector of queries.
    const double products =
        product_cycles(tiling, in_tile, keys, depth) + product_cycles(tiling, in_tile, columns, keys);
    VectorCost score = cost_of(problem_.mask.clear_score(), form.query);
    score.gathers -= problem_.biases.size();
    const double softmax =
        keys * (cycles_of(score, target) + kWeightCycles) + blocks * (columns + kWeightCycles);
    const double transposing = (depth + columns) * problem_.lanes;
    const double streamed = static_cast<double>(keys) * (depth + columns) * sizeof(float);
    const double compute =
        vectors * (products + softmax + transposing) + tasks * (kTaskCycles + keys * staging_cycles(tiling));
    const double working_set = streamed + (are_evicted_ ? target.l2_bytes : 0);
    const double traffic =
        cycles_of(footprint_, target) + tasks * reload_cycles(streamed, working_set, target);
    const double cycles = overlapped(compute, traffic);
    return {cycles / kCyclesPerMicrosecond,
            tasks,
            {{"vectors", in_tile},
             {"rows", tiling.rows},
             {"totals_over_registers", in_tile * tiling.rows / target.vector_registers},
             {"unroll", tiling.unroll},
             {"block", std::min(tiling.block, keys)},
             {"blocks", blocks},
             {"depth", depth},
             {"last_columns", (columns - 1) % tiling.rows + 1},
             {"lane_fill", problem_.batches() * problem_.extent(form.query) / (vectors * problem_.lanes)},
             {"gathers", score.gathers},
             {"score_operations", score.operations},
             {"softmax_over_products", softmax / products},
             {"transposing_over_products", transposing / products},
             {"scratch_over_l1", static_cast<double>(scratch_bytes(tiling)) / target.l1_bytes},
             {"streamed_over_l2", streamed / target.l2_bytes},
             {"traffic_over_compute", traffic / compute},
             {"cycles", cycles}}};
  }

  Lowered lower(const Point& point) const override { return attention::lower(problem_, tiling_at(point)); }

 private:
  static constexpr double kWeightCycles = 10;  // a maximum, an exponential and a sum

  Tiling tiling_at(const Point& point) const { return {problem_, read(point)}; }

  /// A tile takes the keys that any of its queries sees.
  int64_t keys_of_tile(const Tiling& tiling) const {
    const int64_t all = problem_.extent(problem_.form.key);
    return std::min(static_cast<int64_t>(visible_ * static_cast<double>(all)) + tiling.width / 2, all);
  }

  /// For one key and its values.
  double staging_cycles(const Tiling& tiling) const {
    const Attention& form = problem_.form;
    const auto cycles = [&](const VectorCost& cost, int axis) {
      return ceil_div(problem_.extent(axis), problem_.lanes) * (1 + cycles_of(cost, problem_.target));
    };
    return (tiling.stages_keys ? cycles(problem_.key_cost, form.depth) : 0) +
           (tiling.stages_values ? cycles(problem_.value_cost, form.column) : 0);
  }

  /// For one of a tile's `vectors` of queries: bound by the multiply-adds, by the loads, or by their latency.
  static double product_cycles(const Knobs& knobs, double vectors, int64_t rows, double steps) {
    const double tiles = ceil_div(rows, knobs.rows);
    const double loads = rows / vectors + tiles;
    const double waits = tiles * kLatency * kOperationsPerCycle / vectors;
    return steps * std::max({static_cast<double>(rows), loads, waits}) / kOperationsPerCycle;
  }

  int64_t scratch_bytes(const Tiling& tiling) const {
    const int64_t depth = problem_.extent(problem_.form.depth);
    const int64_t columns = problem_.extent(problem_.form.column);
    const int64_t keys = std::min(tiling.block, problem_.dim(problem_.form.key).most());
    const int64_t lines = tiling.tiles * (depth + columns + 2) + keys + 1;
    const int64_t staged =
        (tiling.stages_keys ? staged_pitch(depth) : 0) + (tiling.stages_values ? staged_pitch(columns) : 0);
    return (lines * tiling.width + keys * staged) * size_of(DType::F32);
  }

  Problem problem_;
  Footprint footprint_;
  double visible_;  // the share of the keys that a query takes
  bool are_evicted_;
};

}  // namespace
}  // namespace attention

std::unique_ptr<Space> attention_space(const te::Kernel& kernel, const te::Attention& form,
                                       const Target& target) {
  return std::make_unique<attention::AttentionSpace>(attention::Problem(kernel, form, target));
}

}  // namespace sureshot::cpu
