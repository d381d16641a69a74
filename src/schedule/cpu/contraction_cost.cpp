// The contraction sketch's estimate, as a sum of terms in cycles, and its features.

#include <algorithm>
#include <array>
#include <cmath>

#include "schedule/cpu/contraction.h"
#include "support/arithmetic.h"
#include "te/narrow.h"

namespace sureshot::cpu::contraction {
namespace {

constexpr double kTotalBytes = 4;
constexpr size_t kMostFeatures = 64;
/// How much faster a core reads memory, by the number of streams that it fetches ahead along.
constexpr std::array kStreamGains{1.0, 1.15, 1.3};

/// What a task stages of the left factor at the usual sizes. Its copy may have room for more, or for less.
std::optional<Staging::Layout> usual_left_copy(const Problem& problem, const Geometry& geometry) {
  if (!geometry.left_copy || (geometry.boxes.is_fixed() && problem.has_fixed_depth))
    return geometry.left_copy;
  std::map<int, int64_t> taps;
  for (const int axis : problem.form.reduced) taps[axis] = problem.extent(axis);
  return problem.staging.layout_for(geometry.boxes.box(), taps);
}

/// How a schedule cuts the work up.
struct Cuts {
  Cuts(const Problem& problem, const Knobs& knobs, const Geometry& geometry)
      : lanes(problem.lanes),
        batches(problem.count(problem.form.batch)),
        products(problem.count(problem.form.batch) * problem.count(problem.outer_columns)),
        rows(problem.count(problem.form.rows)),
        columns(problem.extent(problem.column)),
        depth(problem.steps(problem.form.reduced)),
        innermost(problem.steps(std::span(problem.form.reduced).last(1))),
        weight_blocks(problem.form.block_term ? depth / problem.steps(problem.product_axes()) : 0),
        unroll(std::min<double>(knobs.unroll, innermost)),
        depth_blocks(geometry.depth_blocks.count()),
        vectors(std::ceil(columns / lanes)),
        panels(std::ceil(columns / geometry.width)),
        block_panels(geometry.panel_blocks.points_in_box()),
        last_vectors(vectors - (panels - 1) * knobs.tile_vectors()),
        boxes(geometry.boxes.count()),
        box_rows(geometry.boxes.points_in_box()),
        bands_in_box(geometry.tiles_in(geometry.boxes.points_in_box())) {
    const double last_rows = geometry.boxes.points_in_last_box();
    const double last_boxes = last_rows == box_rows ? 0 : (boxes * box_rows - rows) / (box_rows - last_rows);
    bands = (boxes - last_boxes) * bands_in_box +
            last_boxes * geometry.tiles_in(geometry.boxes.points_in_last_box());
    band_rows = std::max(rows / bands, geometry.tile_rows - 1.0);
    tiles = products * bands * panels * depth_blocks;
    const double row = depth * problem.factors.dot.depth;
    const std::optional<Staging::Layout> copy = usual_left_copy(problem, geometry);
    left_elements = copy ? Staging::elements(*copy) : box_rows * row;
    left_line = copy && !copy->empty() ? copy->back().extent : row;
    if (geometry.right_copy_elements > 0) right_elements = block_panels * geometry.width * row;
  }

  double lanes;
  double batches;
  double products;  ///< of two matrices
  double rows;
  double columns;
  double depth;  ///< in steps

  double innermost;      ///< of the reduced axes
  double weight_blocks;  ///< along the depth, if it has such
  double unroll;
  double depth_blocks;

  double vectors;  ///< of all the columns
  double panels;
  double block_panels;  ///< of a task
  double last_vectors;  ///< of the last panel

  double boxes;
  double box_rows;
  double bands_in_box;
  double bands = 0;
  double band_rows = 0;  ///< on average

