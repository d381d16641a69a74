#include "ops/view_by_values.h"

#include <algorithm>

#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/view.h"
#include "te/simplify.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// Whether a formula has a symbol that the run sets, and that a tensor's shape lacks. It is then a number
/// from the data, which some other node happens to have taken as a size.
bool is_foreign(const Dim& size, const Tensor& x) {
  const std::set<int> own = symbols_in(element_count(x.shape()));
  return std::ranges::any_of(symbols_in(size), [&](int symbol) {
    return x.builder().graph().symbols[symbol].from_data && !own.contains(symbol);
  });
}

/// Gives a reshape's size for an axis the meaning of 0, and returns it as a formula if it is one. A formula
/// of shapes stands for itself, which keeps sizes provably equal; so it may be 0 only if the old size is.
std::optional<Dim> keep_if_zero(const Tensor& x, int axis, Expr& size) {
  std::optional<Dim> formula = x.builder().formula_for(size);
  const Dim old = x.dim(axis);
  if (formula && (formula->most() < 0 || never_exceeds(1, *formula) || *formula == old)) return formula;
  if (formula && *formula != 0 && !is_foreign(*formula, x)) {
    x.builder().require_at_most(lesser(old, 1), *formula,
                                fmt::format("the size {} is 0, which would stand for axis {} of {}",
                                            to_string(*formula), axis, to_string(x.shape())));
    return formula;
  }
  size = select(equal(size, 0), old, size);
  return formula == Dim(0) ? std::optional(old) : std::nullopt;
}

/// What a reshape's -1 stands for; or -1 again, which fails the run, if there are several.
Expr size_left(const Tensor& x, const std::vector<Expr>& sizes) {
  Expr others = 1;
  Expr open = 0;
  for (const Expr& size : sizes) {
    others = others * select(equal(size, -1), 1, size);
    open = open + te::cast(DType::I64, equal(size, -1));
  }
  return select(equal(open, 1), floor_div(Expr(element_count(x.shape())), others), -1);
}

/// Along one axis, to a size from the data. Either of the two sizes may turn out to be 1.
Tensor expand_axis(const Tensor& x, int axis, const Expr& size) {
  Builder& builder = x.builder();
  const Dim extent = x.dim(axis);
  require_that(builder, equal(size, 1) || equal(size, extent) || equal(Expr(extent), 1),
               fmt::format("axis {} of {} does not broadcast to the size that it is given", axis,
                           to_string(x.shape())));
  if (extent == 0 || never_exceeds(2, extent)) return x;
  const Dim wide = builder.size_from(select(equal(size, 1), extent, size));
  return builder.compute(with_axis(x.shape(), axis, wide), [&](const te::Indices& at) {
    return x(with_axis(at, axis, min(at[axis], extent - 1)));
  });
}

/// Whether one size is another plus some that vary, as the keys are the queries plus the past. The two are
/// equal only while those are empty, so a model that expands one to the other counts on a 1 that broadcasts.
bool outgrows(const Dim& size, const Dim& extent) {
  const Dim gap = size - extent;
  const auto adds_symbol = [](const Dim::Term& term) {
    return term.coefficient > 0 && term.factors.size() == 1 &&
           term.factors[0]->kind == Dim::Atom::Kind::Symbol;
  };
  return !extent.is_constant() && !gap.is_constant() && gap.constant() == 0 &&
         std::ranges::all_of(gap.terms(), adds_symbol);
}

Tensor stretch_axis(const Tensor& x, int axis, const Dim& size) {
  const Dim extent = x.dim(axis);
  x.builder().require_at_most(
      lesser(size - extent, greater(extent - 1, 1 - extent)), 0,
      fmt::format("axis {} of {} does not broadcast to {}", axis, to_string(x.shape()), to_string(size)));
  return x.builder().compute(with_axis(x.shape(), axis, size), [&](const te::Indices& at) {
    return x(with_axis(at, axis, select(equal(Expr(extent), 1), 0, at[axis])));
  });
}

Tensor take_every(const Tensor& x, int axis, const Expr& first, const Dim& count, const Expr& step) {
  return x.builder().compute(with_axis(x.shape(), axis, count), [&](const te::Indices& at) {
    return x(with_axis(at, axis, at[axis] * step + first));
  });
}

/// `x[p:p + 1]` has one element at most, so it may broadcast or be squeezed.
Dim most_taken(const Bounds& bounds, const Dim& extent) {
  const int64_t length = te::simplify(bounds.end - bounds.start, {}).as_integer().value_or(-1);
  const bool is_short = bounds.start.varies() && length >= 0 && length < extent.most();
  return is_short && bounds.step.as_integer().value_or(0) > 0 ? length : extent;
}

