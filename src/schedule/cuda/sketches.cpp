#include "schedule/cuda/sketches.h"

#include "schedule/recurrence.h"
#include "support/overloaded.h"

namespace sureshot::cuda {

std::vector<std::unique_ptr<Space>> spaces_of(const te::Kernel& kernel, const Gpu& gpu) {
  std::vector<std::unique_ptr<Space>> spaces;
  const auto offer = [&](auto... each) { (spaces.push_back(std::move(each)), ...); };
  // A transform has no sketch of its own here, and counts as the pointwise form that it also is.
  std::visit(
      Overloaded{[&](const te::Attention& form) {
                   offer(attention_space(kernel, form, gpu), mma_attention_space(kernel, form, gpu),
                         decode_attention_space(kernel, form, gpu));
                 },
                 [&](const te::Recurrence& form) { offer(recurrence_space(kernel, form, /*on_gpu=*/true)); },
                 [&](const te::Contraction& form) {
                   offer(contraction_space(kernel, form, gpu), mma_space(kernel, form, gpu),
                         matvec_space(kernel, form, gpu));
                 },
                 [&](const te::Rows& form) { offer(row_space(kernel, form, gpu)); },
                 [&](const te::Pointwise& form) { offer(pointwise_space(kernel, form, gpu)); }},
      te::form_of(kernel));
  std::erase(spaces, nullptr);
  // The first says so if a kernel is too large. A later one gives way.
  std::mt19937_64 random(0);
  const auto is_empty = [&](const std::unique_ptr<Space>& space) { return space->sample(1, random).empty(); };
  spaces.erase(std::remove_if(spaces.begin() + 1, spaces.end(), is_empty), spaces.end());
  return spaces;
}

std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Gpu& gpu) {
  return std::move(spaces_of(kernel, gpu).front());
}

}  // namespace sureshot::cuda
