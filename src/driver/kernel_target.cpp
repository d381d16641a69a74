#include "driver/kernel_target.h"

#include <algorithm>

#include "target/extensions.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// A sum of integers that are made of shorter ones, or of terms that are made of bfloat16.
bool is_narrow_sum(const te::Stage& stage) {
  if (stage.reducer != te::Reducer::Sum) return false;
  const bool is_whole = stage.body.type() == DType::I32;
  bool is_narrow = false;
  te::visit(stage.body, [&](const te::Expr& node) {
    const DType type = node.type();
    is_narrow |=
        type == DType::BF16 || (is_whole && type != DType::Bool && size_of(type) < size_of(DType::I32));
  });
  return is_narrow;
}

}  // namespace

Target target_for(const te::Kernel& kernel, const Target& target) {
  const bool is_narrow =
      kernel.precision != te::Precision::Fp32 || std::ranges::any_of(kernel.program.stages, is_narrow_sum);
  return is_narrow ? target : level_of(target);
}

}  // namespace sureshot