  double tiles = 0;           ///< each block of the depth counted apart
  double left_elements = 0;   ///< that a task reads
  double left_line = 0;       ///< of them, side by side
  double right_elements = 0;  ///< that a task stages
};

/// What a step does to each vector of packed weights before it can use them.
double decoding_operations(const Problem& problem, const Knobs& knobs) {
  if (!problem.right_packed() || knobs.decode) return 0;
  return (knobs.short_sums ? problem.unpacking_cost : problem.right_cost).operations;
}

/// The multiply-adds, their loads, and the loop round them.
double step_cycles(const Problem& problem, const Knobs& knobs, const Cuts& cuts) {
  constexpr double kLoopInstructions = 3;
  constexpr double kSimpleOperationsPerCycle = 3;  // multiplications among them
  const DotInstruction& dot = problem.dot_for(knobs);
  const double decoding = decoding_operations(problem, knobs);
  const auto one_step = [&](double vectors) {
    const double rows = cuts.band_rows;
    const double operations = (rows * dot.operations + decoding) * vectors;
    const double instructions = operations + rows + vectors + kLoopInstructions / cuts.unroll;
    return std::max({rows * vectors * dot.multiplies / kOperationsPerCycle,
                     operations / kSimpleOperationsPerCycle, (rows + vectors) / kOperationsPerCycle,
                     instructions / kInstructionsPerCycle, dot.operations == 1 ? kLatency : 1});
  };
  const double band_step = (cuts.panels - 1) * one_step(knobs.tile_vectors()) + one_step(cuts.last_vectors);
  return cuts.products * cuts.bands * cuts.depth * band_step;
}

double loop_exit_cycles(const Knobs& knobs, const Cuts& cuts) {
  constexpr double kLastExit = 10;  // the branch is mispredicted
  constexpr double kInnerExit = 2;
  if (knobs.short_sums) return cuts.tiles * kLastExit;  // the inner loops are unrolled
  return cuts.tiles * (kLastExit + kInnerExit * (cuts.depth / cuts.innermost - 1) / cuts.depth_blocks);
}

/// Each vector's epilogue and store, its store and load between two blocks of the depth, and its term for
/// each block of weights.
double finishing_cycles(const Problem& problem, const Knobs& knobs, const Cuts& cuts) {
  const double side_by_side = epilogue_vectors(problem.kernel, problem.target, knobs.tile_vectors());
  const double block_term = problem.block_cost.operations / kOperationsPerCycle + 1;
  return cuts.products * cuts.rows * cuts.vectors *
         (cycles_of(problem.epilogue_cost, problem.target, side_by_side) + 1 + 2 * (cuts.depth_blocks - 1) +
          cuts.weight_blocks * block_term);
}

/// Each task stages what it does not share with the one before.
double staging_cycles(const Problem& problem, const Knobs& knobs, const Geometry& geometry,
                      const Cuts& cuts) {
  constexpr double kLineStart = 4;
  const double left_copies = !geometry.left_copy ? 0
                             : knobs.boxes_inner ? geometry.tasks
                                                 : cuts.batches * cuts.boxes;
  const double right_copies =
      knobs.boxes_inner || geometry.panel_blocks.count() == 1 ? geometry.tasks / cuts.boxes : geometry.tasks;
  // A vector of narrow values takes several registers while they are wide, and gathers each of its lanes.
  const double narrowing = problem.staging.lanes() / cuts.lanes;
  VectorCost left = problem.left_cost;
  left.operations *= narrowing * std::min<double>(te::widest_in(problem.factors.left) / kTotalBytes, 1);
  left.gathers *= narrowing;
  left.near *= narrowing;
  const double line =
      std::ceil(cuts.left_line / problem.staging.lanes()) * (cycles_of(left, problem.target) + 1) +
      kLineStart;
  const double right_vectors =
      cuts.right_elements / cuts.lanes / (knobs.short_sums ? problem.factors.dot.depth : 1);
  return left_copies * cuts.left_elements / cuts.left_line * line +
         right_copies * right_vectors *
             (cycles_of(knobs.short_sums ? problem.unpacking_cost : problem.right_cost, problem.target) + 1);
}

/// Traffic between the caches. The inner loop over tiles keeps one factor's part near and streams the
/// other's, and the tasks go across all of one factor for each part of the other.
struct Reloads {
  Reloads(const Problem& problem, const Knobs& knobs, const Geometry& geometry, const Cuts& cuts)
      : band_bytes(cuts.band_rows * geometry.block_depth * problem.factors.dot.depth *
                   size_of(problem.factors.left.type())),
        panel_bytes(geometry.width * geometry.block_depth *
                    (knobs.decode ? size_of(problem.factors.right.type()) * problem.factors.dot.depth
                                  : problem.right_step_bytes)),
        box_bytes(cuts.left_elements * size_of(problem.factors.left.type()) / cuts.depth_blocks),
        near_set(band_bytes + panel_bytes) {
    constexpr double kWindowOverlap =
        3;  // a band of a staged convolution reads about so many times its share
    const double block_bytes = cuts.block_panels * panel_bytes;
    const double all_right =
        cuts.columns * problem.count(problem.outer_columns) * cuts.depth * problem.right_step_bytes;
    const double all_left = problem.left_bytes / cuts.batches;
    far_set = knobs.panels_inner ? block_bytes + band_bytes : box_bytes + panel_bytes;
    across_set = knobs.boxes_inner ? all_left + block_bytes * cuts.depth_blocks
                                   : all_right + box_bytes * cuts.depth_blocks;

    const double streamed =
        cuts.tiles * (knobs.panels_inner
                          ? panel_bytes
                          : std::min(band_bytes, box_bytes / cuts.bands_in_box * kWindowOverlap));
    const double kept = cuts.tiles * (knobs.panels_inner ? band_bytes : panel_bytes);
    const double across = cuts.batches * (knobs.boxes_inner ? all_left * (geometry.panel_blocks.count() - 1)
                                                            : all_right * (cuts.boxes - 1));
    cycles = reload_cycles(streamed, far_set, problem.target) +
             reload_cycles(kept, near_set, problem.target) +
             reload_cycles(across, across_set, problem.target);
  }

