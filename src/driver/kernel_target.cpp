#include "driver/kernel_target.h"

#include <algorithm>

#include "target/extensions.h"
#include "te/visit.h"

namespace sureshot {
namespace {

bool is_narrow_sum(const te::Stage& stage) {
  if (stage.reducer != te::Reducer::Sum) return false;
  bool has_bf16 = false;
  te::visit(stage.body, [&](const te::Expr& node) { has_bf16 |= node.type() == DType::BF16; });
  return has_bf16 || stage.body.type() == DType::I32;
}

}  // namespace

Target target_for(const te::Kernel& kernel, const Target& target) {
  const bool is_narrow =
      kernel.precision != te::Precision::Fp32 || std::ranges::any_of(kernel.program.stages, is_narrow_sum);
  return is_narrow ? target : level_of(target);
}

}  // namespace sureshot
