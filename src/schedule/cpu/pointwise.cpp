// The schedules of the window and map sketches, and what each is expected to cost.

#include "schedule/cpu/pointwise.h"

#include <algorithm>
#include <cmath>

#include "schedule/cpu/cost.h"
#include "schedule/knob_space.h"
#include "schedule/panels.h"
#include "support/arithmetic.h"
#include "te/narrow.h"
#include "te/simplify.h"

namespace sureshot::cpu {
namespace pointwise {
namespace {

using te::Expr;

/// As many as float32 has, or more if a kernel computes nothing so wide, as a pool of bytes does.
int64_t lanes_for(const te::Kernel& kernel, const te::Pointwise& form, const Target& target) {
  const int64_t widest =
      std::max({te::widest_in(form.term), te::widest_in(form.epilogue), size_of(kernel.output.type)});
  const bool is_contiguous =
      kernel.output.strides.back() == 1 &&
      cost_of(form.term, form.axes.back()).gathers + cost_of(form.epilogue, form.axes.back()).gathers == 0;
  const bool is_plain_window =
      form.reducer != te::Reducer::None && is_contiguous && kernel.output.type != DType::Bool;
  return is_plain_window ? std::max(target.vector_bytes / widest, lanes_of(target)) : lanes_of(target);
}

/// For one vector.
struct Costs {
  VectorCost term;
  VectorCost epilogue;

  double cycles(const Target& target) const { return cycles_of(term, target) + cycles_of(epilogue, target); }
};

/// A clear vector lies away from the ends of its line, where padding and mirrored indices are.
Costs costs_of(const Problem& problem, bool is_clear) {
  constexpr double kMaskedLoad = 3;  // the operations for it, and for the choice after it
  te::Pointwise form = problem.form;
  const int64_t middle = problem.extent(problem.channel) / 2;
  if (is_clear && problem.dim(problem.channel).is_constant()) {
    te::Ranges ranges = te::ranges_of(problem.kernel.program.extents);
    ranges[problem.channel] = {middle / 2, middle + middle / 2};
    form.epilogue = te::simplify(form.epilogue, ranges);
  }
  Costs costs{cost_of(form.term, problem.channel), cost_of(form.epilogue, problem.channel)};
  for (const Expr& load : problem.packed) {
    const VectorCost unpacked = cost_of(load, problem.channel);
    costs.term += {.loads = 1, .gathers = -1, .near = -unpacked.near, .aliased = -unpacked.aliased};
  }
  if (!is_clear && te::depends_on(form.inside, problem.channel))
    costs.term.wide += cost_of(form.inside, problem.channel).wide + kMaskedLoad;
  costs.epilogue +=
      store_cost(problem.kernel, problem.kernel.output.strides.size() - 1, lanes_of(problem.target));
  return costs;
}

class PointwiseSpace : public KnobSpace<Knobs> {
 public:
  explicit PointwiseSpace(Problem problem)
      : KnobSpace(problem.reduces() ? kWindow : kMap),
        problem_(std::move(problem)),
        footprint_(footprint_of(problem_.kernel)),
        edge_(costs_of(problem_, /*is_clear=*/false)),
        clear_(costs_of(problem_, /*is_clear=*/true)) {
    constexpr int64_t kMostUnrolledTaps = 32;
    static_assert(kMostUnrolledTaps <= loop::kPlainBlock, "an unrolled loop cannot be cut into blocks");
    std::vector<int64_t> unroll{0};
    while (unroll.size() <= problem_.form.reduced.size() &&
           problem_.dim(problem_.form.reduced.end()[-std::ssize(unroll)]).is_constant() &&
           problem_.taps(unroll.size()) <= kMostUnrolledTaps) {
      unroll.push_back(unroll.back() + 1);
    }
    const int64_t vectors = ceil_div(problem_.extent(problem_.channel), problem_.lanes);
    const int64_t pixels = problem_.extent(problem_.pixel);
    // What bands leave over goes a pixel at a time, so a line should hold several.
    set_knobs({{"vectors", &Knobs::vectors, up_to({1, 2, 3, 4, 6, 8}, vectors)},
               {"pixels", &Knobs::pixels,
                up_to({1, 2, 3, 4, 5, 6, 7, 8, 16}, problem_.has_open_border() ? pixels / 4 : pixels)},
               {"task_elements", &Knobs::task_elements,
                doublings(1024, problem_.kernel.usual_count(problem_.form.axes), 1 << 16)},
               {"pixels_inner", &Knobs::pixels_inner, optional_switch(pixels > 1 && vectors > 1)},
               {"unroll", &Knobs::unroll, unroll},
               {"reuse", &Knobs::reuse, optional_switch(unroll.size() > 1 && pixels > 1)},
               {"clear_panels", &Knobs::clear_panels,
                optional_switch(clear_.cycles(problem_.target) < edge_.cycles(problem_.target))}});
  }

