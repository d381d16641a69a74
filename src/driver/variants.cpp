#include "driver/variants.h"

#include <algorithm>
#include <functional>

#include "loop/dots.h"
#include "target/extensions.h"

namespace sureshot {

std::set<std::string> extensions_used(const Selection& selection, const Target& target) {
  std::set<std::string> used;
  for (const Choice& choice : selection.choices) {
    for (const DotInstruction& dot : loop::dots_in(choice.lowered.function, target))
      used.emplace(dot.feature);
  }
  std::erase_if(used, std::not_fn(is_extension));
  return used;
}

void drop_shadowed(std::vector<Variant>& variants) {
  for (auto variant = variants.begin(); variant != variants.end();) {
    const auto shadows = [&](const Variant& later) { return covers(variant->target, later.target); };
    variant = std::any_of(variant + 1, variants.end(), shadows) ? variants.erase(variant) : variant + 1;
  }
}

}  // namespace sureshot
