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
    {"vpmaddubsw", U8, I8, I16, 2, 2, 1, "ssse3"},  // only for sums that fit 16 bits
    {"vpdpwssd", I16, I16, I32, 2, 1, 1, "avx512vnni"},
    {"vpdpwssd", I16, I16, I32, 2, 1, 1, "avxvnni"},
    {"vpmaddwd", I16, I16, I32, 2, 2, 1, "sse2"},
    {"vdpbf16ps", BF16, BF16, F32, 2, 1, 1, "avx512bf16"},
    {"bfdot", BF16, BF16, F32, 2, 1, 1, "bf16"},
    {"smlal", I16, I16, I32, 1, 1, 1, "neon"},
    {"fma", F32, F32, F32, 1, 1, 1},
    {"fma", F64, F64, F64, 1, 1, 1},
    {"mul", I32, I32, I32, 1, 3, 2},
});

constexpr DotInstruction on_gpu(std::string_view name, DType left, DType right, int64_t depth,
                                int64_t capability, int64_t rows = 1, int64_t columns = 1) {
  const DType total = left == I8 || left == U8 ? I32 : F32;
  return {name, left, right, total, depth, 1, 1, {}, INT64_MAX, capability, rows, columns};
}

// name, left, right, depth, capability, rows, columns; the fastest first
constexpr auto kGpuDots = std::to_array<DotInstruction>({
    on_gpu("mma.sync", F16, F16, 16, 80, 16, 8),
    on_gpu("mma.sync", F16, F16, 8, 75, 16, 8),
    on_gpu("mma.sync", BF16, BF16, 16, 80, 16, 8),
    on_gpu("mma.sync", F32, F32, 8, 80, 16, 8),
    on_gpu("mma.sync", I8, I8, 32, 80, 16, 8),
    on_gpu("mma.sync", I8, U8, 32, 80, 16, 8),
    on_gpu("mma.sync", U8, I8, 32, 80, 16, 8),
    on_gpu("mma.sync", U8, U8, 32, 80, 16, 8),
    on_gpu("mma.sync", I8, I8, 16, 75, 8, 8),
    on_gpu("mma.sync", I8, U8, 16, 75, 8, 8),
    on_gpu("mma.sync", U8, I8, 16, 75, 8, 8),
    on_gpu("mma.sync", U8, U8, 16, 75, 8, 8),
    on_gpu("dp4a", I8, I8, 4, 61),
    on_gpu("dp4a", I8, U8, 4, 61),
    on_gpu("dp4a", U8, I8, 4, 61),
    on_gpu("dp4a", U8, U8, 4, 61),
});

const DotInstruction* gpu_dot_of(const Gpu& gpu, DType left, DType right, bool takes_tile) {
  const auto* found = std::ranges::find_if(kGpuDots, [&](const DotInstruction& dot) {
    return dot.first == left && dot.second == right && dot.capability <= gpu.capability &&
           (dot.rows > 1) == takes_tile;
  });
  return found == kGpuDots.end() ? nullptr : found;
}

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

const DotInstruction* tile_dot_of(const Gpu& gpu, DType left, DType right) {
  return gpu_dot_of(gpu, left, right, /*takes_tile=*/true);
}

const DotInstruction* thread_dot_of(const Gpu& gpu, DType left, DType right) {
  return gpu_dot_of(gpu, left, right, /*takes_tile=*/false);
}

}  // namespace sureshot
