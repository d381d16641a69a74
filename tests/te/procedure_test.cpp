#include "te/procedure.h"

#include <gtest/gtest.h>

#include <array>

#include "support/error.h"
#include "support/json.h"
#include "te/flatten.h"
#include "te/interpreter.h"
#include "te/serialize.h"

namespace sureshot::te {
namespace {

/// For each of two rows, its running sums for as long as they stay below 10.
Kernel bounded_sums() {
  Procedure p(DType::I64, {2, 4}, {2});
  const Expr row = p.line().front();
  const Expr total = p.local(0);
  p.repeat_while(total < 10, 4, [&](const Expr& i) {
    p.set(total, total + load(0, DType::I64, {row, i}));
    p.when(total < 10, [&] { p.set(p.result({row, i}), total); });
  });
  const Operand operand = dense_operand(DType::I64, {2, 4});
  return flatten({{operand}, operand, std::move(p).finish()});
}

TEST(Procedures, RunInOrderAndMayLeaveElementsUnassigned) {
  const std::vector<int64_t> input{1, 2, 3, 3, 4, 5, 6, -20};
  const Kernel kernel = bounded_sums();
  const std::array inputs{std::as_bytes(std::span(input)).data()};
  std::vector<int64_t> output(8, -1);
  interpret(kernel, inputs, std::as_writable_bytes(std::span(output)).data());
  EXPECT_EQ(output, (std::vector<int64_t>{1, 3, 6, 9, 4, 9, 0, 0}));

  Interpreter interpreter(kernel, inputs);
  EXPECT_TRUE(interpreter.defines(std::array<int64_t, 2>{1, 1}));
  EXPECT_FALSE(interpreter.defines(std::array<int64_t, 2>{1, 3}));
}

TEST(Procedures, AreTheSameInARecordAndAMalformedOneIsRefused) {
  nlohmann::json json = bounded_sums();
  EXPECT_EQ(json.get<Kernel>(), bounded_sums());
  json["stages"][0]["body"].back() = {"assign", "int64", 0, 0, 0};
  EXPECT_THROW(json.get<Kernel>(), UserError);
}

TEST(Procedures, MustAssignWhatTheyRead) {
  Procedure p(DType::I64, {2}, {});
  p.set(p.result({0}), p.result({1}));
  const Kernel kernel{{}, dense_operand(DType::I64, {2}), std::move(p).finish()};
  EXPECT_ANY_THROW(Interpreter(kernel, {}));
}

}  // namespace
}  // namespace sureshot::te
