#include "ops/scatter.h"

#include <algorithm>

#include "graph/operands.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/doubling.h"
#include "ops/gather.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/sort.h"
#include "ops/view.h"
#include "support/error.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using te::Reducer;

/// Rows of `totals`, and for each row of the result the one that it takes, or -1.
struct Lookup {
  Tensor totals;
  Tensor row;
};

Lookup by_table(const std::vector<te::Scalar>& places, const Tensor& updates, const Dim& rows) {
  std::vector<int64_t> row(rows.value(), -1);
  for (int64_t i = 0; i < places.size(); ++i) row[places[i].integer] = i;
  return {updates, integers(updates.builder(), std::move(row))};
}

Lookup by_sorting(const Tensor& places, const Tensor& updates, const Dim& rows, Reducer reducer) {
  Builder& builder = places.builder();
  const Dim count = places.dim(0);
  const Sorted sorted = sort(places, 0, Order::Ascending, count);
  Tensor totals = builder.compute(
      updates.shape(), [&](const te::Indices& at) { return updates({sorted.positions({at[0]}), at[1]}); });

  // Each step doubles how far back a row has taken in those with the same place.
  const auto step = [&](const Tensor& before, const Dim& level) {
    return builder.compute(before.shape(), [&](const te::Indices& at) {
      const Expr reach = two_to_the(level);
      const Expr earlier = max(at[0] - reach, 0);
      const Expr joins = at[0] >= reach && equal(sorted.values({earlier}), sorted.values({at[0]}));
      return select(joins, te::combine(reducer, before({earlier, at[1]}), before(at)), before(at));
    });
  };
  if (reducer != Reducer::None) totals = by_doubling(totals, count, step);

  const Builder::Element last =
      bisect_axis(builder, {rows}, count,
                  [&](const te::Indices& at, const Expr& i) { return sorted.values({i}) <= at[0]; });
  return {totals, builder.compute({rows}, [&](const te::Indices& at) {
            return guard(Expr(count) > 0, select(equal(sorted.values({last(at)}), at[0]), last(at), -1), -1);
          })};
}

/// How many of the first axes tell an update's place. Past those the indices only repeat, as when they were
/// broadcast, and cover `x`: so whole rows move together.
int count_deciding_axes(const Tensor& x, const Tensor& indices, int axis) {
  const Node* node = x.builder().graph()[indices.id()].node();
  int depth = x.rank();
  while (node != nullptr && depth - 1 > axis && indices.dim(depth - 1) == x.dim(depth - 1) &&
         !te::depends_on(node->program.stages.back().body, depth - 1))
    --depth;
  return depth;
}

/// Where updates go. `x` is taken as rows, which its first `depth` axes number, and so are the updates.
struct Places {
  int depth = 0;
  Shape listed;                                           // the axes that number the updates' rows
  std::function<te::Indices(const te::Indices& at)> row;  // of `x`, for one of those
  int batch = 0;                                          // how many of the first axes are the same in both
  bool last_is_free = false;                              // updates along their last axis never meet
};

/// Loops over the axes of a shape that `at` lacks.
void each_point(te::Procedure& p, const Shape& shape, const te::Indices& at, bool spreads,
                const std::function<void(const te::Indices&)>& body) {
  if (at.size() == shape.size()) return body(at);
  const auto turn = [&](const Expr& i) { each_point(p, shape, appended(at, i), spreads, body); };
  spreads&& at.size() + 1 == shape.size() ? p.spread(shape.back(), turn) : p.repeat(shape[at.size()], turn);
}

Tensor scatter_in_order(const Tensor& x, const Places& places, const Tensor& updates, Reducer reducer) {
  constexpr int64_t kMostInFloat32 = 512;  // terms of one sum; more would drift
  const Shape shape = x.shape();
  const bool may_drift =
      reducer == Reducer::Sum && x.type() == DType::F32 &&
      element_count(std::span(places.listed).subspan(places.batch)).most() > kMostInFloat32;
  const DType type = may_drift ? DType::F64 : x.type();
  const auto write = [&](te::Procedure& p, const te::Indices& line) {
    const auto update = [&](const te::Indices& at) {
      const auto rest = at.begin() + std::ssize(places.listed);
      te::Indices to = places.row({at.begin(), rest});
      to.insert(to.end(), rest, at.end());
      p.set(p.result(to), te::combine(reducer, p.result(to), te::cast(type, updates(at))));
    };
    std::vector<Expr> is_listed;
    for (int axis = 0; axis < places.batch; ++axis) is_listed.push_back(line[axis] < places.listed[axis]);
    each_point(p, shape, line, true,
               [&](const te::Indices& at) { p.set(p.result(at), te::cast(type, x(at))); });
    p.when(te::conjunction(is_listed),
           [&] { each_point(p, updates.shape(), line, places.last_is_free, update); });
  };
  return cast(x.builder().procedure(type, shape, {shape.begin(), shape.begin() + places.batch}, write),
              x.type());
}

