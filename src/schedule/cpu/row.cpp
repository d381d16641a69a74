// The row sketch. A task takes some rows, and sweeps each once for every reduction and once for the result:
//
//     for each row:
//       peak = max of x;  sum = sum of (kept = exp(x - peak));  result = kept * (1 / sum)
//
// A stage that is costly and is read twice may be kept in scratch; the others are computed where they are
// read. Rows of an open length have code for both ways, and keep the stage if it fits.

#include <algorithm>
#include <cmath>

#include "loop/grid.h"
#include "loop/long_sum.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/sketches.h"
#include "schedule/knob_space.h"
#include "schedule/row_stages.h"
#include "support/arithmetic.h"
#include "te/visit.h"

namespace sureshot::cpu {
namespace {

using loop::Range;
using te::Expr;

struct Knobs {
  int64_t vectors;        // in one turn of a sweep, each with a total of its own
  int64_t task_elements;  // of all its rows together
  bool keep;
};

struct Problem {
  Problem(te::Kernel flat, te::Rows rows, Target cpu)
      : kernel(std::move(flat)),
        form(std::move(rows)),
        target(std::move(cpu)),
        length(kernel.usual_count(form.inner)),
        stages(kernel.program, form) {}

  int64_t sweep_length() const { return kernel.usual_extent(form.inner.back()); }
  Dim row() const { return element_count(kernel.program.extents_of(form.inner)); }
  int64_t longest_kept() const {
    constexpr int64_t kLeastRoom = 1 << 13;
    return row().is_open() ? std::min(row().most(), std::max(2 * length, kLeastRoom)) : row().most();
  }
  int64_t elements() const { return kernel.usual_value(element_count(kernel.program.extents)); }
  loop::Grid grid(const Knobs& knobs) const {
    return {kernel, kernel.program.extents_of(form.outer), knobs.task_elements / length};
  }

  te::Kernel kernel;
  te::Rows form;
  Target target;
  int64_t length;
  RowStages stages;
};

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        program_(problem.kernel.program),
        keeps_(knobs.keep),
        lanes_(lanes_of(problem.target)),
        width_(knobs.vectors * lanes_),
        grid_(problem.grid(knobs)),
        writer_(problem.kernel, grid_.tasks()) {}

  Lowered run() && {
    const std::vector<Range> box = grid_.ranges(writer_, loop::Writer::task());
    const bool may_overflow = keeps_ && problem_.row().most() > problem_.longest_kept();
    writer_.when(
        may_overflow ? Expr(problem_.longest_kept()) < problem_.row() : te::boolean(false),
        [&] { write_rows(box, /*keep=*/false); }, [&] { write_rows(box, keeps_); });
    return {std::move(writer_).finish()};
  }

 private:
  void write_rows(const std::vector<Range>& box, bool keep) {
    program_ = problem_.stages.program(keep);
    homes_.clear();
    pending_.clear();
    loop::nest(writer_, box, [&](const te::Indices& row) {
      at_ = te::pair_up(problem_.form.outer, row);
      for (const te::Stage& stage : program_.stages) write_stage(stage);
    });
  }

  void write_stage(const te::Stage& stage) {
    const DType type = stage.body.type();
    const bool is_result = &stage == &program_.stages.back();
    const Expr address = problem_.kernel.output.address(te::as_indices(program_.stages.back().axes));
    if (!problem_.stages.is_per_row(stage)) {
      if (is_result) {
        const std::vector<Range> turns = sweep_turns();
        return loop::nest(writer_, std::span(turns).first(turns.size() - 1), [&](const te::Indices& line) {
          sweep(line, turns.back(),
                [&](const Expr&) { writer_.store(writer_.output(), here(address), here(stage.body)); });
        });
      }
      pending_.push_back(homes_.size());
      homes_.push_back(writer_.scratch(type, problem_.longest_kept()));
      return;
    }
    const loop::Array home = stage.reducer == te::Reducer::None ? compute(stage) : reduce(stage);
    homes_.push_back(home);
    if (is_result) writer_.store(writer_.output(), here(address), home[0]);
  }

  loop::Array compute(const te::Stage& stage) {
    const loop::Array home = writer_.registers(stage.body.type(), 1);
    writer_.store(home, 0, here(stage.body));
    return home;
  }

  /// Leaves the total in the first element.
  loop::Array reduce(const te::Stage& stage) {
    const loop::Array totals = writer_.registers(stage.body.type(), width_);
    const auto fold_in = [&](const Expr& slot, const Expr& term) {
      writer_.store(totals, slot, te::combine(stage.reducer, totals[slot], term));
    };
    const auto each_slot = [&](const loop::Writer::Body& body) {
      loop::vectorize(writer_, width_, lanes_, body);
    };
    each_slot(
        [&](const Expr& slot) { writer_.store(totals, slot, te::identity_of(stage.reducer, totals.type)); });

    std::vector<loop::LongSum::Level> levels;
    for (const Dim& turns : sweep_extents()) levels.push_back({turns});
    loop::LongSum sum(writer_, totals, levels, loop::block_for(stage.reducer, stage.body));
    sum.write(each_slot, [&] {
      sum.nest(sweep_turns(), [&](const te::Indices& line, const Range& turns) {
        sweep(line, turns, [&](const Expr& slot) { fold_in(slot, here(stage.body)); });
      });
    });
    pending_.clear();

    for (int64_t half = width_ / 2; half > 0; half /= 2) {
      loop::vectorize(writer_, half, lanes_, [&](const Expr& slot) { fold_in(slot, totals[slot + half]); });
    }
    return totals;
  }

