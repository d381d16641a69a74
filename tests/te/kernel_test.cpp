#include "te/kernel.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/error.h"
#include "support/json.h"
#include "te/flatten.h"
#include "te/forms.h"
#include "te/interpreter.h"
#include "te/serialize.h"

namespace sureshot::te {
namespace {

constexpr DType kF32 = DType::F32;

/// `max(a, 0) @ b`, where `a` is [2, 3, 5] and the constant `b` is [5, 4].
Kernel product() {
  const Expr left = max(load(0, kF32, {var(0), var(1), var(3)}), constant(kF32, 0));
  return {{dense_operand(kF32, {2, 3, 5}), dense_operand(kF32, {5, 4}, true)},
          dense_operand(kF32, {2, 3, 4}),
          {{2, 3, 4, 5}, {{{0, 1, 2}, {3}, Reducer::Sum, left * load(1, kF32, {var(3), var(2)})}}}};
}

TEST(Flatten, MergesAxesThatAreContiguousEverywhere) {
  const Kernel flat = flatten(product());
  EXPECT_EQ(flat.program.extents, (Shape{6, 4, 5}));
  EXPECT_EQ(flatten(flat), flat);

  Kernel padded = product();
  padded.output.strides = {16, 4, 1};
  EXPECT_EQ(flatten(padded).program.extents, (Shape{2, 3, 4, 5}));
}

TEST(Forms, SortAContractionsAxesAndTakeTheConstantAsTheRightFactor) {
  const std::optional<Contraction> form = match_contraction(flatten(product()));
  ASSERT_TRUE(form);
  EXPECT_EQ(form->rows, std::vector{0});
  EXPECT_EQ(form->columns, std::vector{1});
  EXPECT_EQ(form->reduced, std::vector{2});
  EXPECT_EQ(form->right.id(), 1);
}

TEST(Kernel, CountsAPrologueOnceForEachOfItsElements) {
  EXPECT_EQ(count_flops(product().program), 2 * 6 * 4 * 5 + 6 * 5);
}

TEST(Kernel, SurvivesJsonWithConstantsThatJsonLacks) {
  Kernel kernel = flatten(product());
  Expr& body = kernel.program.stages[0].body;
  body =
      min(body, constant(kF32, INFINITY)) + constant(kF32, 0.1) * constant(kF32, -0.0) + constant(kF32, NAN);
  EXPECT_EQ(nlohmann::json::parse(nlohmann::json(kernel).dump()).get<Kernel>(), kernel);
}

TEST(Interpreter, RefusesAnIndexFromTheDataThatIsOutOfRange) {
  const Expr index = checked(load(1, DType::I64, {var(0)}), 2);
  const Kernel gather{{dense_operand(kF32, {2}), dense_operand(DType::I64, {2})},
                      dense_operand(kF32, {2}),
                      {{2}, {{{0}, {}, Reducer::None, load(0, kF32, {index})}}}};
  const std::array table{10.0F, 20.0F};
  const std::array<int64_t, 2> indices{1, 2};
  const std::array inputs{std::as_bytes(std::span(table)).data(), std::as_bytes(std::span(indices)).data()};
  Interpreter interpreter(gather, inputs);
  EXPECT_EQ(interpreter.element(std::array{0L}).real, 20);
  EXPECT_THROW(interpreter.element(std::array{1L}), UserError);
}

}  // namespace
}  // namespace sureshot::te
