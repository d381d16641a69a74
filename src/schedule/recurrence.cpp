#include "schedule/recurrence.h"

#include <algorithm>

#include "schedule/knob_space.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using loop::Writer;
using te::Expr;

constexpr int64_t kThreads = 32;
constexpr double kTermsPerMicrosecond = 500;

struct Knobs {
  int64_t threads;  // of a block on a GPU
};

class RecurrenceSpace : public KnobSpace<Knobs> {
 public:
  RecurrenceSpace(te::Kernel kernel, te::Recurrence form, bool on_gpu)
      : KnobSpace({"recurrence", 1}),
        kernel_(std::move(kernel)),
        form_(std::move(form)),
        lines_(form_.axes),
        on_gpu_(on_gpu) {
    std::erase(lines_, form_.axis);
    set_knobs({{"threads", &Knobs::threads, {on_gpu ? kThreads : 1}}});
  }

  bool is_valid(const Point&) const override { return true; }

  Analysis analyze(const Point&) const override {
    const double length = kernel_.usual_extent(form_.axis);
    const int64_t lines = kernel_.usual_count(lines_);
    const double us = length * length / 2 / kTermsPerMicrosecond;
    return on_gpu_ ? Analysis{us} : Analysis{us * lines, lines};
  }

  Lowered lower(const Point& point) const override {
    const Shape extents = kernel_.program.extents_of(lines_);
    Writer writer(kernel_, ceil_div(element_count(extents), read(point).threads), on_gpu_ ? kThreads : 0);
    const Expr line =
        writer.let("line", on_gpu_ ? Writer::task() * kThreads + Writer::thread() : Writer::task());
    te::Substitution at = te::pair_up(lines_, te::unflatten(line, extents));
    writer.when(line < element_count(extents), [&] {
      writer.repeat("position", kernel_.program.extents[form_.axis], [&](const Expr& position) {
        at[form_.axis] = position;
        write_total(writer, at);
      });
    });
    return finish(std::move(writer), {});
  }

 private:
  void write_total(Writer& writer, te::Substitution at) const {
    const int reduced = form_.reduced.front();
    const Expr address = kernel_.output.address(te::as_indices(form_.axes));
    std::vector<Expr> conditions = te::conjuncts(form_.inside);
    const auto inner =
        std::ranges::stable_partition(conditions, [&](const Expr& c) { return !te::depends_on(c, reduced); });
    const loop::Array total = writer.registers(form_.term.type(), 1, "total");
    const Expr identity = te::identity_of(form_.reducer, total.type);
    const Expr term = te::rewrite(
        guard(te::conjunction({inner.begin(), inner.end()}), form_.term, identity), [&](const Expr& node) {
          return node.op() == te::Op::Earlier
                     ? writer.output()[te::substitute(address, {{form_.axis, node.arg(0)}})]
                     : node;
        });

    writer.store(total, 0, identity);
    writer.when(te::substitute(te::conjunction({conditions.begin(), inner.begin()}), at), [&] {
      writer.loop(0, at.at(form_.axis), [&](const Expr& earlier) {
        at[reduced] = earlier;
        writer.store(total, 0, te::combine(form_.reducer, total[0], te::substitute(term, at)));
      });
    });
    writer.store(writer.output(), te::substitute(address, at), total[0]);
  }

  te::Kernel kernel_;
  te::Recurrence form_;
  std::vector<int> lines_;
  bool on_gpu_;
};

}  // namespace

std::unique_ptr<Space> recurrence_space(const te::Kernel& kernel, const te::Recurrence& form, bool on_gpu) {
  return std::make_unique<RecurrenceSpace>(kernel, form, on_gpu);
}

}  // namespace sureshot
