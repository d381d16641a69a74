#pragma once

#include <array>

#include "graph/builder.h"

/// Random numbers. Each is a pure function of the run's seed, the model's node, the trips of the loops round
/// it, and its own position. So no schedule, thread count or back end changes it.
namespace sureshot::ops {

/// Four uint32.
using Words = std::array<te::Expr, 4>;

/// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
Words philox(Words counter, std::array<te::Expr, 2> key);

/// The numbers of the node that the builder is at. Take one tensor from each.
class RandomStream {
 public:
  /// Nodes that are given the same `seed` draw the same numbers. Others differ by their names.
  RandomStream(Builder& builder, std::optional<uint64_t> seed);

  /// From [0, 1). Those for a 16-bit float are float32 that it holds exactly.
  Tensor uniform(const Shape& shape, DType type) const;
  /// With a mean of 0 and a deviation of 1, as float32 unless float64 is asked for.
  Tensor normal(const Shape& shape, DType type) const;
  /// Likewise, but for those beyond -2 and 2.
  Tensor truncated_normal(const Shape& shape, DType type) const;
  /// uint64.
  Tensor bits(const Shape& shape) const;
  /// For logits [N, C], `count` classes of each row, as int64 [N, count].
  Tensor multinomial(const Tensor& logits, const Dim& count) const;

 private:
  Tensor draw(const Shape& shape, const std::function<te::Expr(const Words&)>& number) const;

  Tensor key_;
};

}  // namespace sureshot::ops