Tensor scatter_rows(const Tensor& x, const Places& where, const Tensor& updates, Reducer reducer) {
  require_same_type(x, updates);
  if (reducer != Reducer::None) require_number(x);
  if (element_count(updates.shape()) == 0) return x;

  const Shape shape = x.shape();
  const int depth = where.depth;
  const Dim rows = element_count(std::span(shape).first(depth));
  require_something_to_read(x.builder(), rows, updates.shape(),
                            fmt::format("an index is out of range: {} is empty", to_string(shape)));
  const Dim width = element_count(std::span(shape).subspan(depth));
  const Tensor places = x.builder().compute(where.listed, [&](const te::Indices& at) {
    return te::flat_index(where.row(at), std::span(shape).first(depth));
  });
  const auto known =
      reducer == Reducer::None && rows.is_constant() ? x.builder().known_elements(places) : std::nullopt;
  if (!known && x.builder().threads() == Threads::Few) return scatter_in_order(x, where, updates, reducer);

  const Dim count = element_count(places.shape());
  const Tensor listed = reshape(updates, {count, width});
  const Lookup lookup =
      known ? by_table(*known, listed, rows) : by_sorting(reshape(places, {count}), listed, rows, reducer);

  return x.builder().compute(shape, [&](const te::Indices& at) {
    const Expr row = lookup.row({te::flat_index(std::span(at).first(depth), std::span(shape).first(depth))});
    const Expr column = te::flat_index(std::span(at).subspan(depth), std::span(shape).subspan(depth));
    const Expr update = te::combine(reducer, x(at), lookup.totals({clamp(row, 0, count - 1), column}));
    return guard(Expr(count) > 0, select(row < 0, x(at), update), x(at));
  });
}

/// An element as a formula of its indices, as far as maps lead to one.
Expr traced(Builder& builder, Expr element, const te::Ranges& ranges) {
  constexpr int kMostDepth = 16;
  constexpr int kMostNodes = 64;
  const auto expand = [&](const Expr& load) {
    if (load.op() != te::Op::Load) return load;
    const Tensor source(builder, load.id());
    if (element_count(source.shape()) == 1 && builder.is_known(source)) return builder.element(source, 0);
    const Node* node = builder.graph()[load.id()].node();
    if (node == nullptr || node->program.stages.back().reducer != Reducer::None) return load;
    const te::Stage stage = program_over_values(*node).stages.back();
    return te::substitute(stage.body, te::pair_up(stage.axes, load.args()));
  };
  for (int depth = 0; depth < kMostDepth && te::count_nodes(element) <= kMostNodes; ++depth)
    element = te::simplify(te::rewrite(element, expand), ranges);
  return element;
}

/// Whether each update goes to its own position, as exporters write `x[:, :n] = updates`.
bool fills_corner(const Tensor& x, const Tensor& indices, int depth) {
  if (indices.rank() != depth + 1 || indices.type() != DType::I64 || x.builder().is_known(indices))
    return false;
  const te::Indices at = te::as_indices(axes_between(0, depth));
  const te::Ranges ranges = te::ranges_of(indices.shape());
  return std::ranges::all_of(axes_between(0, depth), [&](int axis) {
    return never_exceeds(indices.dim(axis), x.dim(axis)) &&
           traced(x.builder(), indices(appended(at, axis)), ranges) == te::simplify(at[axis], ranges);
  });
}

}  // namespace

Tensor scatter_elements(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis,
                        Reducer reducer) {
  require_element_indices(indices, x, axis);
  require_shape(updates, indices.shape());
  const int depth = count_deciding_axes(x, indices, axis);
  const Shape shape = x.shape();
  Shape listed = indices.shape();
  listed.resize(depth);
  const auto row = [&](const te::Indices& at) {
    te::Indices first = at;
    first.resize(x.rank(), 0);
    const Expr index = guard(Expr(element_count(std::span(shape).subspan(depth))) > 0, indices(first),
                             te::constant(indices.type(), 0));
    return with_axis(at, axis, position_of(index, x.dim(axis)));
  };
  return scatter_rows(x, {depth, listed, row, axis, axis + 1 < x.rank()}, updates, reducer);
}

Tensor scatter_slices(const Tensor& x, const Tensor& indices, const Tensor& updates, Reducer reducer) {
  require_shape(updates, gather_slices(x, indices, 0).shape());
  const int depth = depth_of_tuples(indices, x, 0);
  Shape listed = indices.shape();
  listed.pop_back();
  if (reducer == Reducer::None && element_count(updates.shape()) != 0 && fills_corner(x, indices, depth)) {
    require_same_type(x, updates);
    return x.builder().compute(x.shape(), [&](const te::Indices& at) {
      std::vector<Expr> inside;
      for (int axis = 0; axis < depth; ++axis) inside.push_back(at[axis] < listed[axis]);
      return guard(te::conjunction(inside), updates(at), x(at));
    });
  }
  const auto row = [&](const te::Indices& at) {
    te::Indices place;
    for (int i = 0; i < depth; ++i) place.push_back(position_of(indices(appended(at, i)), x.dim(i)));
    return place;
  };
  return scatter_rows(x, {depth, listed, row, 0, depth < x.rank()}, updates, reducer);
}

Tensor scatter_mean(const Tensor& x, const Tensor& updates, const Scatter& scatter) {
  require_same_type(x, updates);
  require_number(x);
  const DType wide = is_float(x.type()) || x.type() == DType::U64 ? x.type() : DType::I64;
  const auto sum_of = [&](const Unary& term) {
    return scatter(map(cast(x, wide), term), map(cast(updates, wide), term), Reducer::Sum);
  };
  const Tensor count = sum_of([](const Expr& v) { return like(v, 1); });
  if (is_float(wide)) return divide(scatter(x, updates, Reducer::Sum), count);

  // A sum may not fit in 64 bits, so this is a long division of two digits.
  const Expr base = te::constant(wide, 0x1p32);
  const Tensor high = sum_of([&](const Expr& v) { return floor_div(v, base); });
  const Tensor low = sum_of([&](const Expr& v) { return mod(v, base); });
  return x.builder().compute(x.shape(), [&](const te::Indices& at) {
    const Expr rest = mod(high(at), count(at)) * base + low(at);
    return te::cast(x.type(), floor_div(high(at), count(at)) * base + floor_div(rest, count(at)));
  });
}

}  // namespace sureshot::ops
