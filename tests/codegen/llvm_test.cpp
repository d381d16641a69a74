#include <gmock/gmock.h>

#include <bit>

#include "schedule/cpu/sketches.h"
#include "tests/common/compare.h"
#include "tests/common/guarded_run.h"
#include "tests/common/scalar_cases.h"

namespace sureshot::test {
namespace {

using te::Op;

Lowered first_schedule(const te::Kernel& kernel, const Target& target) {
  const auto space = cpu::space_of(kernel, target);
  return space->lower(space->point_of({std::string(space->sketch()), space->version()}).value());
}

Outcome run(const te::Kernel& kernel, const std::vector<Bytes>& inputs,
            const Target& target = host_target()) {
  Random random(0);
  return run_guarded(kernel, first_schedule(kernel, target), target, inputs, random);
}

te::Kernel map_over(int64_t count, std::vector<te::Operand> inputs, const te::Expr& body) {
  return {std::move(inputs),
          te::dense_operand(body.type(), {count}),
          {{count}, {{{0}, {}, te::Reducer::None, body}}}};
}

TEST(Llvm, ComputesEveryOperationOnEveryTypeAsTheInterpreterDoes) {
  for (const DType type : kAllTypes) {
    for (const auto& [kernel, inputs] : scalar_cases(type)) {
      const Outcome outcome = run(kernel, inputs);
      EXPECT_TRUE(outcome.stayed_inside);
      EXPECT_TRUE(are_close(kernel.output.type, outcome.result, interpreted(kernel, inputs), 1e-6))
          << to_string(kernel);
    }
  }
}

TEST(Llvm, ConvertsHalvesExactlyWithAndWithoutInstructionsForThem) {
  Target plain = host_target();
  if (plain.architecture == Architecture::X86_64) plain = find_target("x86-64-v2");
  for (const DType half : kHalfTypes) {
    for (const auto& [kernel, inputs] : half_cases(half)) {
      const std::vector<std::byte> expected = interpreted(kernel, inputs);
      for (const Target& target : {host_target(), plain}) {
        const Outcome outcome = run(kernel, inputs, target);
        EXPECT_TRUE(outcome.stayed_inside);
        EXPECT_TRUE(are_close(kernel.output.type, outcome.result, expected, 0)) << target.name << "\n"
                                                                                << to_string(kernel);
      }
    }
  }
}

// The image is linked against nothing, so an operation that LLVM turns into a library call would fail here.
TEST(Llvm, NeedsNoLibraryOnAnyTarget) {
  for (const char* name : {"x86-64-v2", "x86-64-v4", "aarch64"}) {
    const Target target = find_target(name);
    std::vector<loop::Function> functions;
    for (const DType type : {DType::F32, DType::F64, DType::U64}) {
      for (const ScalarCase& each : scalar_cases(type))
        functions.push_back(first_schedule(each.kernel, target).function);
    }
    for (const DType half : kHalfTypes) {
      for (const ScalarCase& each : half_cases(half))
        functions.push_back(first_schedule(each.kernel, target).function);
    }
    EXPECT_EQ(codegen::compile(functions, target).entries.size(), functions.size()) << name;
  }
}

TEST(Llvm, TranscendentalsAreRightToAFewUnitsInTheLastPlace) {
  // Floats of both signs from 1e-30 to 1e30, evenly by their bits.
  std::vector<te::Scalar> values;
  for (uint32_t bits = std::bit_cast<uint32_t>(1e-30F); bits < std::bit_cast<uint32_t>(1e30F);
       bits += 40009) {
    for (const float sign : {1.0F, -1.0F})
      values.push_back(te::Scalar::of_real(DType::F32, sign * std::bit_cast<float>(bits)));
  }
  const int64_t count = std::ssize(values);
  const std::vector inputs{bytes_of(values)};
  for (const Op op : {Op::Exp, Op::Log, Op::Erf, Op::Tanh, Op::Sigmoid}) {
    const te::Kernel kernel = map_over(count, {te::dense_operand(DType::F32, {count})},
                                       te::apply(op, {te::load(0, DType::F32, {te::var(0)})}));
    const std::vector<std::byte> got = run(kernel, inputs).result;
    const std::vector<std::byte> expected = interpreted(kernel, inputs);
    for (int64_t i = 0; i < count; ++i) {
      const double want = te::Scalar::read(DType::F32, &expected[4 * i]).real;
      const double tolerance =
          std::isfinite(want) ? 1e-6 * std::abs(want) + std::numeric_limits<float>::min() : 0;
      ASSERT_THAT(te::Scalar::read(DType::F32, &got[4 * i]).real,
                  testing::NanSensitiveDoubleNear(want, tolerance))
          << name_of(op) << " of " << values[i].real;
    }
  }
}

TEST(Llvm, ReportsAnIndexOutOfRangeWithoutReadingThere) {
  const te::Expr index = te::checked(te::load(1, DType::I64, {te::var(0)}), 3);
  const te::Kernel gather =
      map_over(9, {te::dense_operand(DType::F32, {3}), te::dense_operand(DType::I64, {9})},
               te::load(0, DType::F32, {index}));
  for (const int64_t value : {2L, 3L, -1L, 1L << 40}) {
    std::vector indices(9, te::Scalar::of_integer(DType::I64, 0));
    indices[5].integer = value;
    const Outcome outcome = run(gather, {Random(0).elements(DType::F32, 3), bytes_of(indices)});
    EXPECT_TRUE(outcome.stayed_inside);
    EXPECT_EQ(outcome.status, value == 2 ? 0 : 1);
  }
}

TEST(Llvm, KeepsATileThatNeedsEveryRegisterOffTheStack) {
  const te::Expr term = te::load(0, DType::F32, {te::var(0) * 256 + te::var(2)}) *
                        te::load(1, DType::F32, {te::var(2) * 96 + te::var(1)});
  const te::Kernel kernel{
      {te::dense_operand(DType::F32, {48 * 256}), te::dense_operand(DType::F32, {256 * 96}, true)},
      te::dense_operand(DType::F32, {48, 96}),
      {{48, 96, 256}, {{{0, 1}, {2}, te::Reducer::Sum, term}}}};
  const Target target = find_target("x86-64-v3");
  const auto space = cpu::space_of(kernel, target);
  for (const int64_t unroll : {1, 4}) {
    const Schedule schedule{
        "contraction", space->version(), {{"rows", 4}, {"vectors", 3}, {"unroll", unroll}}};
    const std::string assembly =
        codegen::assembly_of(space->lower(space->point_of(schedule).value()).function, target);
    EXPECT_THAT(assembly, testing::HasSubstr("vfmadd"));
    EXPECT_THAT(assembly, testing::Not(testing::ContainsRegex("ymm[0-9]+, -?[0-9]*\\(%rsp")));
  }
}

}  // namespace
}  // namespace sureshot::test
