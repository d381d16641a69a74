#include "ops/random.h"

#include <gtest/gtest.h>

#include "te/simplify.h"

namespace sureshot::ops {
namespace {

using Numbers = std::vector<int64_t>;

/// Of a counter and then a key.
Numbers philox_of(const Numbers& given) {
  const auto word = [&](size_t i) { return te::Expr(te::Scalar::of_integer(DType::U32, given[i])); };
  Numbers results;
  for (const te::Expr& result : philox({word(0), word(1), word(2), word(3)}, {word(4), word(5)}))
    results.push_back(te::simplify(result, {}).as_integer().value_or(-1));
  return results;
}

// The known answers that its authors publish with Random123.
TEST(Philox, GivesThePublishedNumbers) {
  EXPECT_EQ(philox_of(Numbers(6, 0)), (Numbers{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox_of(Numbers(6, 0xffffffff)), (Numbers{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox_of({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0}),
            (Numbers{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

}  // namespace
}  // namespace sureshot::ops