/// Only the count needs a symbol. The kernel that copies works out where to start.
Tensor slice_by_data(const Tensor& x, const Bounds& bounds) {
  Builder& builder = x.builder();
  const Dim extent = x.dim(bounds.axis);
  const Expr step = within_reach(bounds.step);
  require_that(builder, !equal(step, 0), "a step cannot be zero");
  const Expr back = te::cast(DType::I64, step < 0);
  const auto position = [&](const Expr& given, const Expr& least) {
    const Expr bound = within_reach(given);
    return clamp(select(bound < 0, bound + extent, bound), least, Expr(extent) - back);
  };
  const Expr first = position(bounds.start, 0);
  const Expr last = position(bounds.end, -back);
  const Expr length = select(step < 0, first - last, last - first);
  const Dim count =
      builder.size_from(max(floor_div(length + abs(step) - 1, abs(step)), 0), most_taken(bounds, extent));
  return take_every(x, bounds.axis, first, count, step);
}

}  // namespace

Tensor reshape_to(const Tensor& x, const std::vector<Expr>& sizes, Zero zero) {
  require_allowed_rank(sizes.size());
  Builder& builder = x.builder();
  std::vector<Expr> wanted = sizes;
  Shape shape;
  Axes from_data;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const std::optional<Dim> formula = zero == Zero::OldSize && axis < x.rank()
                                           ? keep_if_zero(x, axis, wanted[axis])
                                           : builder.formula_for(sizes[axis]);
    if (!formula) from_data.push_back(axis);
    shape.push_back(formula.value_or(-1));
  }

  // If the others leave a size from the data no choice, a run has only to check it.
  const bool is_forced = from_data.size() == 1 && std::ranges::count(shape, Dim(-1)) == 1 &&
                         never_exceeds(1, element_count(with_axis(shape, from_data.front(), 1)));
  if (is_forced) {
    const Tensor y = reshape_inferring(x, shape);
    const Expr& size = wanted[from_data.front()];
    require_that(builder, equal(size, -1) || equal(size, y.dim(from_data.front())),
                 fmt::format("cannot reshape {} to the sizes that it is given", to_string(x.shape())));
    return y;
  }
  for (const int axis : from_data)
    shape[axis] = builder.size_from(select(equal(wanted[axis], -1), size_left(x, wanted), wanted[axis]));
  return reshape_inferring(x, shape);
}

Tensor expand_to(const Tensor& x, const std::vector<Expr>& sizes) {
  require_allowed_rank(sizes.size());
  Builder& builder = x.builder();
  Tensor y = x;
  Shape shape;
  for (int axis = x.rank() - static_cast<int>(sizes.size()); const Expr& size : sizes) {
    const std::optional<Dim> formula = builder.formula_for(size);
    if (axis >= 0 && x.dim(axis) != 1 &&
        (!formula || (x.dim(axis).is_constant() && is_foreign(*formula, x)))) {
      y = expand_axis(y, axis, size);
      shape.push_back(y.dim(axis));
    } else {
      shape.push_back(builder.size_from(size));
      if (axis >= 0 && outgrows(shape.back(), x.dim(axis))) y = stretch_axis(y, axis, shape.back());
    }
    ++axis;
  }
  return broadcast_to(y, broadcast_shapes(builder, y.shape(), shape));
}

Tensor slice_between(const Tensor& x, const std::vector<Bounds>& bounds) {
  Builder& builder = x.builder();
  Tensor y = x;
  std::vector<Slice> slices;
  for (const Bounds& each : bounds) {
    const std::optional<Dim> start = builder.formula_for(each.start);
    const std::optional<Dim> end = builder.formula_for(each.end);
    const std::optional<Dim> step = builder.formula_for(each.step);
    if (start && end && step && step->is_constant()) {
      slices.push_back(clamped_slice(each.axis, x.dim(each.axis), *start, *end, step->value()));
    } else {
      y = slice_by_data(y, each);
    }
  }
  return slice(y, slices);
}

Tensor slice_from(const Tensor& x, int axis, const Expr& start, const Expr& count,
                  const std::string& reason) {
  Builder& builder = x.builder();
  const Expr first = within_reach(start);
  require_that(builder, first >= 0 && count >= 0 && first + within_reach(count) <= x.dim(axis), reason);
  const Dim size = builder.size_from(count, x.dim(axis));
  const std::optional<Dim> formula = builder.formula_for(first);
  return formula ? slice(x, {{axis, *formula, size}}) : take_every(x, axis, first, size, 1);
}

}  // namespace sureshot::ops
