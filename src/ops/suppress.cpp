#include "ops/suppress.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/arithmetic.h"
#include "ops/compact.h"
#include "ops/require.h"
#include "ops/scan.h"
#include "ops/sort.h"
#include "ops/view.h"

namespace sureshot::ops {
namespace {

using te::Expr;

Expr real(double value) { return te::constant(DType::F32, value); }

/// The boxes that score enough, by falling score.
Found rank_candidates(const Tensor& scores, const std::optional<Tensor>& least_score) {
  Builder& builder = scores.builder();
  const Found found = find_true(builder.compute(scores.shape(), [&](const te::Indices& at) {
    return least_score ? scores(at) > reshape(*least_score, {})({}) : te::boolean(true);
  }));
  const Shape shape = found.positions.shape();
  const Tensor listed = builder.compute(shape, [&](const te::Indices& at) {
    return select(at[2] < found.counts({at[0], at[1], 0}), scores({at[0], at[1], found.positions(at)}),
                  real(-INFINITY));
  });
  const Tensor order = sort(listed, 2, Order::Descending, shape[2]).positions;
  return {builder.compute(shape,
                          [&](const te::Indices& at) { return found.positions({at[0], at[1], order(at)}); }),
          found.counts};
}

/// [N, C, candidate, 4]: the least value along each of two axes, then the greatest.
Tensor corners_of(const Tensor& boxes, const Tensor& candidates, bool by_centres) {
  Shape shape = candidates.shape();
  shape.emplace_back(4);
  return boxes.builder().compute(shape, [&](const te::Indices& at) {
    const Expr box = candidates({at[0], at[1], at[2]});
    const Expr a = boxes({at[0], box, mod(at[3], 2)});
    const Expr b = boxes({at[0], box, mod(at[3], 2) + 2});
    return by_centres ? select(at[3] < 2, a - b / real(2), a + b / real(2))
                      : select(at[3] < 2, min(a, b), max(a, b));
  });
}

Expr overlaps(const Tensor& corners, const te::Indices& at, const Expr& other, const Expr& most) {
  const auto corner = [&](const Expr& box, int i) { return corners({at[0], at[1], box, i}); };
  const auto area = [&](const Expr& box) {
    return (corner(box, 2) - corner(box, 0)) * (corner(box, 3) - corner(box, 1));
  };
  const auto shared = [&](int axis) {
    return min(corner(at[2], axis + 2), corner(other, axis + 2)) -
           max(corner(at[2], axis), corner(other, axis));
  };
  const Expr intersection = shared(0) * shared(1);
  // Subtracting keeps the products from being fused, so that an overlap of just the limit rounds as
  // elsewhere.
  const Expr joined = area(at[2]) - -area(other) - intersection;
  return shared(0) > real(0) && shared(1) > real(0) && intersection / joined > most;
}

}  // namespace

Tensor suppress_overlaps(const Tensor& boxes, const Tensor& scores, const Suppression& how) {
  require_rank(scores, 3);
  require_shape(boxes, {scores.dim(0), scores.dim(2), 4});
  for (const Tensor& x : {boxes, scores, how.most_overlap, how.least_score.value_or(scores)})
    require_type(x, DType::F32);
  require_type(how.most_per_class, DType::I64);
  Builder& builder = boxes.builder();
  const Expr most = reshape(how.most_per_class, {})({});
  const Expr most_overlap = reshape(how.most_overlap, {})({});

  const Found ranked = rank_candidates(scores, how.least_score);
  const Shape shape = ranked.positions.shape();
  const auto exists = [&](const te::Indices& at) { return at[2] < ranked.counts({at[0], at[1], 0}); };
  const Tensor corners = corners_of(boxes, ranked.positions, how.by_centres);
  const Expr none = te::constant(DType::U8, 0);
  const Tensor is_hidden =
      builder.reduce(shape, te::Reducer::Max, {shape[2]}, [&](const auto& at, const auto& r) {
        const Expr hides = te::cast(DType::U8, overlaps(corners, at, r[0], most_overlap));
        return guard(r[0] < at[2] && exists(at),
                     guard(equal(te::earlier(DType::U8, r[0], at[2]), none), hides, none), none);
      });

  const Tensor is_kept =
      builder.compute(shape, [&](const te::Indices& at) { return exists(at) && equal(is_hidden(at), none); });
  const Tensor before =
      scan(cast(is_kept, DType::I32), te::Reducer::Sum, 2, /*exclusive=*/true, /*backwards=*/false);
  const Tensor is_taken = builder.compute(
      shape, [&](const te::Indices& at) { return is_kept(at) && te::cast(DType::I64, before(at)) < most; });
  const Dim limit = builder.known_sizes(how.most_per_class).value_or(Shape{shape[2]}).front();
  const Dim most_rows = shape[0] * shape[1] * lesser(greater(limit, 0), shape[2]);
  const Tensor taken = find_true(reshape(is_taken, {element_count(shape)}), most_rows).positions;
  return builder.compute({taken.dim(0), 3}, [&](const te::Indices& at) {
    const te::Indices place = te::unflatten(taken({at[0]}), shape);
    return formula_at(std::array{place[0], place[1], ranked.positions(place)}, at[1]);
  });
}

}  // namespace sureshot::ops
