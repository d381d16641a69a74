#include <gtest/gtest.h>

#include "codegen/cuda/nvrtc.h"
#include "schedule/cuda/sketches.h"
#include "te/flatten.h"
#include "tests/common/compare.h"
#include "tests/common/emulated_run.h"
#include "tests/common/random.h"

namespace sureshot::test {
namespace {

using enum DType;
using te::cast;
using te::Expr;
using te::load;
using te::var;

const Gpu kGpu = find_target("cuda:sm_80").gpu.value();
const Expr kRow = var(0);
const Expr kColumn = var(1);

/// The weights are its second input. Its axes are the rows, the columns, and those that it sums over.
struct Product {
  Product(std::vector<te::Operand> inputs, const Shape& extents, const Expr& term,
          const std::function<Expr(const Expr&)>& epilogue = std::identity()) {
    const std::vector<int> reduced = extents.size() == 3 ? std::vector{2} : std::vector{2, 3};
    const Expr result = epilogue(te::read(0, term.type(), {kRow, kColumn}));
    kernel = te::flatten(
        {std::move(inputs),
         te::dense_operand(result.type(), {extents[0], extents[1]}),
         {extents, {{{0, 1}, reduced, te::Reducer::Sum, term}, {{0, 1}, {}, te::Reducer::None, result}}}});
  }

  te::Kernel kernel;
};

/// Its sums pass 2^24, where floats would round them.
Product of_bytes() {
  constexpr int64_t kDepth = 4100;
  return {{te::dense_operand(U8, {5, kDepth}), te::dense_operand(U8, {19, kDepth}, true)},
          {5, 19, kDepth},
          cast(I32, load(0, U8, {kRow, var(2)})) * cast(I32, load(1, U8, {kColumn, var(2)}))};
}

/// A padded convolution along one axis, with zero points, whose result is bytes again.
Product quantized_convolution() {
  const Expr pixel = kRow + var(2) - 1;
  const Expr left = cast(I32, load(0, U8, {pixel, var(3)})) - te::constant(I32, 131);
  const Expr right = cast(I32, load(1, I8, {kColumn, var(3), var(2)})) - cast(I32, load(2, I8, {kColumn}));
  return {{te::dense_operand(U8, {37, 24}), te::dense_operand(I8, {21, 24, 3}, true),
           te::dense_operand(I8, {21}, true)},
          {37, 21, 3, 24},
          guard(pixel >= 0 && pixel < 37, left * right, te::constant(I32, 0)),
          [](const Expr& total) { return cast(I8, round(cast(F32, total) * te::constant(F32, 0x1p-11))); }};
}

/// Two weights to a byte, and a scale and a zero point for each 16 of them.
Product of_nibbles() {
  const Expr block = floor_div(var(2), 16);
  const Expr byte = cast(I32, load(1, U8, {kColumn, floor_div(var(2), 2)}));
  const Expr nibble =
      te::apply(te::Op::ShiftRight, {byte, cast(I32, mod(var(2), 2) * 4)}) & te::constant(I32, 15);
  const Expr weight = (cast(F32, nibble) - load(3, F32, {kColumn, block})) * load(2, F32, {kColumn, block});
  const te::Operand blocks = te::dense_operand(F32, {22, 6}, true);
  return {{te::dense_operand(F32, {9, 96}), te::dense_operand(U8, {22, 48}, true), blocks, blocks},
          {9, 22, 96},
          load(0, F32, {kRow, var(2)}) * weight};
}

Product of_bfloats() {
  return {{te::dense_operand(F32, {9, 70}), te::dense_operand(BF16, {22, 70}, true)},
          {9, 22, 70},
          load(0, F32, {kRow, var(2)}) * cast(F32, load(1, BF16, {kColumn, var(2)}))};
}

Bytes any_elements(Random& random, const te::Operand& operand) {
  if (is_float(operand.type)) return random.elements(operand.type, operand.span());
  std::vector<uint8_t> bytes(operand.span());
  for (uint8_t& byte : bytes) byte = random.between(0, UINT8_MAX);
  return Bytes(std::move(bytes));
}

std::vector<EmulatedLaunch> draw(size_t each) {
  Random random(GTEST_FLAG_GET(random_seed));
  std::vector<EmulatedLaunch> launches;
  for (const auto& [kernel] : {of_bytes(), quantized_convolution(), of_nibbles(), of_bfloats()}) {
    std::vector<Bytes> inputs;
    for (const te::Operand& input : kernel.inputs) inputs.push_back(any_elements(random, input));
    const auto space = cuda::space_of(kernel, kGpu);
    for (const Point& point : space->sample(each, random.engine)) {
      launches.push_back({kernel, space->lower(point), inputs});
      if (te::match_contraction(kernel)) {
        EXPECT_TRUE(launches.back().lowered.packings.contains(1)) << to_string(kernel);
      }
    }
  }
  return launches;
}

TEST(TypedCudaProducts, MatchTheInterpreterInTheEmulator) {
  const std::vector<EmulatedLaunch> launches = draw(8);
  const auto results = run_emulated(launches, kGpu);
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [kernel, lowered, inputs, symbols] = launches[i];
    EXPECT_TRUE(are_close(kernel.output.type, results[i], interpreted(kernel, inputs), 1e-4))
        << to_string(lowered.function);
  }
}

TEST(TypedCudaProducts, CompileWithNvrtcAlone) {
  if (!codegen::cuda::has_nvrtc()) GTEST_SKIP() << "the CUDA toolkit is not installed";
  for (const EmulatedLaunch& launch : draw(1))
    EXPECT_GT(codegen::cuda::compile(codegen::cuda::source_of(launch.lowered.function, "kernel"), 80, false)
                  .registers,
              0);
}

}  // namespace
}  // namespace sureshot::test
