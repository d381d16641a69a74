#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "target/gpu.h"

namespace sureshot {

enum class Architecture : uint8_t { X86_64, AArch64 };

/// A machine as data: what its code may use, and what a schedule has to fit.
struct Target {
  std::string name;  ///< "x86-64-v3", say; the host takes the name of the highest level that it has
  Architecture architecture = Architecture::X86_64;
  std::vector<std::string> features;  ///< instruction sets, by LLVM's names; a machine needs them all
  int64_t vector_bytes = 0;
  int64_t vector_registers = 0;
  int64_t l1_bytes = 0;    ///< data cache of one core
  int64_t l2_bytes = 0;    ///< of one core
  int64_t l3_bytes = 0;    ///< shared
  std::optional<Gpu> gpu;  ///< if set, the fields above mean nothing, but for the name
  /// The features of a better CPU whose weights it shares in one artifact, if there is one. It then follows
  /// that one's dot instructions, in their portable form where it must.
  std::vector<std::string> imitates;
  int64_t cores = 0;  ///< that will share a run, if the user has said so

  bool operator==(const Target&) const = default;
};

constexpr int64_t kMostCores = 1024;

/// It has no cores, so that its artifacts are the same under any quota.
Target host_target();
/// Under a name such as "cuda:sm_90".
Target gpu_target(const Gpu& gpu);

/// Resolves `--target`: "host", "cuda" for the first GPU here, a known name, or the path of a file that
/// `sureshot target` wrote.
Target find_target(const std::string& name);

/// Applies `--cores`, unless that is 0.
Target with_cores(Target target, int64_t cores);

/// What code for a CPU `target` needs and this machine lacks: the architecture, or features.
std::vector<std::string> missing_on_host(const Target& target);

void to_json(nlohmann::json& json, const Target& target);
void from_json(const nlohmann::json& json, Target& target);

}  // namespace sureshot
