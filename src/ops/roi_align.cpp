#include "ops/roi_align.h"

#include "ops/interpolate.h"
#include "ops/map.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/require_values.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// The samples along one side of each box. Both their weights and their mean factor into the two sides, so a
/// bin is one sum over the taps, [B, bins, taps], of each.
class Side {
 public:
  Side(const Tensor& x, const Tensor& boxes, int axis, const Alignment& how)
      : boxes_(boxes),
        axis_(axis),
        extent_(x.dim(2 + axis)),
        bins_(axis == 0 ? how.height : how.width),
        how_(how) {}

  Taps taps() const { return how_.samples ? taps_of_samples(*how_.samples) : taps_of_pixels(); }

 private:
  Expr real(double value) const { return te::constant(boxes_.type(), value); }
  Expr as_real(const Expr& x) const { return te::cast(boxes_.type(), x); }

  Expr end(const Expr& box, int side) const {
    return boxes_({box, 2 * side + 1 - axis_}) * real(how_.scale) - real(how_.is_centred ? 0.5 : 0);
  }

  Expr bin_length(const Expr& box) const {
    const Expr length = end(box, 1) - end(box, 0);
    return (how_.is_centred ? length : max(length, real(1))) / as_real(bins_);
  }

  Expr count(const Expr& box) const {
    return how_.samples ? Expr(*how_.samples) : max(te::cast(DType::I64, ceil(bin_length(box))), 0);
  }

  Expr coordinate(const te::Indices& at, const Expr& sample) const {
    const Expr length = bin_length(at[0]);
    // Subtracting keeps the product from being fused, so that a sample at the rim falls on the usual side.
    return end(at[0], 0) - -(as_real(at[1]) * length) +
           (as_real(sample) + real(0.5)) * length / as_real(count(at[0]));
  }

  Expr pixel_below(const Expr& coordinate) const {
    return clamp(te::cast(DType::I64, floor(coordinate)), 0, extent_ - 1);
  }

  /// One sample's part in a pixel's weight. A sample more than a pixel outside the image counts as 0.
  Expr weight(const te::Indices& at, const Expr& sample, const Expr& pixel) const {
    const Expr place = coordinate(at, sample);
    const Expr distance = abs(clamp(place, real(0), as_real(extent_ - 1)) - as_real(pixel));
    return select(place >= real(-1) && place <= as_real(extent_),
                  max(real(1) - distance, real(0)) / as_real(count(at[0])), real(0));
  }

  /// The two pixels round each sample.
  Taps taps_of_samples(int64_t samples) const {
    const Shape shape{boxes_.dim(0), bins_, Dim(samples) * 2};
    const auto pixel = [&](const te::Indices& at) {
      return pixel_below(coordinate(at, floor_div(at[2], 2))) + mod(at[2], 2);
    };
    Builder& builder = boxes_.builder();
    return {
        builder.compute(shape, [&](const te::Indices& at) { return min(pixel(at), extent_ - 1); }),
        builder.compute(shape, [&](const auto& at) { return weight(at, floor_div(at[2], 2), pixel(at)); })};
  }

  /// Samples that are less than a pixel apart share their taps: a row of pixels from the first sample's on.
  Taps taps_of_pixels() const {
    Builder& builder = boxes_.builder();
    const Tensor counts =
        builder.compute({boxes_.dim(0)}, [&](const te::Indices& at) { return count(at[0]); });
    const Expr longest = max(builder.element(reduce_max(counts, {0}), 0), 0);
    const Shape shape{boxes_.dim(0), bins_, builder.size_from(min(longest, extent_ - 2) + 2, extent_)};
    const auto pixel = [&](const te::Indices& at) { return pixel_below(coordinate(at, 0)) + at[2]; };
    return {builder.compute(shape, [&](const te::Indices& at) { return min(pixel(at), extent_ - 1); }),
            builder.reduce(shape, te::Reducer::Sum, {builder.size_from(longest)},
                           [&](const auto& at, const auto& r) {
                             return select(r[0] < counts({at[0]}), weight(at, r[0], pixel(at)), real(0));
                           })};
  }

  Tensor boxes_;
  int axis_;
  Dim extent_;
  int64_t bins_;
  Alignment how_;
};

}  // namespace

Tensor roi_align(const Tensor& x, const Tensor& boxes, const Tensor& images, const Alignment& how) {
  require_float(x);
  require_rank(x, 4);
  require_same_type(x, boxes);
  require_rank(boxes, 2);
  require_shape(boxes, {boxes.dim(0), 4});
  require_indices(images);
  require_shape(images, {boxes.dim(0)});
  Builder& builder = x.builder();
  for (const int axis : {0, 2, 3})
    require_something_to_read(builder, x.dim(axis), {boxes.dim(0)}, "there is no image to sample");

  const Taps rows = Side(x, boxes, 0, how).taps();
  const Taps columns = Side(x, boxes, 1, how).taps();
  return builder.reduce({boxes.dim(0), x.dim(1), how.height, how.width}, te::Reducer::Sum,
                        {rows.count(), columns.count()}, [&](const te::Indices& at, const te::Indices& r) {
                          const te::Indices row{at[0], at[2], r[0]};
                          const te::Indices column{at[0], at[3], r[1]};
                          const Expr image = te::checked(te::cast(DType::I64, images({at[0]})), x.dim(0));
                          return weighted(x({image, at[1], rows.positions(row), columns.positions(column)}),
                                          rows.weights(row) * columns.weights(column));
                        });
}

}  // namespace sureshot::ops
