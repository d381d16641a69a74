#include "target/dot.h"

#include <algorithm>
#include <array>

namespace sureshot {
namespace {

using enum DType;

// vpmaddubsw adds pairs of products in 16 bits, and saturates.
constexpr int64_t kHalfOfInt16 = INT16_MAX / 2;

// name, first, second, total, depth, operations, multiplies, feature, largest product
constexpr auto kDots = std::to_array<DotInstruction>({
    {"vpdpbusd", U8, I8, I32, 4, 1, 1, "avx512vnni"},
    {"vpdpbusd", U8, I8, I32, 4, 1, 1, "avxvnni"},
    {"usdot", U8, I8, I32, 4, 1, 1, "i8mm"},
    {"sdot", I8, I8, I32, 4, 1, 1, "dotprod"},
    {"vpmaddubsw", U8, I8, I32, 4, 3, 2, "ssse3", kHalfOfInt16},
    {"vpdpwssd", I16, I16, I32, 2, 1, 1, "avx512vnni"},
    {"vpdpwssd", I16, I16, I32, 2, 1, 1, "avxvnni"},
    {"vpmaddwd", I16, I16, I32, 2, 2, 1, "sse2"},
    {"vdpbf16ps", BF16, BF16, F32, 2, 1, 1, "avx512bf16"},
    {"bfdot", BF16, BF16, F32, 2, 1, 1, "bf16"},
    {"smlal", I16, I16, I32, 1, 1, 1, "neon"},
    {"fma", F32, F32, F32, 1, 1, 1},
    {"mul", I32, I32, I32, 1, 3, 2},
});

std::vector<DotInstruction> dots_with(const std::vector<std::string>& features) {
  std::vector<DotInstruction> dots;
  std::ranges::copy_if(kDots, std::back_inserter(dots), [&](const DotInstruction& dot) {
    return dot.feature.empty() || std::ranges::count(features, dot.feature) > 0;
  });
  return dots;
}

}  // namespace

std::vector<DotInstruction> dots_of(const Target& target) { return dots_with(target.features); }

std::vector<DotInstruction> planned_dots_of(const Target& target) {
  return dots_with(target.imitates.empty() ? target.features : target.imitates);
}

}  // namespace sureshot