  double band_bytes;
  double panel_bytes;
  double box_bytes;
  // What is touched between two uses of the part that is kept, of the streamed one, and of the whole factor.
  double near_set;
  double far_set = 0;
  double across_set = 0;
  double cycles = 0;
};

/// The steps that run while weights are on their way: of each panel's first tile, or of all if they prefetch.
/// A task that unpacks its panels first waits for all but the one that the task before has fetched.
double hiding_cycles(double steps, const Knobs& knobs, const Cuts& cuts) {
  const double hiding = steps / (knobs.prefetch ? cuts.boxes : cuts.bands);
  const bool unpacks_many = knobs.short_sums && knobs.decode && cuts.block_panels > 1;
  return unpacks_many ? steps / cuts.bands / cuts.block_panels : hiding;
}

struct Estimate {
  Estimate(const Problem& problem, const Knobs& knobs, const Geometry& geometry, const Cuts& cuts)
      : steps(step_cycles(problem, knobs, cuts)),
        loop_exits(loop_exit_cycles(knobs, cuts)),
        finishing(finishing_cycles(problem, knobs, cuts)),
        staging(staging_cycles(problem, knobs, geometry, cuts)),
        starts(geometry.tasks * kTaskCycles),
        reloads(problem, knobs, geometry, cuts),
        weights(problem.footprint.constants / (kMemoryBytesPerCycle * kStreamGains.at(knobs.streams))),
        hiding(hiding_cycles(steps, knobs, cuts)),
        activations(cycles_of(problem.footprint, problem.target) -
                    problem.footprint.constants / kMemoryBytesPerCycle) {}

  double cycles() const {
    const double compute = steps + loop_exits + finishing + staging + starts;
    return overlapped(compute, reloads.cycles + activations) + std::max(weights - hiding, 0.0);
  }

