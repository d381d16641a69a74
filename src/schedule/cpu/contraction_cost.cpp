#include <algorithm>
#include <cmath>

#include "schedule/cpu/contraction.h"
#include "support/arithmetic.h"

namespace sureshot::cpu::contraction {
namespace {

constexpr double kFloat = sizeof(float);

/// Cycles for one step of a tile.
double step_cycles(double rows, double vectors, double unroll) {
  const double loop_instructions = 3 / unroll;
  const double instructions = rows * vectors + rows + vectors + loop_instructions;
  return std::max({rows * vectors / kOperationsPerCycle, (rows + vectors) / kOperationsPerCycle,
                   instructions / kInstructionsPerCycle, kLatency});
}

}  // namespace

Analysis analyze(const Problem& problem, const Knobs& knobs) {
  const Geometry geometry(problem, knobs);
  const Target& target = problem.target;
  const te::Contraction& form = problem.form;

  // The size of the work.
  const double lanes = lanes_of(target);
  const double products = problem.count(form.batch) * problem.count(problem.outer_columns);
  const double rows = problem.count(form.rows);
  const double columns = problem.extent(problem.column);
  const double depth = problem.count(form.reduced);
  const double box_rows = geometry.boxes.points_in_box();
  const double boxes = geometry.boxes.count();
  const double block_panels = geometry.panel_blocks.points_in_box();
  const double depth_blocks = geometry.depth_blocks.count();
  const double panels = std::ceil(columns / geometry.width);
  const double vectors = std::ceil(columns / lanes);
  const double strips_in_box = geometry.tiles_in(geometry.boxes.points_in_box());
  const double last_rows = geometry.boxes.points_in_last_box();
  const double last_boxes = last_rows == box_rows ? 0 : (boxes * box_rows - rows) / (box_rows - last_rows);
  const double strips = (boxes - last_boxes) * strips_in_box +
                        last_boxes * geometry.tiles_in(geometry.boxes.points_in_last_box());
  const double strip_rows = std::max(rows / strips, geometry.tile_rows - 1.0);

  // The tiles.
  const double innermost = problem.extent(form.reduced.back());
  const double unroll = std::min<double>(knobs.unroll, innermost);
  const double last_vectors = vectors - (panels - 1) * knobs.vectors;
  const double strip_step = (panels - 1) * step_cycles(strip_rows, knobs.vectors, unroll) +
                            step_cycles(strip_rows, last_vectors, unroll);
  const double steps = products * strips * depth * strip_step;
  const double tiles = products * strips * panels * depth_blocks;
  const double loop_exits = tiles * (10 + 2 * (depth / innermost - 1) / depth_blocks);
  const double finishing =
      products * rows * vectors * (cycles_of(problem.epilogue_cost, target) + 1 + 2 * (depth_blocks - 1));

  // Staging, repeated by each task that does not share it with the one before.
  const double left_elements = geometry.left_copy ? Staging::elements(*geometry.left_copy) : box_rows * depth;
  const double left_line =
      geometry.left_copy && !geometry.left_copy->empty() ? geometry.left_copy->back().extent : depth;
  const double left_copies = !geometry.left_copy ? 0
                             : knobs.boxes_inner ? geometry.tasks
                                                 : problem.count(form.batch) * boxes;
  const double right_copies =
      knobs.boxes_inner || geometry.panel_blocks.count() == 1 ? geometry.tasks / boxes : geometry.tasks;
  const double staging =
      left_copies * left_elements / left_line *
          (std::ceil(left_line / lanes) * (cycles_of(problem.left_cost, target) + 1) + 4) +
      right_copies * geometry.right_copy_elements / lanes * (cycles_of(problem.right_cost, target) + 1);

  // Traffic between the caches. The inner loop over tiles keeps one factor's part near and streams the
  // other's.
  const double strip_bytes = strip_rows * geometry.block_depth * kFloat;
  const double panel_bytes = geometry.width * geometry.block_depth * kFloat;
  const double box_bytes = left_elements * kFloat / depth_blocks;
  const double block_bytes = block_panels * panel_bytes;
  const double all_right = columns * problem.count(problem.outer_columns) * depth * kFloat;
  const double all_left = problem.footprint.inputs / problem.count(form.batch);
  const double near_set = strip_bytes + panel_bytes;
  const double far_set = knobs.panels_inner ? block_bytes + strip_bytes : box_bytes + panel_bytes;
  const double streamed =
      tiles * (knobs.panels_inner ? panel_bytes : std::min(strip_bytes, box_bytes / strips_in_box * 3));
  const double kept = tiles * (knobs.panels_inner ? strip_bytes : panel_bytes);
  const double across_set =
      knobs.boxes_inner ? all_left + block_bytes * depth_blocks : all_right + box_bytes * depth_blocks;
  const double across =
      problem.count(form.batch) *
      (knobs.boxes_inner ? all_left * (geometry.panel_blocks.count() - 1) : all_right * (boxes - 1));
  const double reloads = reload_cycles(streamed, far_set, target) + reload_cycles(kept, near_set, target) +
                         reload_cycles(across, across_set, target);

  // Weights come from memory while the first tile of each panel runs, or all its tiles if they prefetch.
  const double memory = problem.footprint.constants / kMemoryBytesPerCycle;
  const double hiding = steps / (knobs.prefetch ? boxes : strips);
  const double activations = cycles_of(problem.footprint, target) - memory;
  const double compute = steps + loop_exits + finishing + staging + geometry.tasks * kTaskCycles;
  const double cycles = overlapped(compute, reloads + activations) + std::max(memory - hiding, 0.0);

  const double l1 = target.l1_bytes;
  const double l2 = target.l2_bytes;
  const double peak = products * rows * columns * depth / lanes / kOperationsPerCycle;
  const bool scattered_rows =
      std::ranges::count_if(geometry.boxes.box(), [](int64_t size) { return size > 1; }) > 1;
  return {cycles / kCyclesPerMicrosecond,
          geometry.tasks,
          {{"tile_rows", geometry.tile_rows},
           {"strip_rows", strip_rows},
           {"vectors", knobs.vectors},
           {"totals_over_registers", strip_rows * knobs.vectors / target.vector_registers},
           {"spare_registers", target.vector_registers - (geometry.tile_rows + 1) * knobs.vectors - 1},
           {"unroll", unroll},
           {"unrolled_operations", unroll * geometry.tile_rows * knobs.vectors},
           {"inner_turns", std::min<double>(innermost, geometry.block_depth) / unroll},
           {"reduced_axes", form.reduced.size()},
           {"scattered_rows", scattered_rows},
           {"panels_inner", knobs.panels_inner},
           {"boxes_inner", knobs.boxes_inner},
           {"prefetch", knobs.prefetch},
           {"left_staged", geometry.left_copy.has_value()},
           {"right_staged", !problem.right_packed},
           {"left_line_vectors", left_line / lanes},
           {"strips_in_box", strips_in_box},
           {"boxes", boxes},
           {"block_panels", block_panels},
           {"block_share_of_panels", block_panels / panels},
           {"block_depth", geometry.block_depth},
           {"depth_blocks", depth_blocks},
           {"lane_fill", columns / (vectors * lanes)},
           {"last_panel_fill", last_vectors / knobs.vectors},
           {"epilogue_operations", problem.epilogue_cost.operations},
           {"epilogue_loads", problem.epilogue_cost.loads},
           {"epilogue_gathers", problem.epilogue_cost.gathers},
           {"strip_over_l1", strip_bytes / l1},
           {"panel_over_l1", panel_bytes / l1},
           {"near_set_over_l1", near_set / l1},
           {"far_set_over_l2", far_set / l2},
           {"box_over_l2", box_bytes / l2},
           {"across_set_over_l2", across_set / l2},
           {"task_output_over_l1", box_rows * block_panels * geometry.width * kFloat / l1},
           {"inputs_over_l2", problem.footprint.inputs / l2},
           {"output_over_l2", problem.footprint.output / l2},
           {"steps_over_peak", steps / peak},
           {"exits_over_peak", loop_exits / peak},
           {"finishing_over_peak", finishing / peak},
           {"staging_over_peak", staging / peak},
           {"reloads_over_peak", reloads / peak},
           {"activations_over_peak", activations / peak},
           {"memory_over_peak", memory / peak},
           {"memory_over_hiding", memory / hiding},
           {"estimate_over_peak", cycles / peak},
           {"cycles", cycles}}};
}

}  // namespace sureshot::cpu::contraction
