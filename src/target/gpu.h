#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <span>

namespace sureshot {

/// An NVIDIA GPU as data.
struct Gpu {
  static constexpr int64_t kMostThreads = 1024;             ///< in a block
  static constexpr int64_t kMostBlocks = INT32_MAX;         ///< along a grid's first axis
  static constexpr int64_t kPlainSharedBytes = 48L * 1024;  ///< a kernel that needs more has to ask

  int64_t capability = 0;  ///< 90 for sm_90
  int64_t multiprocessors = 0;
  int64_t threads_per_sm = 0;
  int64_t blocks_per_sm = 0;
  int64_t registers_per_sm = 0;
  int64_t shared_bytes_per_sm = 0;
  int64_t shared_bytes_per_block = 0;
  int64_t fp32_per_cycle = 0;    ///< multiply-adds of one SM
  int64_t tensor_per_cycle = 0;  ///< likewise, on its tensor cores in fp16
  int64_t clock_mhz = 0;
  int64_t l2_bytes = 0;
  int64_t memory_gb_per_s = 0;

  bool operator==(const Gpu&) const = default;
};

/// A typical card of each compute capability, the oldest first.
std::span<const Gpu> known_gpus();

void to_json(nlohmann::json& json, const Gpu& gpu);
void from_json(const nlohmann::json& json, Gpu& gpu);

}  // namespace sureshot
