#include "schedule/sequential.h"

#include <algorithm>
#include <cmath>

#include "loop/grid.h"
#include "schedule/cpu/cost.h"
#include "schedule/knob_space.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using loop::Writer;
using te::Expr;
using te::Op;

constexpr int64_t kThreads = 32;         // of a block on a GPU
constexpr double kGpuSlowdown = 20;      // of one of its threads, which waits for each load, beside a core
constexpr double kCyclesInTask = 10000;  // enough that claiming a task costs little

struct Knobs {
  int64_t threads;
};

/// A rough count of the cycles that a statement takes.
class Estimator {
 public:
  Estimator(const te::Kernel& kernel, int64_t lanes) : kernel_(kernel), lanes_(static_cast<double>(lanes)) {}

  /// `turns` are those of the loop round it. What is seldom happens less often the longer that goes on.
  double cycles_of(const Expr& statement, double turns = 1) const {
    const double seldom = std::min(2.5 / std::sqrt(turns), 0.5);
    constexpr double kMisprediction = 4;  // on average
    const std::span<const Expr> args = statement.args();
    switch (statement.op()) {
      case Op::Sequence: {
        double sum = 0;
        for (const Expr& part : args) sum += cycles_of(part, turns);
        return sum;
      }
      case Op::Branch:
        return cycles_of(args[0]) + (statement.id() == 1
                                         ? cycles_of(args[1]) * seldom
                                         : kMisprediction + (cycles_of(args[1]) + cycles_of(args[2])) / 2);
      case Op::Repeat:
        return turns_of(statement) * (cycles_of(args[1]) + cycles_of(args[2], turns_of(statement)) + 0.5);
      case Op::Spread: return std::ceil(turns_of(statement) / lanes_) * (2 * cycles_of(args[1]) + 1);
      default: return count_instructions(statement) / cpu::kInstructionsPerCycle;
    }
  }

 private:
  /// A long loop with a condition, such as a search, mostly ends early.
  double turns_of(const Expr& loop) const {
    const auto most = static_cast<double>(kernel_.usual_extent(loop.id()));
    const bool may_end = loop.op() == Op::Repeat && loop.arg(1) != te::boolean(true);
    return may_end ? std::min(most, 8 * std::sqrt(most)) : most;
  }

  /// What follows from counters alone is mostly a part of an address.
  static double count_instructions(const Expr& root) {
    double count = 0;
    te::visit(root, [&](const Expr& node) {
      const bool is_register = node.op() == Op::Local && node.arg(1) == 1;
      const bool is_address = node.type() == DType::I64 && (node.op() == Op::Add || node.op() == Op::Mul);
      if (!node.args().empty() && !is_register && !is_address) ++count;
    });
    return count;
  }

  const te::Kernel& kernel_;
  double lanes_;
};

class Lowering {
 public:
  Lowering(const te::Kernel& kernel, const Expr& body, Writer& writer, int64_t lanes)
      : kernel_(kernel), writer_(writer), lanes_(lanes) {
    for (const Expr& place : te::find_all(body, Op::Local)) {
      if (locals_.contains(place.id())) continue;
      const int64_t size = place.arg(1).as_integer().value();
      const std::string name = "local" + std::to_string(place.id());
      locals_[place.id()] =
          size == 1 ? writer.registers(place.type(), 1, name) : writer.memory(place.type(), size, name);
    }
  }

  void write(const Expr& statement, te::Substitution at) {
    const std::span<const Expr> args = statement.args();
    const auto turn = [&](const Expr& counter) {
      at[statement.id()] = counter;
      write(args.back(), at);
    };
    switch (statement.op()) {
      case Op::Assign: {
        const Expr place = in_buffers(args[0], at);
        return writer_.store({place.id(), place.type()}, place.arg(0), in_buffers(args[1], at));
      }
      case Op::Branch:
        return writer_.when(
            in_buffers(args[0], at), [&] { write(args[1], at); }, [&] { write(args[2], at); });
      case Op::Repeat: return writer_.loop_while(in_buffers(args[1], at), count_of(statement, at), turn);
      case Op::Spread: return loop::vector_loop(writer_, count_of(statement, at), lanes_, turn);
      default:
        for (const Expr& part : args) write(part, at);
    }
  }

 private:
  Expr count_of(const Expr& loop, const te::Substitution& at) {
    // The bounds of a product of open sizes would leave no room to compute with it.
    const Expr most = te::min(kernel_.program.extents[loop.id()], Dim::kBeyondMemory);
    return writer_.let("count", clamp(in_buffers(loop.arg(0), at), 0, most));
  }

  Expr in_buffers(const Expr& expr, const te::Substitution& at) const {
    return te::rewrite(te::substitute(expr, at), [&](const Expr& node) {
      if (node.op() == Op::Result) return writer_.output()[kernel_.output.address(node.args())];
      return node.op() == Op::Local ? locals_.at(node.id())[node.arg(0)] : node;
    });
  }

  const te::Kernel& kernel_;
  Writer& writer_;
  int64_t lanes_;
  std::map<int, loop::Array> locals_;
};

class SequentialSpace : public KnobSpace<Knobs> {
 public:
  SequentialSpace(te::Kernel kernel, te::Sequential form, std::optional<int64_t> lanes)
      : KnobSpace({"sequential", 1}),
        kernel_(std::move(kernel)),
        form_(std::move(form)),
        lanes_(lanes),
        lines_(kernel_.program.extents_of(form_.lines)),
        line_cycles_(Estimator(kernel_, lanes.value_or(1)).cycles_of(form_.body) + 1),
        grid_(kernel_, lines_, std::llround(kCyclesInTask / line_cycles_)) {
    set_knobs({{"threads", &Knobs::threads, {lanes ? 1 : kThreads}}});
  }

  bool is_valid(const Point&) const override { return true; }

  Analysis analyze(const Point&) const override {
    const double us = line_cycles_ / cpu::kCyclesPerMicrosecond;
    return lanes_ ? Analysis{us * kernel_.usual_count(form_.lines), grid_.count()}
                  : Analysis{us * kGpuSlowdown};
  }

  Lowered lower(const Point&) const override {
    const Dim count = element_count(lines_);
    Writer writer(kernel_, lanes_ ? grid_.tasks() : ceil_div(count, kThreads), lanes_ ? 0 : kThreads);
    Lowering lowering(kernel_, form_.body, writer, lanes_.value_or(1));
    const auto write_line = [&](te::Indices line) {
      for (Expr& index : line) index = writer.let("line", index);
      lowering.write(form_.body, te::pair_up(form_.lines, line));
    };
    if (lanes_) {
      loop::nest(writer, grid_.ranges(writer, Writer::task()), write_line);
    } else {
      const Expr number = writer.let("number", Writer::task() * kThreads + Writer::thread());
      writer.when(number < count, [&] { write_line(te::unflatten(number, lines_)); });
    }
    return finish(std::move(writer), {});
  }

 private:
  te::Kernel kernel_;
  te::Sequential form_;
  std::optional<int64_t> lanes_;
  Shape lines_;
  double line_cycles_;
  loop::Grid grid_;
};

}  // namespace

std::unique_ptr<Space> sequential_space(const te::Kernel& kernel, const te::Sequential& form,
                                        std::optional<int64_t> lanes) {
  return std::make_unique<SequentialSpace>(kernel, form, lanes);
}

}  // namespace sureshot
