#include "schedule/cpu/contraction_right.h"

#include <algorithm>
#include <climits>

#include "support/cache_line.h"

namespace sureshot::cpu::contraction {

using te::Expr;

namespace {

/// In straight code: all the parts of a byte, so that shifts are constant.
constexpr int64_t kUnpackedSteps = 4;

/// The bytes that memory sends a core during one wait for it. Streams share them: to fetch further ahead is
/// slower. Cores with the widest vectors keep more lines on their way. Measured on Zen 3 and Zen 5.
int64_t stream_distance(const Target& target) { return target.vector_bytes >= 64 ? 6144 : 2048; }

}  // namespace

RightFactor::RightFactor(const Problem& problem, const Geometry& geometry, loop::Writer& writer,
                         loop::Range panels)
    : problem_(problem),
      width_(geometry.panel_width),
      streams_(geometry.width / width_),
      panels_(std::move(panels)),
      staged_{problem.kernel.program.extents} {
  for (const Expr& load : problem.packed) pack(load);
  if (geometry.right_copy_elements == 0) return;
  const loop::Array copy =
      copy_.emplace(writer.scratch(problem.factors.right.type(), geometry.right_copy_elements));
  layouts_[copy.id] = panels_over({}, problem.form.reduced);
  for (const auto& [axis, taps] : geometry.staged_taps) staged_.extents[axis] = taps;
}

void RightFactor::stage(loop::Writer& writer, const te::Substitution& task, const Taps& taps,
                        const Expr& is_stale) {
  taps_ = taps;
  if (!copy_) return;
  writer.when(is_stale, [&] {
    if (!problem_.right_packed() || problem_.factors.dot.depth == 1) return fill(writer, copy_.value(), task);
    writer.loop(panels_.begin, panels_.end, [&](const Expr& panel) { unpack(writer, task, panel, 0); });
  });
}

std::pair<Expr, Expr> RightFactor::panel_and_lane(const Expr& tile, const Expr& lane) const {
  if (streams_ == 1) return {tile, lane};
  const int64_t whole_tiles = problem_.extent(problem_.column) / (streams_ * width_);
  const Expr stream = floor_div(lane, width_);
  // The columns that are left over come after the last stream.
  return {tile == whole_tiles ? tile * streams_ + stream : stream * whole_tiles + tile, mod(lane, width_)};
}

Expr RightFactor::column(const Expr& panel, const Expr& lane) const {
  const auto [own_panel, own_lane] = panel_and_lane(panel, lane);
  return own_panel * width_ + own_lane;
}

Expr RightFactor::value(const te::Substitution& at, const Expr& panel, const Expr& lane) const {
  return copy_ ? (*copy_)[address(copy_->id, at, panel, lane)]
               : in_panel(problem_.factors.right, at, panel, lane);
}

Expr RightFactor::in_panel(const Expr& expr, te::Substitution at, const Expr& panel, const Expr& lane) const {
  at[problem_.column] = column(panel, lane);
  return te::rewrite(te::substitute(expr, at), [&](const Expr& node) {
    const bool is_packed = node.op() == te::Op::Load && packings_.contains(node.id());
    return is_packed ? node.with_args({address(node.id(), at, panel, lane)}) : node;
  });
}

Expr RightFactor::address(int buffer, const te::Substitution& at, const Expr& panel, const Expr& lane) const {
  const Panels& layout = layouts_.at(buffer);
  if (!packings_.contains(buffer))
    return layout.address(staged_, counted_from(taps_, at), panel - panels_.begin, lane);
  const auto [own_panel, own_lane] = panel_and_lane(panel, lane);
  return layout.address(problem_.kernel.program, at, own_panel, own_lane);
}

/// Prefetches in a burst slow a wide tile down, so each step makes its share of them. Where a byte holds
/// several weights, the steps are taken once for each of those, and each such pass has a share too.
void RightFactor::stream_weights(loop::Writer& writer, te::Substitution at, const Expr& panel, int64_t step,
                                 int64_t steps) const {
  const int innermost = problem_.form.reduced.back();
  at[innermost] = at.at(innermost) - step * problem_.group_of(innermost);
  int64_t slot = step;
  int64_t slots = steps;
  for (const int axis : problem_.form.reduced) {
    if (axis == innermost || !problem_.selects_bits(axis)) continue;
    slot += slots * at.at(axis).as_integer().value_or(0);
    slots *= problem_.extent(axis);
  }
  const int weights = problem_.packed.front().id();
  const int64_t lines =
      ceil_div(step_bytes(weights) * (problem_.selects_bits(innermost) ? 1 : steps), kCacheLine);
  for (int64_t line = ceil_div(slot * lines, slots); line < ceil_div((slot + 1) * lines, slots); ++line)
    prefetch(writer, weights, at, panel, stream_distance(problem_.target) / streams_ + line * kCacheLine);
}

/// They are a small part of the bytes, so a shorter distance is as long a time.
void RightFactor::stream_scales(loop::Writer& writer, const te::Substitution& at, const Expr& panel) const {
  for (const Expr& load : std::span(problem_.packed).subspan(1)) {
    const auto varies = [&](int axis) { return te::depends_on(load, axis); };
    if (std::ranges::any_of(problem_.product_axes(), varies)) continue;
    for (int64_t offset = 0; offset < step_bytes(load.id()); offset += kCacheLine)
      prefetch(writer, load.id(), at, panel, stream_distance(problem_.target) / 4 / streams_ + offset);
  }
}

int64_t RightFactor::step_bytes(int operand) const {
  return width_ * packings_.at(operand).group * size_of(problem_.kernel.inputs[operand].type);
}

/// In each stream.
void RightFactor::prefetch(loop::Writer& writer, int operand, const te::Substitution& at, const Expr& panel,
                           int64_t bytes_ahead) const {
  const loop::Array array = writer.input(operand);
  for (int64_t stream = 0; stream < streams_; ++stream)
    writer.prefetch(array, address(operand, at, panel, stream * width_) + bytes_ahead / size_of(array.type));
}

Panels RightFactor::panels_over(std::vector<int> outer, std::vector<int> depth) const {
  const int64_t group = depth.empty() ? 1 : problem_.group_of(depth.back());
  return {std::move(outer), problem_.column, std::move(depth), width_, group};
}

/// An operand keeps only the axes that it varies along.
void RightFactor::pack(const Expr& load) {
  std::vector<int> outer = problem_.form.batch;
  std::ranges::copy(problem_.outer_columns, std::back_inserter(outer));
  std::vector<int> depth = problem_.form.reduced;
  for (std::vector<int>* axes : {&outer, &depth})
    std::erase_if(*axes, [&](int axis) { return !te::depends_on(load, axis); });
  layouts_[load.id()] = panels_over(outer, depth);
  packings_[load.id()] = layouts_[load.id()].packing(problem_.kernel.program, load);
}

void RightFactor::fill(loop::Writer& writer, const loop::Array& copy, const te::Substitution& task) const {
  const std::vector<int>& reduced = problem_.form.reduced;
  const int64_t group = problem_.factors.dot.depth;
  const loop::Array words = group == 1 ? copy : writer.alias(copy, DType::U32);
  const Expr word = one_step();
  std::vector<loop::Range> steps;
  for (const int axis : reduced) {
    const int64_t step = problem_.group_of(axis);
    steps.push_back(
        {floor_div(taps_.at(axis).begin, step), floor_div(taps_.at(axis).end + (step - 1), step)});
  }

  loop::split(writer, problem_.dim(problem_.column), width_, panels_, loop::Rest::Masked,
              [&](const loop::Piece& panel) {
                loop::nest(writer, steps, [&](const te::Indices& step) {
                  te::Substitution at = task;
                  at.merge(te::pair_up(reduced, step));
                  at[reduced.back()] = step.back() * group;
                  loop::vectorize(writer, panel, problem_.lanes, [&](const Expr& lane) {
                    writer.store(words, floor_div(address(copy.id, at, panel.number, lane), group),
                                 in_panel(word, at, panel.number, lane));
                  });
                });
              });
}

/// Fills a panel of the copy from the reduced axis `level` on. Packed groups lie as the copy's do, so a
/// vector takes the groups of several columns.
void RightFactor::unpack(loop::Writer& writer, te::Substitution at, const Expr& panel, size_t level) const {
  const std::vector<int>& reduced = problem_.form.reduced;
  if (level < reduced.size()) {
    const int axis = reduced[level];
    const auto descend = [&](const Expr& step) {
      at[axis] = step * problem_.group_of(axis);
      unpack(writer, at, panel, level + 1);
    };
    if (level < problem_.form.block_axes) return writer.loop(0, problem_.steps_along(axis), descend);
    return loop::split(writer, problem_.steps_along(axis), kUnpackedSteps, loop::Rest::Singly,
                       [&](const loop::Piece& steps) {
                         for (int64_t step = 0; step < steps.size; ++step) descend(steps.start + step);
                       });
  }
  const loop::Array& copy = copy_.value();
  const int64_t group = problem_.factors.dot.depth;
  const Expr first = at.at(reduced.back());
  loop::vectorize(writer, width_ * group, problem_.lanes * group, [&](const Expr& element) {
    at[reduced.back()] = first + mod(element, group);
    const Expr lane = floor_div(element, group);
    writer.store(copy, address(copy.id, at, panel, lane), in_panel(problem_.factors.right, at, panel, lane));
  });
}

/// The factor for one step: one value, or the group that begins with it, in the bits of a word.
Expr RightFactor::one_step() const {
  const Factors& factors = problem_.factors;
  const Expr zero = te::constant(factors.right.type(), 0);
  Expr first = guard(problem_.form.right_inside(), factors.right, zero);
  if (factors.dot.depth == 1) return first;

  const int axis = problem_.form.reduced.back();
  const int bits = CHAR_BIT * static_cast<int>(size_of(zero.type()));
  Expr word;
  for (int step = 0; step < factors.dot.depth; ++step) {
    const Expr position = te::var(axis) + step;
    const Expr element =
        guard(position < problem_.dim(axis), te::substitute(first, {{axis, position}}), zero);
    const Expr part =
        te::cast(DType::U32, te::reinterpret(bits == CHAR_BIT ? DType::U8 : DType::U16, element));
    word = step == 0 ? part : word | part << bits * step;
  }
  return word;
}

}  // namespace sureshot::cpu::contraction
