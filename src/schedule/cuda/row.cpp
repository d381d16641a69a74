// The row sketch. A group of threads takes a row, and sweeps it once for every reduction and once for the
// result. After a sweep, shuffles give each thread of a warp the warp's total, and shared memory joins those
// of several warps. A stage that is costly and is read twice may be kept in registers.

#include <algorithm>
#include <cmath>

#include "loop/long_sum.h"
#include "schedule/cuda/axes.h"
#include "schedule/cuda/sketches.h"
#include "schedule/cuda/work.h"
#include "schedule/footprint.h"
#include "schedule/knob_space.h"
#include "schedule/row_stages.h"
#include "support/arithmetic.h"

namespace sureshot::cuda {
namespace {

using loop::Array;
using loop::Writer;
using te::Expr;

constexpr int64_t kMostHeld = 32;  // elements of a row that a thread unrolls, or keeps
static_assert(kMostHeld <= loop::kPlainBlock, "an unrolled loop cannot be cut into blocks");

struct Knobs {
  int64_t group;    // threads for a row
  int64_t threads;  // of a block
  int64_t run;
  bool keep;
};

struct Problem {
  Problem(te::Kernel flat, const te::Rows& form, const Gpu& device)
      : kernel(std::move(flat)),
        gpu(device),
        stages(kernel.program, form),
        outer(kernel, form.outer),
        inner(kernel, form.inner) {}

  Dim turns(const Knobs& knobs) const { return ceil_div(inner.size(), knobs.group * knobs.run); }
  Dim blocks(const Knobs& knobs) const { return ceil_div(outer.size(), knobs.threads / knobs.group); }

  te::Kernel kernel;
  Gpu gpu;
  RowStages stages;
  Axes outer;
  Axes inner;
};

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        program_(problem.stages.program(knobs.keep)),
        knobs_(knobs),
        turns_(problem.turns(knobs).most()),
        writer_(problem.kernel, problem.blocks(knobs), knobs.threads) {}

  Lowered run() && {
    // Groups past the last row compute it again and store nothing, so that all threads meet at every barrier.
    const Expr number =
        Writer::task() * (knobs_.threads / knobs_.group) + floor_div(Writer::thread(), knobs_.group);
    has_row_ = number < problem_.outer.size();
    at_ = problem_.outer.at(writer_.let("row", min(number, problem_.outer.size() - 1)));
    member_ = writer_.let("member", mod(Writer::thread(), knobs_.group));
    for (const te::Stage& stage : program_.stages) write_stage(stage);
    return finish(std::move(writer_), {});
  }

 private:
  void write_stage(const te::Stage& stage) {
    const bool is_result = &stage == &program_.stages.back();
    const bool is_per_row = problem_.stages.is_per_row(stage);
    const std::string name = fmt::format("stage{}", homes_.size());
    const auto store_result = [&](const Expr& value) {
      writer_.store(writer_.output(), here(problem_.kernel.output.address(te::as_indices(stage.axes))),
                    value);
    };
    if (is_per_row) {
      const Array home = homes_.emplace_back(writer_.registers(stage.body.type(), 1, name));
      stage.reducer == te::Reducer::None ? writer_.store(home, 0, here(stage.body)) : reduce(stage, home);
      if (is_result) writer_.when(has_row_ && equal(member_, 0), [&] { store_result(home[0]); });
    } else if (is_result) {
      writer_.when(has_row_,
                   [&] { sweep(all_turns(), [&](const Expr&) { store_result(here(stage.body)); }); });
    } else {
      const Array home = homes_.emplace_back(writer_.registers(stage.body.type(), turns_ * knobs_.run, name));
      sweep(all_turns(), [&](const Expr&) { writer_.store(home, slot_, here(stage.body)); });
    }
  }

  void reduce(const te::Stage& stage, const Array& total) {
    const DType type = total.type;
    const Expr identity = te::identity_of(stage.reducer, type);
    const auto fold_in = [&](const Expr& term) {
      writer_.store(total, 0, te::combine(stage.reducer, total[0], term));
    };

    const Array lanes = writer_.registers(type, knobs_.run, "lanes");
    const auto each_lane = [&](const Writer::Body& body) { writer_.unrolled("i", knobs_.run, body); };
    each_lane([&](const Expr& lane) { writer_.store(lanes, lane, identity); });
    loop::LongSum sum(writer_, lanes, {{{problem_.turns(knobs_)}}},
                      loop::block_for(stage.reducer, stage.body));
    sum.write(each_lane, [&] {
      sum.each_block(0, all_turns(), [&](const loop::Range& turns) {
        sweep(turns, [&](const Expr& lane) {
          writer_.store(lanes, lane, te::combine(stage.reducer, lanes[lane], here(stage.body)));
        });
      });
    });
    writer_.store(total, 0, lanes[0]);
    writer_.unrolled("i", knobs_.run - 1, [&](const Expr& lane) { fold_in(lanes[lane + 1]); });

    for (int64_t distance = std::min(knobs_.group, kWarp) / 2; distance > 0; distance /= 2) {
      writer_.call(loop::Intrinsic::ShuffleXor, {lanes[0], total[0], distance});
      fold_in(lanes[0]);
    }
    if (knobs_.group <= kWarp) return;

    const int64_t warps = knobs_.group / kWarp;
    const Array parts = writer_.scratch(type, knobs_.threads / kWarp, "parts");
    writer_.when(equal(mod(Writer::thread(), kWarp), 0),
                 [&] { writer_.store(parts, floor_div(Writer::thread(), kWarp), total[0]); });
    writer_.call(loop::Intrinsic::Barrier);
    writer_.store(total, 0, identity);
    writer_.unrolled("warp", warps, [&](const Expr& warp) {
      fold_in(parts[floor_div(Writer::thread(), knobs_.group) * warps + warp]);
    });
  }

