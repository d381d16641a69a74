#include "target/known.h"

namespace sureshot {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;

using Features = std::vector<std::string>;

Features extend(Features features, const Features& more) {
  features.insert(features.end(), more.begin(), more.end());
  return features;
}

Target with_extensions(Target level, const std::string& suffix, const Features& extensions) {
  level.name += "-" + suffix;
  level.features = extend(level.features, extensions);
  return level;
}

std::vector<Target> make_targets() {
  // The levels of the x86-64 psABI. LLVM keeps AVX-512 to 256 bits unless it is given "evex512".
  const Features v1{"cmov", "cx8", "fxsr", "mmx", "sse", "sse2"};
  const Features v2 = extend(v1, {"crc32", "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"});
  const Features v3 = extend(v2, {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"});
  const Features v4 = extend(v3, {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl", "evex512"});
  const Features arm{"fp-armv8", "neon"};

  // name, architecture, features, vector bytes, vector registers, L1, L2, L3
  const Target x86_v2{"x86-64-v2", Architecture::X86_64, v2, 16, 16, 32 * kKiB, 256 * kKiB, 8 * kMiB};
  const Target x86_v3{"x86-64-v3", Architecture::X86_64, v3, 32, 16, 32 * kKiB, 512 * kKiB, 16 * kMiB};
  const Target x86_v4{"x86-64-v4", Architecture::X86_64, v4, 64, 32, 32 * kKiB, 1 * kMiB, 32 * kMiB};
  const Target aarch64{"aarch64", Architecture::AArch64, arm, 16, 32, 64 * kKiB, 512 * kKiB, 4 * kMiB};

  // AVX-VNNI came after AVX-512's VNNI, and neither implies the other.
  return {
      x86_v2,
      x86_v3,
      with_extensions(x86_v3, "vnni", {"avxvnni"}),
      x86_v4,
      with_extensions(x86_v4, "vnni", {"avx512vnni"}),
      with_extensions(x86_v4, "bf16", {"avx512vnni", "avx512bf16"}),
      aarch64,
      with_extensions(aarch64, "dot", {"dotprod"}),
      with_extensions(aarch64, "i8mm", {"dotprod", "i8mm"}),
      with_extensions(aarch64, "bf16", {"dotprod", "i8mm", "bf16"}),
  };
}

}  // namespace

std::span<const Target> known_targets() {
  static const std::vector<Target> targets = make_targets();
  return targets;
}

std::string_view name_of(Architecture architecture) {
  return architecture == Architecture::X86_64 ? "x86-64" : "aarch64";
}

}  // namespace sureshot
