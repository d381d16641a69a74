#ifdef __x86_64__

#include <cpuid.h>

#include "target/probe.h"

namespace sureshot {
namespace {

struct Registers {
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
};

/// All zero for a leaf that the CPU lacks.
Registers cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  Registers r;
  __get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
  return r;
}

/// XCR0: the registers that the operating system saves when it switches threads. Others must not be used.
uint32_t saved_registers(const Registers& leaf1) {
  if ((leaf1.ecx & bit_OSXSAVE) == 0) return 0;
  uint32_t low = 0;
  asm("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

std::vector<std::string> probe_features() {
  const Registers leaf1 = cpuid(1);
  const Registers leaf7 = cpuid(7);
  const Registers leaf7_1 = leaf7.eax >= 1 ? cpuid(7, 1) : Registers();  // eax is the last subleaf
  const Registers extended = cpuid(0x80000001);
  const uint32_t saved = saved_registers(leaf1);
  const uint32_t ymm = (saved & 0x06) == 0x06 ? ~0U : 0;
  const uint32_t zmm = (saved & 0xe6) == 0xe6 ? ~0U : 0;

  const std::initializer_list<std::pair<const char*, uint32_t>> bits{
      {"cmov", leaf1.edx & bit_CMOV},
      {"cx8", leaf1.edx & bit_CMPXCHG8B},
      {"fxsr", leaf1.edx & bit_FXSAVE},
      {"mmx", leaf1.edx & bit_MMX},
      {"sse", leaf1.edx & bit_SSE},
      {"sse2", leaf1.edx & bit_SSE2},
      {"crc32", leaf1.ecx & bit_SSE4_2},
      {"cx16", leaf1.ecx & bit_CMPXCHG16B},
      {"popcnt", leaf1.ecx & bit_POPCNT},
      {"sahf", extended.ecx & bit_LAHF_LM},
      {"sse3", leaf1.ecx & bit_SSE3},
      {"sse4.1", leaf1.ecx & bit_SSE4_1},
      {"sse4.2", leaf1.ecx & bit_SSE4_2},
      {"ssse3", leaf1.ecx & bit_SSSE3},
      {"avx", leaf1.ecx & bit_AVX & ymm},
      {"avx2", leaf7.ebx & bit_AVX2 & ymm},
      {"bmi", leaf7.ebx & bit_BMI},
      {"bmi2", leaf7.ebx & bit_BMI2},
      {"f16c", leaf1.ecx & bit_F16C & ymm},
      {"fma", leaf1.ecx & bit_FMA & ymm},
      {"lzcnt", extended.ecx & bit_LZCNT},
      {"movbe", leaf1.ecx & bit_MOVBE},
      {"xsave", leaf1.ecx & bit_OSXSAVE},
      {"avx512bw", leaf7.ebx & bit_AVX512BW & zmm},
      {"avx512cd", leaf7.ebx & bit_AVX512CD & zmm},
      {"avx512dq", leaf7.ebx & bit_AVX512DQ & zmm},
      {"avx512f", leaf7.ebx & bit_AVX512F & zmm},
      {"avx512vl", leaf7.ebx & bit_AVX512VL & zmm},
      {"evex512", leaf7.ebx & bit_AVX512F & zmm},
      {"avxvnni", leaf7_1.eax & bit_AVXVNNI & ymm},
      {"avx512vnni", leaf7.ecx & bit_AVX512VNNI & zmm},
      {"avx512bf16", leaf7_1.eax & bit_AVX512BF16 & zmm},
  };
  std::vector<std::string> features;
  for (const auto& [name, present] : bits) {
    if (present != 0) features.emplace_back(name);
  }
  return features;
}

/// Intel and AMD list their caches in the same format, one to a subleaf, under different leaves.
std::optional<CacheBytes> probe_caches() {
  constexpr uint32_t kHybrid = 1 << 15;  // the cores are of several kinds, and each answers for its own
  if ((cpuid(7).edx & kHybrid) != 0) return std::nullopt;

  constexpr uint32_t kIntelLeaf = 4, kAmdLeaf = 0x8000001d, kMostCaches = 8;
  constexpr uint32_t kEndOfList = 0, kInstructionCache = 2;
  const uint32_t leaf = cpuid(kIntelLeaf).eax != 0 ? kIntelLeaf : kAmdLeaf;

  CacheBytes bytes{};
  for (uint32_t subleaf = 0; subleaf < kMostCaches; ++subleaf) {
    const Registers cache = cpuid(leaf, subleaf);
    const uint32_t type = cache.eax & 0x1f;
    const uint32_t level = cache.eax >> 5 & 0x7;
    if (type == kEndOfList) break;
    if (type == kInstructionCache || level < 1 || level > bytes.size()) continue;
    const int64_t ways = (cache.ebx >> 22) + 1;
    const int64_t partitions = (cache.ebx >> 12 & 0x3ff) + 1;
    const int64_t line_bytes = (cache.ebx & 0xfff) + 1;
    const int64_t sets = int64_t{cache.ecx} + 1;
    bytes[level - 1] = ways * partitions * line_bytes * sets;
  }
  return bytes;
}

}  // namespace

Probe probe_host() { return {Architecture::X86_64, probe_features(), probe_caches()}; }

}  // namespace sureshot

#endif
