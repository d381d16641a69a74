#include "schedule/cpu/sketches.h"

#include "schedule/cpu/cost.h"
#include "schedule/panels.h"
#include "schedule/sequential.h"
#include "support/overloaded.h"
#include "te/narrow.h"

namespace sureshot::cpu {
namespace {

/// Whether a product would copy its right factor, to use each element once.
bool copies_in_vain(const te::Kernel& kernel, const te::Contraction& form) {
  return !form.block_term && form.rows.empty() && packed_loads(kernel, form).empty();
}

/// Whether the vectors of a product or a row would be mostly empty, or gathered.
bool has_poor_vectors(const te::Kernel& kernel, const te::Form& general, int64_t lanes) {
  constexpr int64_t kFewestVectors = 4;  // of a row; adding up the lanes takes as long as that
  if (const auto* form = std::get_if<te::Contraction>(&general))
    return 2 * kernel.usual_extent(form->leading_column(kernel.program, lanes)) <= lanes;
  const auto* form = std::get_if<te::Rows>(&general);
  return form != nullptr && (kernel.usual_extent(form->inner.back()) < kFewestVectors * lanes ||
                             cost_of(kernel.program.stages.front().body, form->inner.back()).gathers > 0);
}

/// The sketch for any reduction that contends with the one for a kernel's form, if that one suits it badly.
std::unique_ptr<Space> plain_rival(const te::Kernel& kernel, const te::Form& general, const Target& target) {
  const auto* product = std::get_if<te::Contraction>(&general);
  const bool is_wasteful = product != nullptr && copies_in_vain(kernel, *product);
  if (is_wasteful && cost_of(product->right, product->reduced.back()).gathers == 0) {
    if (const std::optional<te::Rows> rows = te::match_rows(kernel)) return row_space(kernel, *rows, target);
  }
  if (!is_wasteful && !has_poor_vectors(kernel, general, lanes_of(target))) return nullptr;
  const std::optional<te::Pointwise> window = te::match_pointwise(kernel);
  const bool is_long = window && 2 * kernel.usual_extent(window->axes.back()) > lanes_of(target);
  return is_long ? pointwise_space(kernel, *window, target) : nullptr;
}

}  // namespace

std::vector<std::unique_ptr<Space>> spaces_of(const te::Kernel& kernel, const Target& target) {
  std::vector<std::unique_ptr<Space>> spaces;
  const auto offer = [&](auto... each) { (spaces.push_back(std::move(each)), ...); };
  const te::Form general = te::form_of(kernel);
  std::visit(
      Overloaded{[&](const te::Transform& form) { offer(transform_space(kernel, form, target)); },
                 [&](const te::Attention& form) {
                   offer(attention_space(kernel, form, target), decode_attention_space(kernel, form, target));
                 },
                 [&](const te::Sequential& form) { offer(sequential_space(kernel, form, lanes_of(target))); },
                 [&](const te::Contraction& form) { offer(contraction_space(kernel, form, target)); },
                 [&](const te::Rows& form) { offer(row_space(kernel, form, target)); },
                 [&](const te::Pointwise& form) {
                   offer(pointwise_space(kernel, form, target), transpose_space(kernel, form, target));
                 }},
      general);
  offer(plain_rival(kernel, general, target));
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
