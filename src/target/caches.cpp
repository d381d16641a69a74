#include "target/caches.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <vector>

namespace sureshot {
namespace {

namespace fs = std::filesystem;

/// In order of strength. Not every kernel rates its cores, so the caches decide next, from L1 on: an
/// efficiency core has the smaller L1, though the L2 that it shares with its neighbours may be the larger.
struct Core {
  int64_t capacity = 0;
  CacheBytes caches{};

  auto operator<=>(const Core&) const = default;
};

Core read_core(const fs::path& folder) {
  Core core;
  std::ifstream(folder / "cpu_capacity") >> core.capacity;
  for (int index = 0;; ++index) {
    const fs::path cache = folder / fmt::format("cache/index{}", index);
    size_t level = 0;
    std::string type;
    int64_t kibibytes = 0;
    if (!(std::ifstream(cache / "level") >> level)) return core;
    std::ifstream(cache / "type") >> type;
    if (type == "Instruction" || level < 1 || level > core.caches.size()) continue;
    std::ifstream(cache / "size") >> kibibytes;
    core.caches[level - 1] = kibibytes * 1024;
  }
}

/// A core that is offline has no caches, and neither has a folder that is no core's.
std::vector<Core> read_cores(const fs::path& cpus) {
  std::vector<Core> cores;
  std::error_code error;
  for (fs::directory_iterator entry(cpus, error), end; entry != end; entry.increment(error)) {
    if (const Core core = read_core(entry->path()); core.caches != CacheBytes{}) cores.push_back(core);
  }
  return cores;
}

}  // namespace

CacheBytes choose_caches(const fs::path& cpus, const std::optional<CacheBytes>& own) {
  const std::vector<Core> cores = read_cores(cpus);
  const bool are_alike = std::ranges::adjacent_find(cores, std::not_equal_to(), &Core::caches) == cores.end();
  if (own && are_alike) return *own;
  return cores.empty() ? CacheBytes{} : std::ranges::max(cores).caches;
}

}  // namespace sureshot
