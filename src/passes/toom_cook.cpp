#include "passes/toom_cook.h"

#include <cmath>

#include "support/error.h"

namespace sureshot {
namespace {

/// Their products are exact in float32. The six round less than the usual 0, ±1 and ±2.
std::vector<double> finite_points(int64_t count) {
  switch (count) {
    case 4: return {0, 1, -1};
    case 6: return {0, 0.625, -0.625, 1.5, -1.5};
    case 8: return {0, 0.5, -0.5, 1, -1, 2, -2};
    default: bug("no transform has {} points", count);
  }
}

/// Its coefficients, the constant one first.
std::vector<double> polynomial_with_roots(const std::vector<double>& roots) {
  std::vector<double> coefficients{1};
  for (const double root : roots) {
    coefficients.insert(coefficients.begin(), 0);
    for (size_t i = 0; i + 1 < coefficients.size(); ++i) coefficients[i] -= root * coefficients[i + 1];
  }
  return coefficients;
}

}  // namespace

// The last point is infinity, at which a polynomial's value is its leading coefficient.
ToomCook::ToomCook(int64_t outputs, int64_t taps) : result(outputs) {
  const std::vector<double> points = finite_points(outputs + taps - 1);
  for (const double point : points) {
    std::vector<double> others = points;
    std::erase(others, point);
    data.push_back(polynomial_with_roots(others));
    data.back().push_back(0);

    double scale = 1;
    for (const double other : others) scale *= point - other;
    std::vector<double>& row = weights.emplace_back();
    for (int64_t i = 0; i < taps; ++i) row.push_back(std::pow(point, i) / scale);
    for (int64_t i = 0; i < outputs; ++i) result[i].push_back(std::pow(point, i));
  }
  data.push_back(polynomial_with_roots(points));
  weights.emplace_back(taps).back() = 1;
  for (int64_t i = 0; i < outputs; ++i) result[i].push_back(i + 1 == outputs ? 1 : 0);
}

}  // namespace sureshot
