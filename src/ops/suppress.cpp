#include "ops/suppress.h"

#include <array>
#include <cmath>

#include "ops/compact.h"
#include "ops/require.h"
#include "ops/sort.h"
#include "ops/view.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// The least value along each of two axes, then the greatest, then the area.
using Box = std::array<Expr, 5>;

// What a class has kept is a row for each part of a `Box`, and then these.
constexpr int kNumberRow = 5;
constexpr int kCountRow = 6;

constexpr int64_t kBatch = 16;  // of kept boxes that a candidate meets at once

Expr real(double value) { return te::constant(DType::F32, value); }

/// The boxes of each class that score enough, by falling score.
struct Candidates {
  Dim most;
  std::function<Expr(const te::Indices& line)> count;
  Builder::Element box;
};

Candidates rank_candidates(const Tensor& scores, const std::optional<Tensor>& least_score) {
  Builder& builder = scores.builder();
  if (!least_score) {
    const Dim all = scores.dim(2);
    return {all, [all](const te::Indices&) { return Expr(all); },
            sort(scores, 2, Order::Descending, all).positions};
  }
  const Found found = find_true(builder.compute(
      scores.shape(), [&](const te::Indices& at) { return scores(at) > reshape(*least_score, {})({}); }));
  const auto count = [found](const te::Indices& at) { return found.counts({at[0], at[1], 0}); };
  const Tensor listed = builder.compute(found.positions.shape(), [&](const te::Indices& at) {
    return select(at[2] < count(at), scores({at[0], at[1], found.positions(at)}), real(-INFINITY));
  });
  const Tensor order = sort(listed, 2, Order::Descending, listed.dim(2)).positions;
  return {listed.dim(2), count,
          [found, order](const te::Indices& at) { return found.positions({at[0], at[1], order(at)}); }};
}

Box read_box(te::Procedure& p, const Tensor& boxes, const Expr& image, const Expr& number, bool by_centres) {
  Box box;
  for (const int axis : {0, 1}) {
    const Expr a = boxes({image, number, axis});
    const Expr b = boxes({image, number, axis + 2});
    box.at(axis) = p.local(by_centres ? a - b / real(2) : min(a, b));
    box.at(axis + 2) = p.local(by_centres ? a + b / real(2) : max(a, b));
  }
  box[4] = p.local((box[2] - box[0]) * (box[3] - box[1]));
  return box;
}

/// A box of zeros overlaps none.
Expr overlaps(const Box& a, const Box& b, const Expr& most) {
  const auto shared = [&](int axis) {
    return min(a.at(axis + 2), b.at(axis + 2)) - max(a.at(axis), b.at(axis));
  };
  const Expr intersection = shared(0) * shared(1);
  return shared(0) > real(0) && shared(1) > real(0) && intersection / (a[4] + b[4] - intersection) > most;
}

/// [N, C, row, slot]: takes the candidates in turn, until `room` of them or the most that is asked are kept.
Tensor keep_greedily(const Tensor& boxes, const Shape& classes, const Candidates& candidates, const Dim& room,
                     const Suppression& how) {
  const Expr most = min(reshape(how.most_per_class, {})({}), room);
  const Expr most_overlap = reshape(how.most_overlap, {})({});
  const Dim batches = ceil_div(greater(room, 1), kBatch);
  const auto write = [&](te::Procedure& p, const te::Indices& line) {
    const auto cell = [&](int row, const Expr& slot) { return p.result({line[0], line[1], row, slot}); };
    const auto each_part = [&](const Expr& slot, const Box& box) {
      for (int row = 0; row < std::ssize(box); ++row)
        p.set(cell(row, slot), te::reinterpret(DType::I32, box.at(row)));
    };
    const te::Procedure::Array hits = p.locals(DType::I32, kBatch);
    const Expr kept = p.local(0);
    const Expr next = p.local(0);
    p.repeat_while(kept < most && next < candidates.count(line), candidates.most, [&](const Expr&) {
      const Expr number = p.local(te::checked(candidates.box({line[0], line[1], next}), INT32_MAX));
      const Box box = read_box(p, boxes, line[0], number, how.by_centres);
      p.set(next, next + 1);

      p.spread(kBatch, [&](const Expr& i) { p.set(hits(i), te::constant(DType::I32, 0)); });
      p.repeat(floor_div(kept + (kBatch - 1), kBatch), batches, [&](const Expr& batch) {
        p.spread(kBatch, [&](const Expr& i) {
          Box other;
          for (int row = 0; row < std::ssize(other); ++row)
            other.at(row) = te::reinterpret(DType::F32, cell(row, batch * kBatch + i));
          p.set(hits(i), hits(i) | te::cast(DType::I32, overlaps(box, other, most_overlap)));
        });
      });
      Expr any = hits(0);
      for (int i = 1; i < kBatch; ++i) any = any | hits(i);

      p.when(equal(any, te::constant(DType::I32, 0)), [&] {
        p.when(equal(mod(kept, kBatch), 0), [&] {
          p.spread(kBatch, [&](const Expr& i) {
            each_part(kept + i, {real(0), real(0), real(0), real(0), real(0)});
          });
        });
        each_part(kept, box);
        p.set(cell(kNumberRow, kept), te::cast(DType::I32, number));
        p.set(kept, kept + 1);
      });
    });
    p.set(cell(kCountRow, 0), te::cast(DType::I32, kept));
  };
  return boxes.builder().procedure(DType::I32, {classes[0], classes[1], kCountRow + 1, batches * kBatch},
                                   classes, write);
}

}  // namespace

Tensor suppress_overlaps(const Tensor& boxes, const Tensor& scores, const Suppression& how) {
  require_rank(scores, 3);
  require_shape(boxes, {scores.dim(0), scores.dim(2), 4});
  for (const Tensor& x : {boxes, scores, how.most_overlap, how.least_score.value_or(scores)})
    require_type(x, DType::F32);
  require_type(how.most_per_class, DType::I64);
  Builder& builder = boxes.builder();

  const Candidates candidates = rank_candidates(scores, how.least_score);
  const Dim limit = builder.known_sizes(how.most_per_class).value_or(Shape{candidates.most}).front();
  const Shape shape{scores.dim(0), scores.dim(1), lesser(greater(limit, 0), candidates.most)};
  const Tensor kept = keep_greedily(boxes, {shape[0], shape[1]}, candidates, shape[2], how);

  const Tensor is_kept = builder.compute(shape, [&](const te::Indices& at) {
    return at[2] < te::cast(DType::I64, kept({at[0], at[1], kCountRow, 0}));
  });
  const Tensor taken = find_true(reshape(is_kept, {element_count(shape)})).positions;
  return builder.compute({taken.dim(0), 3}, [&](const te::Indices& at) {
    const te::Indices place = te::unflatten(taken({at[0]}), shape);
    const Expr number = te::cast(DType::I64, kept({place[0], place[1], kNumberRow, place[2]}));
    return formula_at(std::array{place[0], place[1], number}, at[1]);
  });
}

}  // namespace sureshot::ops
