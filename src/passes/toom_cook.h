#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace sureshot {

/// The matrices of Winograd's F(outputs, taps), which correlates with one product for each point:
///
///     y = result * ((weights * g) . (data * d))
struct ToomCook {
  using Matrix = std::vector<std::vector<double>>;

  /// The points, of which there are `outputs + taps - 1`, must be one of these counts. More would round too
  /// much.
  static constexpr std::array<int64_t, 3> kPointCounts{4, 6, 8};
  ToomCook(int64_t outputs, int64_t taps);

  Matrix data;     ///< points x points
  Matrix weights;  ///< points x taps
  Matrix result;   ///< outputs x points
};

}  // namespace sureshot
