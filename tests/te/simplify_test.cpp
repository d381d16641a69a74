#include "te/simplify.h"

#include <gtest/gtest.h>

#include "te/interpreter.h"
#include "te/visit.h"
#include "tests/common/random.h"

namespace sureshot::te {
namespace {

constexpr int kVariables = 3;

Expr random_condition(test::Random& random, int depth);

Expr random_index(test::Random& random, int depth) {
  if (depth == 0 || random.one_in(6)) {
    return random.one_in(3) ? Expr(random.between(-9, 20)) : var(random.between(0, kVariables - 1));
  }
  const Expr a = random_index(random, depth - 1);
  const Expr b = random_index(random, depth - 1);
  const Expr factor = random.among<int64_t>({-3, -1, 0, 1, 2, 3, 4, 6, 8, 12});
  switch (random.between(0, 9)) {
    case 0: return a - b;
    case 1: return a * (random.one_in(5) ? b : factor);
    case 2:
    case 3: return floor_div(a, random.one_in(8) ? b : factor);
    case 4: return mod(a, random.one_in(8) ? b : factor);
    case 5: return a / factor;
    case 6: return random.one_in(2) ? min(a, b) : max(a, b);
    case 7: return select(random_condition(random, depth - 1), a, b);
    default: return a * factor + b;
  }
}

Expr random_condition(test::Random& random, int depth) {
  const Expr a = random_index(random, depth);
  const Expr b = random_index(random, depth / 2);
  const Expr comparison = apply(random.among({Op::Less, Op::LessEqual, Op::Equal}), {a, b});
  if (depth == 0 || random.one_in(2)) return random.one_in(4) ? !comparison : comparison;
  return apply(random.among({Op::And, Op::Or}), {comparison, random_condition(random, depth - 1)});
}

Scalar value_at(const Expr& expr, std::span<const int64_t> point) {
  if (expr.op() == Op::Const) return expr.value();
  if (expr.op() == Op::Var) return Scalar::of_integer(DType::I64, point[expr.id()]);
  std::vector<Scalar> args;
  for (const Expr& arg : expr.args()) args.push_back(value_at(arg, point));
  return evaluate(expr.op(), expr.type(), args);
}

TEST(Simplify, KeepsTheValueOfRandomIndicesAndTheirBoundsHold) {
  for (int seed = 0; seed < 4000; ++seed) {
    test::Random random(seed);
    Ranges ranges;
    for (int i = 0; i < kVariables; ++i) {
      const int64_t low = random.one_in(4) ? random.between(-5, 5) : 0;
      ranges[i] = {low, low + random.among<int64_t>({0, 1, 2, 3, 7, 11, 40})};
    }
    const Expr before = random.one_in(4) ? random_condition(random, 3) : random_index(random, 4);
    const Expr after = simplify(before, ranges);
    const auto bounds = before.type() == DType::I64 ? bounds_of(before, ranges) : std::nullopt;
    for (int trial = 0; trial < 12; ++trial) {
      std::vector<int64_t> point;
      for (const auto& [variable, range] : ranges) point.push_back(random.between(range.min, range.max));
      const int64_t value = value_at(before, point).integer;
      ASSERT_EQ(value_at(after, point).integer, value)
          << "seed " << seed << ": " << to_string(before) << " became " << to_string(after);
      ASSERT_TRUE(!bounds || (bounds->min <= value && value <= bounds->max)) << "seed " << seed;
    }
  }
}

TEST(Simplify, UndoesAReshape) {
  const Ranges ranges = ranges_of({12, 64, 768});
  EXPECT_EQ(simplify(floor_div(var(0) * 64 + var(1), 64), ranges), var(0));
  EXPECT_EQ(simplify(mod(var(0) * 64 + var(1), 64), ranges), var(1));
  EXPECT_EQ(simplify(floor_div(var(2), 64) * 64 + mod(var(2), 64), ranges), var(2));
}

TEST(Simplify, DropsOnlyConditionsThatAlwaysHold) {
  const Expr inside = var(0) + 1 >= 1 && var(0) + 1 < 8;
  EXPECT_EQ(simplify(inside, ranges_of({7})), boolean(true));
  EXPECT_EQ(conjuncts(simplify(inside, ranges_of({8}))).size(), 1);
  EXPECT_NE(simplify(inside, ranges_of({8})), boolean(true));
}

TEST(Simplify, LeavesFloatsThatMayBeNaN) {
  const Expr x = load(0, DType::F32, {0});
  for (const Expr& expr : {x * constant(DType::F32, 0), apply(Op::Sub, {x, x}), equal(x, x)}) {
    EXPECT_NE(simplify(expr, {}).op(), Op::Const) << to_string(expr);
  }
}

}  // namespace
}  // namespace sureshot::te
