#include "passes/choose_chains.h"

#include <algorithm>
#include <limits>

namespace sureshot {
namespace {

// What one more launch is worth, in floating-point operations.
constexpr double kCallWork = 2e4;       // on a CPU: a call that starts with cold registers and branches
constexpr double kCompiledWork = 2e5;   // where speed is the goal, its time to compile counts too
constexpr double kGpuLaunchWork = 3e7;  // what a GPU does in the few microseconds between two launches

constexpr int64_t kStripsAtOnce = 2;  // on a CPU: memory counts most on small machines, which have few cores

constexpr double kMostWork = 1.2;   // over that of the graph without strips
constexpr double kPriceOfWork = 2;  // the share of memory that a share of work has to save

// How the search tightens its two limits, and the arena below which nothing is left to gain.
constexpr double kArenaStep = 0.93;
constexpr double kStripStep = 0.85;
constexpr int64_t kLeastArena = 16 << 10;

/// Stretches that hold each node once.
struct Cover {
  std::vector<const Stretch*> stretches;
  int64_t arena_bytes = 0;
  int64_t strip_bytes = 0;
  double work = 0;

  void add(const Stretch& stretch) {
    stretches.push_back(&stretch);
    arena_bytes = std::max(arena_bytes, stretch.arena_bytes);
    strip_bytes = std::max(strip_bytes, stretch.strip_bytes);
    work += stretch.work;
  }

  std::vector<Chain> chains(const Lifetimes& lifetimes) const {
    std::vector<Chain> all;
    for (const Stretch* stretch : stretches) {
      if (!stretch->strip.empty()) all.push_back(stretch->chain(lifetimes));
    }
    return all;
  }
};

/// A shortest path over the positions. The stretches are in the order of their last nodes.
std::optional<Cover> cheapest_cover(std::span<const Stretch> stretches, int nodes, int64_t arena_limit,
                                    int64_t strip_limit) {
  std::vector work{0.0};
  work.resize(nodes + 1, std::numeric_limits<double>::infinity());
  std::vector<const Stretch*> way_to(nodes + 1);
  for (const Stretch& stretch : stretches) {
    const double total = work[stretch.first] + stretch.work;
    if (stretch.arena_bytes > arena_limit || stretch.strip_bytes > strip_limit ||
        total >= work[stretch.last + 1])
      continue;
    work[stretch.last + 1] = total;
    way_to[stretch.last + 1] = &stretch;
  }
  if (way_to.back() == nullptr) return std::nullopt;
  Cover cover;
  for (int end = nodes; end > 0; end = way_to[end]->first) cover.add(*way_to[end]);
  return cover;
}

}  // namespace

std::vector<Chain> leanest_chains(const Graph& graph, const Target& target) {
  const StripCosts costs = target.gpu ? StripCosts{.launch = kGpuLaunchWork, .holds_weights = true}
                                      : StripCosts{.launch = kCallWork, .at_once = kStripsAtOnce};
  const Lifetimes lifetimes(graph);
  const std::vector<Stretch> stretches = find_chains(graph, lifetimes, costs);
  Cover plain;
  for (const Stretch& stretch : stretches) {
    if (stretch.strip.empty()) plain.add(stretch);
  }
  const auto price = [&](const Cover& cover) {
    return (cover.arena_bytes + costs.at_once * cover.strip_bytes) *
           (1 + kPriceOfWork * (cover.work / plain.work - 1));
  };

  // Both limits are tightened until no cover fits.
  Cover best = plain;
  int64_t arena_limit = plain.arena_bytes;
  for (bool fits = true; fits && arena_limit >= kLeastArena;) {
    fits = false;
    arena_limit = static_cast<int64_t>(arena_limit * kArenaStep);
    for (int64_t strip_limit = plain.arena_bytes / costs.at_once; strip_limit > 0;) {
      const std::optional<Cover> cover =
          cheapest_cover(stretches, lifetimes.size(), arena_limit, strip_limit);
      if (!cover || cover->work > kMostWork * plain.work) break;
      fits = true;
      strip_limit = static_cast<int64_t>(cover->strip_bytes * kStripStep);
      if (price(*cover) < price(best)) best = *cover;
    }
  }
  return best.chains(lifetimes);
}

std::vector<Chain> fastest_chains(const Graph& graph, const Target& target) {
  if (target.gpu) return {};
  const Lifetimes lifetimes(graph);
  const std::vector<Stretch> stretches =
      find_chains(graph, lifetimes, {.launch = kCompiledWork, .cpu = target});
  return cheapest_cover(stretches, lifetimes.size(), INT64_MAX, INT64_MAX)
      .value_or(Cover())
      .chains(lifetimes);
}

}  // namespace sureshot
