#include "schedule/cuda/sketches.h"

#include "schedule/sequential.h"
#include "support/overloaded.h"

namespace sureshot::cuda {
namespace {

/// The tiles of its products hold 32 bits.
te::Form form_on_gpu(const te::Kernel& kernel) {
  te::Form form = te::form_of(kernel);
  const auto* product = std::get_if<te::Contraction>(&form);
  return product != nullptr && product->term.type() == DType::F64 ? te::plain_form_of(kernel) : form;
}

}  // namespace

std::vector<std::unique_ptr<Space>> spaces_of(const te::Kernel& kernel, const Gpu& gpu) {
  std::vector<std::unique_ptr<Space>> spaces;
  const auto offer = [&](auto... each) { (spaces.push_back(std::move(each)), ...); };
  // A transform has no sketch of its own here, and counts as the pointwise form that it also is.
  std::visit(
      Overloaded{[&](const te::Attention& form) {
                   offer(attention_space(kernel, form, gpu), mma_attention_space(kernel, form, gpu),
                         decode_attention_space(kernel, form, gpu));
                 },
                 [&](const te::Sequential& form) { offer(sequential_space(kernel, form, std::nullopt)); },
                 [&](const te::Contraction& form) {
                   offer(contraction_space(kernel, form, gpu), mma_space(kernel, form, gpu),
                         matvec_space(kernel, form, gpu));
                 },
                 [&](const te::Rows& form) { offer(row_space(kernel, form, gpu)); },
                 [&](const te::Pointwise& form) { offer(pointwise_space(kernel, form, gpu)); }},
      form_on_gpu(kernel));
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
