#include "target/target.h"

#include <algorithm>

#include "support/error.h"
#include "support/json.h"
#include "support/mapped_file.h"
#include "support/text.h"
#include "target/cuda_driver.h"
#include "target/extensions.h"
#include "target/json_integer.h"
#include "target/known.h"

namespace sureshot {
namespace {

constexpr int64_t kFirstVersion = 1;
constexpr int64_t kJsonVersion = 2;  // adds the cores; a target without them is still written as the first

Architecture architecture_named(const std::string& name) {
  for (const Target& known : known_targets()) {
    if (name_of(known.architecture) == name) return known.architecture;
  }
  refuse("the architecture {} is unknown", in_quotes(name));
}

/// A file may have been edited, and the code generator relies on what it says.
void check_instruction_set(const Target& target) {
  const auto any_relative = [&](const auto& predicate) {
    return std::ranges::any_of(known_targets(), [&](const Target& known) {
      return known.architecture == target.architecture && predicate(known);
    });
  };
  for (const std::string& feature : target.features) {
    if (!any_relative([&](const Target& known) { return has_feature(known, feature); })) {
      refuse("the feature {} is unknown for {}", in_quotes(feature), name_of(target.architecture));
    }
    // To LLVM, an extension implies the vectors of its level.
    const auto has_its_level = [&](const Target& known) {
      return has_feature(known, feature) && covers(target, level_of(known));
    };
    if (is_extension(feature) && !any_relative(has_its_level))
      refuse("the feature {} lacks those of the level that it extends", in_quotes(feature));
  }
  const auto provides_vectors = [&](const Target& known) {
    return known.vector_bytes == target.vector_bytes && known.vector_registers >= target.vector_registers &&
           covers(target, known);
  };
  if (!any_relative(provides_vectors)) {
    refuse("its features do not provide {} vector registers of {} bytes", target.vector_registers,
           target.vector_bytes);
  }
}

void check_generation(const Gpu& gpu) {
  if (const int64_t oldest = known_gpus().front().capability; gpu.capability < oldest)
    refuse("the GPU is sm_{}, and Sureshot needs sm_{} or newer", gpu.capability, oldest);
}

Target installed_gpu() {
  try {
    const cuda::Driver& driver = cuda::installed_driver();
    driver.start();
    const Gpu gpu = driver.describe(0);
    check_generation(gpu);
    return gpu_target(gpu);
  } catch (const UserError& error) {
    refuse(
        "the target \"cuda\" is this machine's GPU, but {}; to compile for another, name it, as in "
        "cuda:sm_90",
        error.what());
  }
}

Target read_target(const std::string& path) {
  const Bytes file = map_file(path);
  try {
    auto target = parse_json(file.span()).get<Target>();
    target.gpu ? check_generation(*target.gpu) : check_instruction_set(target);
    return target;
  } catch (const nlohmann::json::exception& error) {
    refuse("{}: not a target as `sureshot target` writes it: {}", path, error.what());
  } catch (const UserError& error) {
    refuse("{}: {}", path, error.what());
  }
}

}  // namespace

Target gpu_target(const Gpu& gpu) { return {.name = fmt::format("cuda:sm_{}", gpu.capability), .gpu = gpu}; }

Target find_target(const std::string& name) {
  if (name == "host") return host_target();
  if (name == "cuda") return installed_gpu();
  std::vector<Target> targets(known_targets().begin(), known_targets().end());
  std::ranges::transform(known_gpus(), std::back_inserter(targets), gpu_target);
  std::string names = "host, cuda";
  for (const Target& known : targets) {
    if (known.name == name) return known;
    names += ", " + known.name;
  }
  std::error_code ignored;
  if (name.ends_with(".json") || std::filesystem::is_regular_file(name, ignored)) return read_target(name);
  refuse("the target {} is unknown; choose one of {}, or a file from `sureshot target -o FILE.json`",
         in_quotes(name), names);
}

Target with_cores(Target target, int64_t cores) {
  if (cores == 0) return target;
  if (cores < 0 || cores > kMostCores) refuse("--cores takes 1 to {}, not {}", kMostCores, cores);
  if (target.gpu) refuse("--cores is for a CPU, and {} is a GPU", target.name);
  target.cores = cores;
  return target;
}

void to_json(nlohmann::json& json, const Target& target) {
  if (target.gpu) {
    json = {
        {"version", kFirstVersion}, {"name", target.name}, {"architecture", "cuda"}, {"gpu", *target.gpu}};
    return;
  }
  json = {{"version", target.cores > 0 ? kJsonVersion : kFirstVersion},
          {"name", target.name},
          {"architecture", name_of(target.architecture)},
          {"features", target.features},
          {"vector_bytes", target.vector_bytes},
          {"vector_registers", target.vector_registers},
          {"l1_bytes", target.l1_bytes},
          {"l2_bytes", target.l2_bytes},
          {"l3_bytes", target.l3_bytes}};
  if (target.cores > 0) json["cores"] = target.cores;
}

void from_json(const nlohmann::json& json, Target& target) {
  if (const int64_t version = integer_in_range(json, "version", 1, INT32_MAX); version > kJsonVersion) {
    refuse("the target has version {}, and this Sureshot reads up to {}; upgrade it", version, kJsonVersion);
  }
  constexpr int64_t kLargestCache = int64_t{1} << 36;
  target = {.name = json.at("name")};
  if (json.at("architecture") == "cuda") {
    target.gpu = json.at("gpu").get<Gpu>();
    return;
  }
  target.architecture = architecture_named(json.at("architecture").get<std::string>());
  json.at("features").get_to(target.features);
  target.vector_bytes = integer_in_range(json, "vector_bytes", 16, 64);
  target.vector_registers = integer_in_range(json, "vector_registers", 16, 32);
  target.l1_bytes = integer_in_range(json, "l1_bytes", 4096, kLargestCache);
  target.l2_bytes = integer_in_range(json, "l2_bytes", target.l1_bytes, kLargestCache);
  target.l3_bytes = integer_in_range(json, "l3_bytes", target.l2_bytes, kLargestCache);
  if (json.contains("cores")) target.cores = integer_in_range(json, "cores", 1, kMostCores);
}

}  // namespace sureshot