  double steps;
  double loop_exits;
  double finishing;
  double staging;
  double starts;  ///< of the tasks
  Reloads reloads;
  double weights;  ///< on their way from memory
  double hiding;   ///< the steps that run meanwhile
  double activations;
};

// Predictors store the features' names, in which a band is called a strip.

void add_shape_features(Analysis& analysis, const Problem& problem, const Knobs& knobs,
                        const Geometry& geometry, const Cuts& cuts) {
  const int64_t registers = problem.target.vector_registers;
  const auto cut_axes = std::ranges::count_if(geometry.boxes.box(), [](int64_t size) { return size > 1; });
  analysis.add({{"tile_rows", geometry.tile_rows},
                {"strip_rows", cuts.band_rows},
                {"vectors", knobs.tile_vectors()},
                {"totals_over_registers", cuts.band_rows * knobs.tile_vectors() / registers},
                {"spare_registers", registers - (geometry.tile_rows + 1) * knobs.tile_vectors() - 1},
                {"unroll", cuts.unroll},
                {"unrolled_operations", cuts.unroll * geometry.tile_rows * knobs.tile_vectors()},
                {"inner_turns", std::min<double>(cuts.innermost, geometry.block_depth) / cuts.unroll},
                {"reduced_axes", problem.form.reduced.size()},
                {"scattered_rows", cut_axes > 1},
                {"panels_inner", knobs.panels_inner},
                {"boxes_inner", knobs.boxes_inner},
                {"prefetch", knobs.prefetch || knobs.streams > 0},
                {"left_staged", geometry.left_copy.has_value()},
                {"right_staged", geometry.right_copy_elements > 0},
                {"left_line_vectors", cuts.left_line / problem.staging.lanes()},
                {"strips_in_box", cuts.bands_in_box},
                {"boxes", cuts.boxes},
                {"block_panels", cuts.block_panels},
                {"block_share_of_panels", cuts.block_panels / cuts.panels},
                {"block_depth", geometry.block_depth},
                {"depth_blocks", cuts.depth_blocks},
                {"lane_fill", cuts.columns / (cuts.vectors * cuts.lanes)},
                {"last_panel_fill", cuts.last_vectors / knobs.tile_vectors()},
                {"epilogue_operations", problem.epilogue_cost.operations},
                {"epilogue_loads", problem.epilogue_cost.loads},
                {"epilogue_gathers", problem.epilogue_cost.gathers}});
}

void add_cache_features(Analysis& analysis, const Problem& problem, const Geometry& geometry,
                        const Cuts& cuts, const Reloads& reloads) {
  const double l1 = problem.target.l1_bytes;
  const double l2 = problem.target.l2_bytes;
  analysis.add(
      {{"strip_over_l1", reloads.band_bytes / l1},
       {"panel_over_l1", reloads.panel_bytes / l1},
       {"near_set_over_l1", reloads.near_set / l1},
       {"far_set_over_l2", reloads.far_set / l2},
       {"box_over_l2", reloads.box_bytes / l2},
       {"across_set_over_l2", reloads.across_set / l2},
       {"task_output_over_l1", cuts.box_rows * cuts.block_panels * geometry.width * kTotalBytes / l1},
       {"inputs_over_l2", problem.footprint.inputs / l2},
       {"output_over_l2", problem.footprint.output / l2}});
}

void add_term_features(Analysis& analysis, const Cuts& cuts, const Estimate& estimate) {
  const double peak =
      cuts.products * cuts.rows * cuts.columns * cuts.depth / cuts.lanes / kOperationsPerCycle;
  analysis.add({{"steps_over_peak", estimate.steps / peak},
                {"exits_over_peak", estimate.loop_exits / peak},
                {"finishing_over_peak", estimate.finishing / peak},
                {"staging_over_peak", estimate.staging / peak},
                {"reloads_over_peak", estimate.reloads.cycles / peak},
                {"activations_over_peak", estimate.activations / peak},
                {"memory_over_peak", estimate.weights / peak},
                {"memory_over_hiding", estimate.weights / estimate.hiding},
                {"estimate_over_peak", estimate.cycles() / peak},
                {"cycles", estimate.cycles()}});
}

void add_stride_features(Analysis& analysis, const Problem& problem) {
  analysis.add({{"epilogue_aliased", problem.epilogue_cost.aliased},
                {"staging_gathers", problem.left_cost.gathers + problem.right_cost.gathers}});
}

void add_type_features(Analysis& analysis, const Problem& problem, const Knobs& knobs, const Cuts& cuts) {
  analysis.add_for_types({{"dot_operations", problem.dot_for(knobs).operations},
                          {"decoding_operations", decoding_operations(problem, knobs)},
                          {"right_step_bytes", problem.right_step_bytes},
                          {"weight_blocks_in_step", cuts.weight_blocks / cuts.depth},
                          {"staging_operations", problem.left_cost.operations},
                          {"lookups", problem.epilogue_cost.lookups},
                          {"result_bytes", size_of(problem.kernel.output.type)},
                          {"short_steps", problem.short_sums ? problem.short_sums->steps : 0}});
}

}  // namespace

Analysis analyze(const Problem& problem, const Knobs& knobs) {
  const Geometry geometry(problem, knobs);
  const Cuts cuts(problem, knobs, geometry);
  const Estimate estimate(problem, knobs, geometry, cuts);
  Analysis analysis{estimate.cycles() / kCyclesPerMicrosecond, geometry.tasks};
  analysis.unrolled = cuts.unroll * geometry.tile_rows * knobs.tile_vectors();
  analysis.features.reserve(kMostFeatures);
  add_shape_features(analysis, problem, knobs, geometry, cuts);
  add_cache_features(analysis, problem, geometry, cuts, estimate.reloads);
  add_term_features(analysis, cuts, estimate);
  add_stride_features(analysis, problem);
  add_type_features(analysis, problem, knobs, cuts);
  return analysis;
}

}  // namespace sureshot::cpu::contraction
