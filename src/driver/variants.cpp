#include "driver/variants.h"

#include <algorithm>
#include <functional>

#include "driver/kernel_target.h"
#include "target/extensions.h"

namespace sureshot {

std::set<std::string> extensions_used(const Pipeline& pipeline, const Target& target) {
  std::set<std::string> used;
  for (const Launch& launch : pipeline.launches) {
    const Target own = target_for(launch.kernel, target);
    used.insert(own.features.begin(), own.features.end());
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
