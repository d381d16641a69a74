// The window and map sketches. A thread takes a run of the result's innermost axis, its channels, at a few
// neighbouring pixels:
//
//     for each tap of the thread's slice:
//       totals[pixels][run] = combine(totals, term)
//     result = epilogue(totals of all slices)
//
// Slices share a long reduction with few results, such as a global pool, among more threads.

#include <algorithm>

#include "loop/long_sum.h"
#include "schedule/cuda/axes.h"
#include "schedule/cuda/sketches.h"
#include "schedule/cuda/work.h"
#include "schedule/footprint.h"
#include "schedule/knob_space.h"
#include "schedule/panels.h"
#include "support/arithmetic.h"

namespace sureshot::cuda {
namespace {

using loop::Writer;
using te::Expr;

constexpr int64_t kMostUnrolledTaps = 32;

struct Knobs {
  int64_t run;
  int64_t pixels;
  int64_t threads;  // of a block, in all its slices
  int64_t slices;   // of the outermost reduced axis
};

struct Problem {
  Problem(te::Kernel flat, te::Pointwise pointwise, const Gpu& device)
      : kernel(std::move(flat)),
        form(std::move(pointwise)),
        gpu(device),
        result(kernel, form.axes),
        taps(kernel, form.reduced) {
    for (const Expr& load : weights_across(kernel, form, form.axes.back()))
      form.term = packed.emplace_back(kernel.program, load, form.axes.back()).redirect(form.term);
  }

  bool reduces() const { return form.reducer != te::Reducer::None; }
  Dim pixels() const { return result.ids.size() < 2 ? 1 : result.extents[result.ids.size() - 2]; }

  /// The result's axes, with the pixels counted in the bands that threads take.
  Axes bands(const Knobs& knobs) const {
    Axes axes = result;
    if (knobs.pixels > 1) axes.extents[axes.ids.size() - 2] = ceil_div(pixels(), knobs.pixels);
    return axes;
  }
  /// The loops over a thread's taps.
  std::vector<loop::LongSum::Level> tap_levels(const Knobs& knobs) const {
    std::vector<loop::LongSum::Level> levels;
    for (const Dim& extent : taps.extents)
      levels.push_back({ceil_div(extent, levels.empty() ? knobs.slices : 1)});
    return levels;
  }
  Dim workers(const Knobs& knobs) const { return bands(knobs).runs(knobs.run); }
  Dim blocks(const Knobs& knobs) const { return ceil_div(workers(knobs), knobs.threads / knobs.slices); }

  te::Kernel kernel;
  te::Pointwise form;
  Gpu gpu;
  Axes result;
  Axes taps;
  std::vector<Transposed> packed;
};

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        form_(problem.form),
        knobs_(knobs),
        width_(knobs.threads / knobs.slices),
        writer_(problem.kernel, problem.blocks(knobs), knobs.threads),
        totals_(writer_.registers(form_.term.type(), knobs.pixels * knobs.run, "totals")),
        sum_(writer_, totals_, problem.tap_levels(knobs), loop::block_for(form_.reducer, form_.term)) {}

  Lowered run() && {
    worker_ = writer_.let("worker", Writer::task() * width_ + mod(Writer::thread(), width_));
    slice_ = writer_.let("slice", floor_div(Writer::thread(), width_));
    const Expr has_work = worker_ < problem_.workers(knobs_);
    if (problem_.reduces()) {
      each_slot([&](const Expr& slot) {
        writer_.store(totals_, slot, te::identity_of(form_.reducer, totals_.type));
      });
      writer_.when(has_work, [&] {
        sum_.write([&](const Writer::Body& body) { each_slot(body); }, [&] { write_taps({}, 0); });
      });
      if (knobs_.slices > 1) combine_slices();
    }
    const Expr address = problem_.kernel.output.address(te::as_indices(form_.axes));
    writer_.when(has_work && equal(slice_, 0), [&] {
      each_element({}, [&](const te::Substitution& at, const Expr& slot) {
        writer_.store(writer_.output(), te::substitute(address, at), form_.finish(at, totals_[slot]));
      });
    });

    std::map<int, te::Packing> packings;
    for (const Transposed& weights : problem_.packed) packings[weights.operand] = weights.packing;
    return finish(std::move(writer_), std::move(packings));
  }

