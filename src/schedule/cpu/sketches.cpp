#include "schedule/cpu/sketches.h"

#include "schedule/recurrence.h"
#include "support/overloaded.h"

namespace sureshot::cpu {

std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Target& target) {
  if (const auto form = te::match_transform(kernel)) return transform_space(kernel, *form, target);
  if (const auto form = te::match_attention(kernel)) return attention_space(kernel, *form, target);
  if (te::recurrent_axis(kernel.program)) return recurrence_space(kernel, /*on_gpu=*/false);
  return std::visit(
      Overloaded{[&](const te::Contraction& form) { return contraction_space(kernel, form, target); },
                 [&](const te::Rows& form) { return row_space(kernel, form, target); },
                 [&](const te::Pointwise& form) { return pointwise_space(kernel, form, target); }},
      te::form_of(kernel));
}

}  // namespace sureshot::cpu
