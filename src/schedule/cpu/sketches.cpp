#include "schedule/cpu/sketches.h"

#include "schedule/recurrence.h"
#include "support/overloaded.h"
#include "te/narrow.h"

namespace sureshot::cpu {

std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Target& target) {
  std::unique_ptr<Space> space = std::visit(
      Overloaded{[&](const te::Transform& form) { return transform_space(kernel, form, target); },
                 [&](const te::Attention& form) { return attention_space(kernel, form, target); },
                 [&](const te::Recurrence& form) { return recurrence_space(kernel, form, /*on_gpu=*/false); },
                 [&](const te::Contraction& form) { return contraction_space(kernel, form, target); },
                 [&](const te::Rows& form) { return row_space(kernel, form, target); },
                 [&](const te::Pointwise& form) { return pointwise_space(kernel, form, target); }},
      te::form_of(kernel));
  if (space->arithmetic() == Arithmetic::Plain && te::is_narrow(kernel))
    space->set_arithmetic(Arithmetic::Narrow);
  return space;
}

}  // namespace sureshot::cpu
