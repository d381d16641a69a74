#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

struct Alignment {
  int64_t height = 1;  ///< in bins
  int64_t width = 1;
  /// Along each side of a bin. Without, there are as many as the bin is pixels long, rounded up.
  std::optional<int64_t> samples;
  double scale = 1;  ///< from a box's coordinates to the image's
  bool is_centred =
      false;  ///< a pixel's centre lies at a half; else at a whole, and a box is a pixel at least
};

/// Cuts each of the boxes [B, 4] into bins, and averages bilinear samples of [N, C, H, W] in each. A box is
/// x1, y1, x2, y2, and `images` tells its image. The result is [B, C, height, width].
Tensor roi_align(const Tensor& x, const Tensor& boxes, const Tensor& images, const Alignment& how);

}  // namespace sureshot::ops