 private:
  void each_slot(const Writer::Body& body) { writer_.unrolled("i", knobs_.pixels * knobs_.run, body); }

  /// Writes `body` for each of the thread's elements that exists. It gets the axes' values, and the total's
  /// slot.
  void each_element(const te::Substitution& taps,
                    const std::function<void(const te::Substitution&, const Expr&)>& body) {
    const int channel = form_.axes.back();
    writer_.unrolled("pixel", knobs_.pixels, [&](const Expr& pixel) {
      te::Substitution at = problem_.bands(knobs_).at(worker_, knobs_.run);
      at.insert(taps.begin(), taps.end());
      Expr exists = te::boolean(true);
      if (knobs_.pixels > 1) {
        Expr& position = at[form_.axes[form_.axes.size() - 2]];
        position = position * knobs_.pixels + pixel;
        if (!exact_div(problem_.pixels(), knobs_.pixels)) exists = position < problem_.pixels();
      }
      writer_.when(exists, [&] {
        writer_.vector(knobs_.run, [&](const Expr& lane) {
          at[channel] = at[channel] + lane;
          body(at, pixel * knobs_.run + lane);
        });
      });
    });
  }

  void write_taps(te::Substitution taps, size_t level) {
    if (level == form_.reduced.size()) {
      return each_element(taps, [&](const te::Substitution& at, const Expr& slot) {
        const Expr total = totals_[slot];
        writer_.store(totals_, slot,
                      guard(te::substitute(form_.inside, at),
                            te::combine(form_.reducer, total, te::substitute(form_.term, at)), total));
      });
    }
    const Dim& extent = problem_.taps.extents[level];
    const int64_t slices = level == 0 ? knobs_.slices : 1;
    const auto tap = [&](const Expr& turn) {
      const Expr& value = taps[form_.reduced[level]] = turn * slices + (level == 0 ? slice_ : 0);
      writer_.when(value < extent, [&] { write_taps(taps, level + 1); });
    };
    const Dim inner_taps = element_count(std::span(problem_.taps.extents).subspan(level));
    if (inner_taps.is_constant() && inner_taps.value() <= kMostUnrolledTaps * slices && !sum_.cuts(level))
      return writer_.unrolled("tap", ceil_div(extent, slices).value(), tap);
    sum_.each_block(level, {0, ceil_div(extent, slices)},
                    [&](const loop::Range& turns) { writer_.loop("tap", turns.begin, turns.end, tap); });
  }

  /// Leaves the totals of all slices with the first.
  void combine_slices() {
    const loop::Array parts =
        writer_.scratch(totals_.type, knobs_.threads * knobs_.pixels * knobs_.run, "parts");
    each_slot([&](const Expr& slot) {
      writer_.store(parts, slot * knobs_.threads + Writer::thread(), totals_[slot]);
    });
    writer_.call(loop::Intrinsic::Barrier);
    writer_.when(equal(slice_, 0), [&] {
      writer_.repeat("other", knobs_.slices - 1, [&](const Expr& other) {
        each_slot([&](const Expr& slot) {
          const Expr part = parts[slot * knobs_.threads + (other + 1) * width_ + Writer::thread()];
          writer_.store(totals_, slot, te::combine(form_.reducer, totals_[slot], part));
        });
      });
    });
  }