  bool is_valid(const Point& point) const override {
    constexpr double kLargestTile = 600;  // in instructions, or so
    const Knobs knobs = read(point);
    const int64_t totals = knobs.pixels * knobs.vectors;
    if (knobs.reuse && (knobs.unroll == 0 || knobs.pixels == 1)) return false;
    if (totals == 1 && knobs.unroll == 0) return true;
    return totals <= problem_.target.vector_registers - (problem_.reduces() ? 2 : 0) &&
           tile_instructions(knobs) <= kLargestTile;
  }

  Analysis analyze(const Point& point) const override {
    const Knobs knobs = read(point);
    const Target& target = problem_.target;
    const loop::Grid grid = problem_.grid(knobs);
    const double channels = problem_.extent(problem_.channel);
    const double pixels = problem_.extent(problem_.pixel);
    const double lanes = problem_.lanes;
    const double taps = problem_.reduces() ? problem_.taps(problem_.form.reduced.size()) : 0;
    const double totals = knobs.pixels * knobs.vectors;
    const double lines = problem_.kernel.usual_count(problem_.form.axes) / (channels * pixels);
    const double vectors = lines * pixels * std::ceil(channels / lanes);
    const double tiles =
        lines * std::ceil(pixels / knobs.pixels) * std::ceil(channels / problem_.width(knobs));

    const Costs& usual = knobs.clear_panels ? clear_ : edge_;
    const auto on_average = [&](VectorCost Costs::* part, double side_by_side) {
      return std::lerp(cycles_of(clear_.*part, target, side_by_side),
                       cycles_of(edge_.*part, target, side_by_side), edge_share(knobs));
    };
    const double tap =
        std::max(vectors / tiles * on_average(&Costs::term, 1), kLatency) + 2.0 / problem_.taps(knobs.unroll);
    const double compute =
        tiles * (taps * tap + 3) +
        vectors *
            (on_average(&Costs::epilogue, epilogue_vectors(problem_.kernel, target, knobs.vectors)) + 1) +
        grid.count() * kTaskCycles;
    // A tile narrower than a cache line fetches each line again on a later pass over the pixels.
    const double line_share = std::min(1.0, problem_.width(knobs) * sizeof(float) / 64.0);
    const double traffic = cycles_of(footprint_, target) / (knobs.pixels_inner ? line_share : 1);
    const double cycles = overlapped(compute, traffic);
    const double bytes = footprint_.inputs + footprint_.output;
    Analysis analysis{cycles / kCyclesPerMicrosecond,
                      grid.count(),
                      {{"vectors", knobs.vectors},
                       {"pixels", knobs.pixels},
                       {"pixels_inner", knobs.pixels_inner},
                       {"reuse", knobs.reuse},
                       {"totals_over_registers", totals / target.vector_registers},
                       {"tile_fill", vectors / (tiles * totals)},
                       {"tile_instructions", tile_instructions(knobs)},
                       {"strips", pixels / knobs.pixels},  // bands, by the name that predictors have stored
                       {"panels", channels / problem_.width(knobs)},
                       {"channel_vectors", channels / lanes},
                       {"lane_fill", channels / (std::ceil(channels / lanes) * lanes)},
                       {"taps", taps},
                       {"rolled_taps", taps / problem_.taps(knobs.unroll)},
                       {"unrolled_taps", problem_.taps(knobs.unroll)},
                       {"padded", problem_.form.inside != te::boolean(true)},
                       {"weighted", problem_.packed.size()},
                       {"term_operations", usual.term.operations},
                       {"epilogue_operations", usual.epilogue.operations},
                       {"loads", usual.term.loads + usual.epilogue.loads},
                       {"gathers", usual.term.gathers + usual.epilogue.gathers},
                       {"input_over_output", footprint_.inputs / footprint_.output},
                       {"constant_share", footprint_.constants / bytes},
                       {"line_over_l1", bytes / lines / target.l1_bytes},
                       {"bytes_over_l2", bytes / target.l2_bytes},
                       {"tiles_in_task", tiles / grid.count()},
                       {"traffic_over_compute", traffic / compute},
                       {"cycles", cycles},
                       {"wide_operations", usual.term.wide + usual.epilogue.wide},
                       {"edge_share", edge_share(knobs)},
                       {"aliased", usual.term.aliased + usual.epilogue.aliased}}};
    analysis.add_for_types(
        {{"lookups", usual.epilogue.lookups}, {"result_bytes", size_of(problem_.kernel.output.type)}});
    return analysis;
  }

