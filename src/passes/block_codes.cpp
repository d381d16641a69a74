#include "passes/block_codes.h"

#include <algorithm>
#include <array>

#include "te/visit.h"

namespace sureshot {

using te::Expr;
using te::Op;

std::vector<te::Stage> block_step(const Expr& x, const std::vector<int>& per_block,
                                  const std::vector<int>& within) {
  // Without their signs, floats are ordered as their bits are, with NaN last. So no test for it is needed.
  const Expr size = te::reinterpret(DType::I32, x) & te::constant(DType::I32, INT32_MAX);
  const Expr largest = te::reinterpret(DType::F32, te::read(0, DType::I32, te::as_indices(per_block)));
  return {{per_block, within, te::Reducer::Max, size},
          {.axes = per_block, .body = largest / te::constant(DType::F32, INT8_MAX)}};
}

Expr block_code(const Expr& x, const Expr& step) {
  constexpr double kShift = 0x1.8p23;  // adding it rounds to an integer, and leaves that in the low bits
  const Expr shifted = x * (te::constant(DType::F32, 1) / step) + te::constant(DType::F32, kShift);
  return te::cast(DType::I8, te::reinterpret(DType::I32, shifted));
}

bool is_worth_storing(const Expr& x) {
  constexpr std::array kCostly{Op::Exp, Op::Log, Op::Erf, Op::Tanh, Op::Sigmoid};
  return std::ranges::any_of(kCostly, [&](Op op) { return !te::find_all(x, op).empty(); });
}

}  // namespace sureshot