  const Problem& problem_;
  const te::Pointwise& form_;
  Knobs knobs_;
  int64_t width_;  // threads in a slice
  Writer writer_;
  loop::Array totals_;
  loop::LongSum sum_;
  Expr worker_;
  Expr slice_;
};

class PointwiseSpace : public KnobSpace<Knobs> {
 public:
  explicit PointwiseSpace(Problem problem)
      : KnobSpace(problem.reduces() ? kWindow : kMap),
        problem_(std::move(problem)),
        footprint_(footprint_of(problem_.kernel)),
        term_(cost_of(problem_.form.term, problem_.form.axes.back())),
        epilogue_(cost_of(problem_.form.epilogue, problem_.form.axes.back())) {
    if (problem_.kernel.output.strides.back() != 1) ++epilogue_.gathers;
    const int64_t longest = std::min<int64_t>(kAccessBytes / size_of(problem_.kernel.output.type), 8);
    const int64_t sliced =
        problem_.reduces() ? problem_.kernel.usual_value(problem_.taps.extents.front()) : 1;
    set_knobs({{"run", &Knobs::run, doublings(1, problem_.result.longest_run(longest), longest)},
               {"pixels", &Knobs::pixels, up_to({1, 2, 4}, problem_.kernel.usual_value(problem_.pixels()))},
               {"threads", &Knobs::threads, {128, 32, 64, 256, 512}},
               {"slices", &Knobs::slices, up_to({1, 2, 4, 8, 16, 32, 64}, sliced / 4)}});
  }

  bool is_valid(const Point& point) const override {
    const Knobs knobs = read(point);
    return knobs.threads >= 4 * knobs.slices && fits(work_of(knobs), problem_.gpu);
  }

  Analysis analyze(const Point& point) const override {
    const Knobs knobs = read(point);
    Analysis analysis = cuda::analyze(work_of(knobs), problem_.gpu);
    analysis.add({{"run", knobs.run},
                  {"pixels", knobs.pixels},
                  {"slices", knobs.slices},
                  {"taps", problem_.taps.count()},
                  {"channels", problem_.result.last_extent()},
                  {"gathers", term_.gathers + epilogue_.gathers}});
    return analysis;
  }

  Lowered lower(const Point& point) const override { return Lowering(problem_, read(point)).run(); }

 private:
  Work work_of(const Knobs& knobs) const {
    constexpr double kIndexOperations = 6;  // for each axis that a thread's number is split into
    const double totals = knobs.pixels * knobs.run;
    const double taps = problem_.reduces() ? ceil_div(problem_.taps.count(), knobs.slices) : 0;
    const double blocks = problem_.kernel.usual_value(problem_.blocks(knobs));
    const double size = size_of(problem_.kernel.output.type);
    const auto accesses = [&](const VectorCost& cost) {
      return knobs.pixels * cost.loads + totals * cost.gathers;
    };
    const double gathered = knobs.threads * totals * (taps * term_.gathers + epilogue_.gathers) * size;
    const double sliced = knobs.slices > 1 ? 1 : 0;
    return {.blocks = blocks,
            .threads = static_cast<double>(knobs.threads),
            .shared_bytes = sliced * knobs.threads * totals * size_of(problem_.form.term.type()),
            .registers = 24 + 3 * totals,
            .totals = totals,
            .operations = totals * (taps * (term_.operations + 1) + epilogue_.operations) +
                          kIndexOperations * problem_.result.ids.size(),
            .shared_accesses = sliced * totals * knobs.slices,
            .global_accesses = taps * accesses(term_) + accesses(epilogue_) + knobs.pixels,
            .waits = 1 + taps / 8,
            .barriers = sliced,
            .block_bytes =
                footprint_.total() / blocks * sector_waste(knobs.threads * knobs.run * size / knobs.slices) +
                gathered * sector_waste(size) / 2,
            .unique_bytes = footprint_.total()};
  }

  Problem problem_;
  Footprint footprint_;
  VectorCost term_;
  VectorCost epilogue_;
};

}  // namespace

std::unique_ptr<Space> pointwise_space(const te::Kernel& kernel, const te::Pointwise& form, const Gpu& gpu) {
  return std::make_unique<PointwiseSpace>(Problem(kernel, form, gpu));
}

}  // namespace sureshot::cuda