  /// Of the loops along a row. A turn of the last takes `width_` elements.
  Shape sweep_extents() const {
    Shape extents = program_.extents_of(problem_.form.inner);
    extents.back() = ceil_div(extents.back(), width_);
    return extents;
  }

  std::vector<Range> sweep_turns() const {
    std::vector<Range> turns;
    for (const Dim& extent : sweep_extents()) turns.push_back({0, extent});
    return turns;
  }

  /// Runs `body` along some turns of one line of the row, after the kept stages that no earlier sweep has
  /// computed.
  void sweep(const te::Indices& line, const Range& turns, const loop::Writer::Body& body) {
    const std::vector<int>& inner = problem_.form.inner;
    for (size_t i = 0; i < line.size(); ++i) at_[inner[i]] = line[i];
    loop::split(writer_, program_.extents[inner.back()], width_, turns, loop::Rest::Masked,
                [&](const loop::Piece& piece) {
                  loop::vectorize(writer_, piece, lanes_, [&](const Expr& slot) {
                    at_[inner.back()] = piece.start + slot;
                    for (const size_t kept : pending_)
                      writer_.store(homes_[kept], position(), here(program_.stages[kept].body));
                    body(slot);
                  });
                });
  }

  Expr position() const {
    const std::vector<int>& inner = problem_.form.inner;
    return te::substitute(te::flat_index(te::as_indices(inner), program_.extents_of(inner)), at_);
  }

  /// An expression at the present place in the loops, with its reads going to the stages' homes.
  Expr here(const Expr& expr) const {
    return te::rewrite(te::substitute(expr, at_), [&](const Expr& node) {
      if (node.op() != te::Op::Read) return node;
      return homes_[node.id()][problem_.stages.is_per_row(program_.stages[node.id()]) ? 0 : position()];
    });
  }

  const Problem& problem_;
  te::Program program_;  // with the stages that get a home
  bool keeps_;
  int64_t lanes_;
  int64_t width_;
  loop::Grid grid_;
  loop::Writer writer_;
  te::Substitution at_;
  std::vector<loop::Array> homes_;  // of the stages so far
  std::vector<size_t> pending_;
};

class RowSpace : public KnobSpace<Knobs> {
 public:
  explicit RowSpace(Problem problem)
      : KnobSpace(kRow), problem_(std::move(problem)), footprint_(footprint_of(problem_.kernel)) {
    const bool fits =
        problem_.longest_kept() * static_cast<int64_t>(sizeof(float)) <= problem_.target.l2_bytes;
    set_knobs({{"vectors", &Knobs::vectors,
                up_to({1, 2, 4, 8}, ceil_div(problem_.sweep_length(), lanes_of(problem_.target)))},
               {"task_elements", &Knobs::task_elements, doublings(1024, problem_.elements(), 1 << 16)},
               {"keep", &Knobs::keep, optional_switch(fits && problem_.stages.can_keep())}});
  }

  bool is_valid(const Point&) const override { return true; }

  Analysis analyze(const Point& point) const override {
    const Knobs knobs = read(point);
    const Target& target = problem_.target;
    const int64_t tasks = problem_.grid(knobs).count();
    const double length = problem_.length;
    const double rows = problem_.elements() / length;
    const double sweep_vectors = static_cast<double>(problem_.sweep_length()) / lanes_of(target);
    const double vectors = length / problem_.sweep_length() * std::ceil(sweep_vectors);

    VectorCost all;
    double row_cycles = 0;
    double reductions = 0;
    for (const te::Stage& stage : problem_.stages.program(knobs.keep).stages) {
      const VectorCost cost = cost_of(stage.body, problem_.form.inner.back());
      if (stage.reducer != te::Reducer::None) {
        ++reductions;
        row_cycles += vectors * std::max(cycles_of(cost, target) + 0.5, kLatency / knobs.vectors) +
                      kLatency * std::log2(knobs.vectors * lanes_of(target));
      } else {
        row_cycles +=
            (problem_.stages.is_per_row(stage) ? kLatency : vectors) * (cycles_of(cost, target) + 0.5);
      }
      all += cost;
    }
    const double compute = rows * row_cycles + tasks * kTaskCycles;
    const double cycles = overlapped(compute, cycles_of(footprint_, target));
    return {cycles / kCyclesPerMicrosecond,
            tasks,
            {{"vectors", knobs.vectors},
             {"keep", knobs.keep},
             {"turns", sweep_vectors / knobs.vectors},
             {"rest", std::fmod(sweep_vectors, knobs.vectors)},
             {"row_vectors", vectors},
             {"rows_in_task", rows / tasks},
             {"reductions", reductions},
             {"operations", all.operations},
             {"loads", all.loads},
             {"gathers", all.gathers},
             {"input_over_output", footprint_.inputs / footprint_.output},
             {"row_over_l1", footprint_.inputs / rows / target.l1_bytes},
             {"bytes_over_l2", (footprint_.inputs + footprint_.output) / target.l2_bytes},
             {"traffic_over_compute", cycles_of(footprint_, target) / compute},
             {"cycles", cycles},
             {"wide_operations", all.wide}}};
  }

  Lowered lower(const Point& point) const override { return Lowering(problem_, read(point)).run(); }

 private:
  Problem problem_;
  Footprint footprint_;
};

}  // namespace

std::unique_ptr<Space> row_space(const te::Kernel& kernel, const te::Rows& form, const Target& target) {
  return std::make_unique<RowSpace>(Problem(kernel, form, target));
}

}  // namespace sureshot::cpu
