#include "target/extensions.h"

#include <algorithm>
#include <array>

#include "target/known.h"

namespace sureshot {

bool is_extension(std::string_view feature) {
  constexpr std::array kExtensions{"avxvnni", "avx512vnni", "avx512bf16", "dotprod", "i8mm", "bf16"};
  return std::ranges::count(kExtensions, feature) > 0;
}

Target narrowed(Target target, const std::set<std::string>& used) {
  const auto is_idle = [&](const std::string& feature) {
    return is_extension(feature) && !used.contains(feature);
  };
  if (std::erase_if(target.features, is_idle) == 0) return target;

  const std::span<const Target> known = known_targets();
  const auto least = std::ranges::find_if(known, [&](const Target& each) { return covers(each, target); });
  if (least != known.end() && std::ranges::count(known, target.name, &Target::name) > 0)
    target.name = least->name;
  return target;
}

bool has_feature(const Target& target, std::string_view feature) {
  return std::ranges::count(target.features, feature) > 0;
}

bool covers(const Target& target, const Target& other) {
  return target.architecture == other.architecture &&
         std::ranges::all_of(other.features,
                             [&](const auto& feature) { return has_feature(target, feature); });
}

}  // namespace sureshot