  Lowered lower(const Point& point) const override { return pointwise::lower(problem_, read(point)); }

 private:
  /// Of the vectors, those that are not clear: at fixed sizes only a line's first and last, even within a
  /// panel.
  double edge_share(const Knobs& knobs) const {
    if (!knobs.clear_panels) return 1;
    const int64_t piece =
        problem_.dim(problem_.channel).is_constant() ? problem_.lanes : problem_.width(knobs);
    return std::min(1.0, 2.0 * piece / problem_.extent(problem_.channel));
  }

  double tile_instructions(const Knobs& knobs) const {
    constexpr double kLookupInstructions = 20;  // those for a register of bytes are shared by several vectors
    const auto size = [&](const VectorCost& cost) {
      return cost.operations + cost.loads + cost.gathers * problem_.lanes +
             cost.lookups * kLookupInstructions;
    };
    return knobs.pixels * knobs.vectors *
           (problem_.taps(knobs.unroll) * size(edge_.term) + size(edge_.epilogue));
  }

  Problem problem_;
  Footprint footprint_;
  Costs edge_;
  Costs clear_;
};

}  // namespace

Problem::Problem(te::Kernel flat, te::Pointwise pointwise, Target cpu)
    : kernel(std::move(flat)),
      form(std::move(pointwise)),
      target(std::move(cpu)),
      lanes(lanes_for(kernel, form, target)),
      channel(form.axes.back()) {
  // A result with one axis gets a second of extent 1, so that there always are pixels.
  if (form.axes.size() == 1) {
    form.axes.insert(form.axes.begin(), static_cast<int>(kernel.program.extents.size()));
    kernel.program.extents.emplace_back(1);
  }
  pixel = form.axes[form.axes.size() - 2];
  packed = weights_across(kernel, form, channel);
}

int64_t Problem::loose_panels(const Knobs& knobs) const {
  constexpr int64_t kVectors = 8;  // enough totals to hide the latency of adding to one
  if (!has_loose_pixels(knobs) || !dim(channel).is_constant()) return 1;
  return std::clamp(kVectors / knobs.vectors, int64_t{1}, 2 * knobs.pixels);
}

std::vector<loop::LongSum::Level> Problem::tap_levels() const {
  std::vector<loop::LongSum::Level> levels;
  for (const int axis : form.reduced) levels.push_back({dim(axis)});
  return levels;
}

loop::Grid Problem::grid(const Knobs& knobs) const {
  Shape tiles = kernel.program.extents_of(form.axes);
  tiles.back() = ceil_div(dim(channel), width(knobs));
  tiles[tiles.size() - 2] = ceil_div(dim(pixel), knobs.pixels);
  const int64_t points = knobs.task_elements / (knobs.pixels * std::min(width(knobs), extent(channel)));
  return {kernel, tiles, loose_panels(knobs) > 1 ? std::max(points, tiles.back().value()) : points};
}

}  // namespace pointwise

std::unique_ptr<Space> pointwise_space(const te::Kernel& kernel, const te::Pointwise& form,
                                       const Target& target) {
  return std::make_unique<pointwise::PointwiseSpace>(pointwise::Problem(kernel, form, target));
}

}  // namespace sureshot::cpu
