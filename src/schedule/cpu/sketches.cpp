#include "schedule/cpu/sketches.h"

#include "schedule/recurrence.h"
#include "support/overloaded.h"
#include "te/narrow.h"

namespace sureshot::cpu {

std::vector<std::unique_ptr<Space>> spaces_of(const te::Kernel& kernel, const Target& target) {
  std::vector<std::unique_ptr<Space>> spaces;
  const auto offer = [&](auto... each) { (spaces.push_back(std::move(each)), ...); };
  std::visit(
      Overloaded{[&](const te::Transform& form) { offer(transform_space(kernel, form, target)); },
                 [&](const te::Attention& form) {
                   offer(attention_space(kernel, form, target), decode_attention_space(kernel, form, target));
                 },
                 [&](const te::Recurrence& form) { offer(recurrence_space(kernel, form, /*on_gpu=*/false)); },
                 [&](const te::Contraction& form) { offer(contraction_space(kernel, form, target)); },
                 [&](const te::Rows& form) { offer(row_space(kernel, form, target)); },
                 [&](const te::Pointwise& form) { offer(pointwise_space(kernel, form, target)); }},
      te::form_of(kernel));
  std::erase(spaces, nullptr);
  for (const std::unique_ptr<Space>& space : spaces) {
    if (space->arithmetic() == Arithmetic::Plain && te::is_narrow(kernel))
      space->set_arithmetic(Arithmetic::Narrow);
  }
  return spaces;
}

std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Target& target) {
  return std::move(spaces_of(kernel, target).front());
}

}  // namespace sureshot::cpu
