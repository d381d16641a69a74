#include "schedule/cpu/sketches.h"

#include "schedule/cpu/cost.h"
#include "schedule/panels.h"
#include "schedule/sequential.h"
#include "support/overloaded.h"
#include "te/narrow.h"

namespace sureshot::cpu {
namespace {

/// The window sketch contends where another would leave much of a vector empty, gather it, or copy a factor
/// that it then uses once.
std::optional<te::Pointwise> as_window(const te::Kernel& kernel, const te::Form& general,
                                       const Target& target) {
  constexpr int64_t kFewestVectors = 4;  // of a row; adding up the lanes takes as long as that
  const int64_t lanes = lanes_of(target);
  const auto is_short = [&](int axis) { return 2 * kernel.usual_extent(axis) <= lanes; };
  const bool is_poor = std::visit(
      Overloaded{[&](const te::Contraction& form) {
                   const bool copies_for_one = form.rows.empty() && packed_loads(kernel, form).empty();
                   return copies_for_one || is_short(form.leading_column(kernel.program, lanes));
                 },
                 [&](const te::Rows& form) {
                   const int axis = form.inner.back();
                   return kernel.usual_extent(axis) < kFewestVectors * lanes ||
                          cost_of(kernel.program.stages.front().body, axis).gathers > 0;
                 },
                 [](const auto&) { return false; }},
      general);
  const std::optional<te::Pointwise> window = is_poor ? te::match_pointwise(kernel) : std::nullopt;
  return window && !is_short(window->axes.back()) ? window : std::nullopt;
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
  if (const std::optional<te::Pointwise> window = as_window(kernel, general, target))
    offer(pointwise_space(kernel, *window, target));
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