  loop::Range all_turns() const { return {0, problem_.turns(knobs_)}; }

  /// Runs `body` on some turns of the thread's share of the row. It gets the lane.
  void sweep(const loop::Range& turns, const Writer::Body& body) {
    const auto write_turn = [&](const Expr& turn) {
      const Expr run = turn * knobs_.group + member_;
      writer_.when(run < problem_.inner.runs(knobs_.run), [&] {
        writer_.vector(knobs_.run, [&](const Expr& lane) {
          for (const auto& [axis, value] : problem_.inner.at(run, knobs_.run, lane)) at_[axis] = value;
          slot_ = turn * knobs_.run + lane;
          body(lane);
        });
      });
    };
    if (turns_ * knobs_.run <= kMostHeld) return writer_.unrolled("turn", turns_, write_turn);
    writer_.loop("turn", turns.begin, turns.end, write_turn);
  }

  /// An expression at the present place in the loops, with its reads going to the stages' homes.
  Expr here(const Expr& expr) const {
    return te::rewrite(te::substitute(expr, at_), [&](const Expr& node) {
      if (node.op() != te::Op::Read) return node;
      return homes_[node.id()][problem_.stages.is_per_row(program_.stages[node.id()]) ? 0 : slot_];
    });
  }

  const Problem& problem_;
  const te::Program& program_;
  Knobs knobs_;
  int64_t turns_;  // at most
  Writer writer_;
  Expr has_row_;
  Expr member_;  // the thread's number in its group
  te::Substitution at_;
  Expr slot_;                 // of the present element in a kept stage
  std::vector<Array> homes_;  // of the stages so far
};

class RowSpace : public KnobSpace<Knobs> {
 public:
  explicit RowSpace(Problem problem)
      : KnobSpace(kRow), problem_(std::move(problem)), footprint_(footprint_of(problem_.kernel)) {
    set_knobs({{"group", &Knobs::group, doublings(1, problem_.inner.count(), 1024)},
               {"threads", &Knobs::threads, {128, 32, 64, 256, 512, 1024}},
               {"run", &Knobs::run, doublings(1, problem_.inner.longest_run(4), 4)},
               {"keep", &Knobs::keep, optional_switch(problem_.stages.can_keep())}});
  }

  bool is_valid(const Point& point) const override {
    const Knobs knobs = read(point);
    return knobs.group <= knobs.threads &&
           (!knobs.keep || problem_.turns(knobs).most() * knobs.run <= kMostHeld) &&
           fits(work_of(knobs), problem_.gpu);
  }

  Analysis analyze(const Point& point) const override {
    const Knobs knobs = read(point);
    Analysis analysis = cuda::analyze(work_of(knobs), problem_.gpu);
    analysis.add({{"group", knobs.group},
                  {"run", knobs.run},
                  {"keep", knobs.keep},
                  {"turns", problem_.kernel.usual_value(problem_.turns(knobs))}});
    return analysis;
  }

  Lowered lower(const Point& point) const override { return Lowering(problem_, read(point)).run(); }

 private:
  Work work_of(const Knobs& knobs) const {
    constexpr double kShuffleOperations = 8;  // its latency, in dependent operations
    const double turns = problem_.kernel.usual_value(problem_.turns(knobs));
    const double elements = turns * knobs.run;
    const double blocks = problem_.kernel.usual_value(problem_.blocks(knobs));
    Work work{
        .blocks = blocks,
        .threads = static_cast<double>(knobs.threads),
        .registers = 32 + (knobs.keep ? elements : 0),
        .totals = static_cast<double>(knobs.run),
        .global_accesses = turns,
        .block_bytes = footprint_.total() / blocks * sector_waste(knobs.group * knobs.run * sizeof(float)),
        .unique_bytes = footprint_.total()};
    for (const te::Stage& stage : problem_.stages.program(knobs.keep).stages) {
      const VectorCost cost = cost_of(stage.body, problem_.inner.ids.back());
      const bool reduces = stage.reducer != te::Reducer::None;
      if (!reduces && problem_.stages.is_per_row(stage)) continue;
      work.operations += elements * (cost.operations + 1);
      work.global_accesses += turns * cost.loads + elements * cost.gathers;
      if (cost.accesses() > 0) work.waits += std::ceil(turns / 4);
      if (!reduces) continue;
      work.operations += kShuffleOperations * std::log2(std::min(knobs.group, kWarp));
      if (knobs.group <= kWarp) continue;
      work.shared_accesses += static_cast<double>(knobs.group) / kWarp;
      work.shared_bytes += 256;
      ++work.barriers;
    }
    return work;
  }

  Problem problem_;
  Footprint footprint_;
};

}  // namespace

std::unique_ptr<Space> row_space(const te::Kernel& kernel, const te::Rows& form, const Gpu& gpu) {
  return std::make_unique<RowSpace>(Problem(kernel, form, gpu));
}

}  // namespace sureshot::cuda
