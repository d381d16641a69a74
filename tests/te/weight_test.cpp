#include "te/weight.h"

#include <gtest/gtest.h>

#include <cmath>

#include "te/simplify.h"

namespace sureshot::te {
namespace {

double weight_at(float x) { return simplify(exp_below_zero(constant(DType::F32, x)), {}).value().real; }

// Constants fold without fused multiply-adds, as on the oldest CPUs.
TEST(ExpBelowZero, IsAccurate) {
  for (int i = 0; i < 870; ++i) {
    const float x = -0.1F * static_cast<float>(i);
    EXPECT_NEAR(weight_at(x) / std::exp(double{x}), 1, 3e-7 - 6e-8 * x) << x;
  }
}

TEST(ExpBelowZero, IsExactAtItsEnds) {
  EXPECT_EQ(weight_at(0), 1);
  for (const float x : {-88.0F, -3e38F, -INFINITY}) EXPECT_EQ(weight_at(x), 0);
  EXPECT_TRUE(std::isnan(weight_at(NAN)));
}

}  // namespace
}  // namespace sureshot::te
