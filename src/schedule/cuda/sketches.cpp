#include "schedule/cuda/sketches.h"

#include "schedule/recurrence.h"
#include "support/overloaded.h"

namespace sureshot::cuda {

std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Gpu& gpu) {
  if (const auto form = te::match_attention(kernel)) return attention_space(kernel, *form, gpu);
  if (te::recurrent_axis(kernel.program)) return recurrence_space(kernel, /*on_gpu=*/true);
  return std::visit(
      Overloaded{[&](const te::Contraction& form) { return contraction_space(kernel, form, gpu); },
                 [&](const te::Rows& form) { return row_space(kernel, form, gpu); },
                 [&](const te::Pointwise& form) { return pointwise_space(kernel, form, gpu); }},
      te::form_of(kernel));
}

}  // namespace sureshot::cuda
