#pragma once

#include <array>

#include "graph/graph.h"

namespace sureshot {

/// A dense convolution with a square window, whose filters are innermost in memory. The axes of its result
/// and of its weights may come in any order:
///
///     total[image, filter, y, x] = sum over channel, i, j, where inside, of
///                                  data[image, channel, y * stride + i, x * stride + j] * weights[filter,
///                                  channel, i, j]
struct Convolution {
  struct Element {
    te::Expr exists;  ///< false in the padding, and past what any window reaches
    te::Expr value;
  };

  /// Of the data after its prologue. Positions count from the start of the padding.
  Element element_at(const te::Expr& in_image, const te::Expr& in_channel, const te::Expr& y,
                     const te::Expr& x) const;

  te::Program program;  ///< over values; its first stage is the sum
  te::Expr inside = te::boolean(true);
  te::Expr data;
  ValueId weights = 0;  ///< float32, or 16-bit floats that the sum widens

  // The variables.
  int image = 0;
  std::array<int, 2> pixel{};
  int filter = 0;
  int channel = 0;
  std::array<int, 2> tap{};

  std::array<int64_t, 4> weight_strides{};  ///< along the filter, the channel and the taps
  int64_t taps = 0;
  int64_t stride = 1;
};

std::optional<Convolution> match_convolution(const Graph& graph, ValueId id);

}  // namespace sureshot
