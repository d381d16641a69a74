#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// Each tensor has one element.
struct Suppression {
  Tensor most_per_class;
  Tensor most_overlap;                ///< of intersection over union
  std::optional<Tensor> least_score;  ///< which a box has to exceed
  bool by_centres = false;            ///< a box is its centre and its sides, not two of its corners
};

/// Greedy non-maximum suppression, for boxes [N, B, 4] and scores [N, C, B]. Each row of the result [count,
/// 3] is an image, a class and a box; the boxes of a class go by falling score.
Tensor suppress_overlaps(const Tensor& boxes, const Tensor& scores, const Suppression& how);

}  // namespace sureshot::ops
