#include "pack/pack.h"

#include <gtest/gtest.h>

#include <numeric>

#include "graph/constant.h"
#include "tests/common/elements.h"

namespace sureshot::test {
namespace {

using Floats = std::vector<float>;

template <typename T = float>
std::vector<T> packed(const Value& constant, const std::optional<te::Packing>& packing = std::nullopt) {
  std::vector<std::byte> bytes;
  pack(constant, packing,
       [&](std::span<const std::byte> slice) { bytes.insert(bytes.end(), slice.begin(), slice.end()); });
  EXPECT_EQ(bytes.size(), packed_bytes(constant, packing));
  return elements_of<T>(Bytes(std::move(bytes)));
}

/// It holds 1, 2, 3 and so on.
template <typename T = float>
Value counting(const Shape& shape, DType type = DType::F32) {
  std::vector<T> elements(element_count(shape).value());
  std::iota(elements.begin(), elements.end(), T{1});
  return {type, shape, {}, Constant{Bytes(std::move(elements))}};
}

/// The columns of a 2 x 3 matrix, two at a time.
const te::Packing kPairs{.columns = {3, 1}, .width = 2, .depth = {{2, 3}}};

TEST(Pack, HandsOnAPlainConstantWhereItLies) {
  const Value constant = counting({2, 3});
  std::vector<const std::byte*> slices;
  pack(constant, std::nullopt, [&](std::span<const std::byte> slice) { slices.push_back(slice.data()); });
  EXPECT_EQ(slices, std::vector{constant.constant()->bytes.data()});
}

TEST(Pack, PadsTheLastPanelWithZerosForEachSizeOfElement) {
  const auto check = []<typename T>(T, DType type) {
    EXPECT_EQ(packed<T>(counting<T>({2, 3}, type), kPairs), (std::vector<T>{1, 2, 4, 5, 3, 0, 6, 0}))
        << name_of(type);
  };
  check(uint8_t{}, DType::U8);
  check(int16_t{}, DType::I16);
  check(int32_t{}, DType::I32);
  check(float{}, DType::F32);
  check(double{}, DType::F64);
}

TEST(Pack, StartsAtItsOffsetAndRepeatsForOuterAxes) {
  const te::Packing last_two_of_three{.offset = 3, .outer = {{2, 3}}, .columns = {3, 1}, .width = 2};
  EXPECT_EQ(packed(counting({3, 3}), last_two_of_three), (Floats{4, 5, 6, 0, 7, 8, 9, 0}));
}

TEST(Pack, TransposesAndScalesAcrossSeveralSlices) {
  constexpr int64_t kRows = 45;
  constexpr int64_t kDepth = 14'000;  // so a panel is more than a MiB
  constexpr int64_t kWidth = 20;
  Value constant = counting({kRows, kDepth});
  Floats factors(kRows);
  std::iota(factors.begin(), factors.end(), 2.0F);
  std::get<Constant>(constant.definition).scale = {0, factors};

  Floats expected(3 * kDepth * kWidth);
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t k = 0; k < kDepth; ++k)
      expected[(row / kWidth * kDepth + k) * kWidth + row % kWidth] =
          static_cast<float>(row * kDepth + k + 1) * factors[row];
  }
  EXPECT_TRUE(
      packed(constant, te::Packing{.columns = {kRows, kDepth}, .width = kWidth, .depth = {{kDepth, 1}}}) ==
      expected);
}

TEST(Pack, WidensWhatIsStoredNarrow) {
  const Constant bytes{.bytes = Bytes(std::vector<int8_t>{-128, 0, 127}), .stored = DType::I8};
  EXPECT_EQ(packed({DType::F32, {3}, {}, bytes}), (Floats{-128, 0, 127}));
  EXPECT_EQ(packed<int32_t>({DType::I32, {3}, {}, bytes}), (std::vector{-128, 0, 127}));
  const Constant bfloats{.bytes = Bytes(std::vector<uint16_t>{0x3f80, 0xc020}), .stored = DType::BF16};
  EXPECT_EQ(packed({DType::F32, {2}, {}, bfloats}), (Floats{1, -2.5}));
}

TEST(Pack, ScalesBeforeItRoundsToSixteenBits) {
  const Constant floats{Bytes(Floats{131'072, -5}), Constant::Scale{0, {0.25, 0.5}}, DType::F32};
  EXPECT_EQ(packed<uint16_t>({DType::F16, {2}, {}, floats}), (std::vector<uint16_t>{0x7800, 0xc100}));
  EXPECT_EQ(packed<uint16_t>({DType::BF16, {2}, {}, floats}), (std::vector<uint16_t>{0x4700, 0xc020}));
}

TEST(Pack, TakesAJoinOfConstants) {
  EXPECT_EQ(packed(join_constants({counting({2, 1}), counting({2, 2})}, 1), kPairs),
            (Floats{1, 1, 2, 3, 2, 0, 4, 0}));
}

TEST(Pack, TakesAnEmptyConstant) {
  EXPECT_EQ(packed(counting({0, 3}), te::Packing{.columns = {3, 1}, .width = 2, .depth = {{0, 3}}}),
            Floats());
}

}  // namespace
}  // namespace sureshot::test
