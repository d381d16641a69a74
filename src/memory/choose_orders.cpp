#include "memory/choose_orders.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "memory/first_fit.h"
#include "memory/ordering.h"

namespace sureshot::memory {
namespace {

constexpr size_t kMostOrders = 6;  // a run may have to try them all
constexpr int64_t kMostAttempts = 12;
constexpr int kRoundsOfRepair = 16;
/// Each attempt visits every conflict some hundred times. So a network with more than this many gets just
/// one.
constexpr int64_t kConflictsOfAllAttempts = 2'000'000;

Order by_offset(std::span<const int64_t> offsets) {
  Order order(offsets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int buffer) { return offsets[buffer]; });
  return order;
}

/// Orders that may suit one sample.
class Proposer {
 public:
  explicit Proposer(std::span<const Life> lives)
      : lives_(lives), conflicts_(find_conflicts(timeline_of(buffers_of(lives)))) {}

  std::vector<Order> orders_for(const Sample& sample) const {
    constexpr int64_t kSearchSteps = 500'000;
    const std::vector<Buffer> buffers = buffers_of(lives_, sample);
    const int64_t bound = peak_live_bytes(buffers, timeline_of(buffers));
    const Order planned = by_offset(plan_arena(buffers, 1, {bound + bound / 64, kSearchSteps}).offsets);
    std::vector<Order> orders{planned, survivors_first(planned)};
    for (const bool sinks_survivors : {false, true})
      orders.push_back(repaired(buffers, bound, sinks_survivors));
    return orders;
  }

 private:
  bool outlives_its_stage(int buffer) const {
    return std::ranges::any_of(conflicts_[buffer],
                               [&](int other) { return lives_[other].stage > lives_[buffer].stage; });
  }

  /// What later stages must leave in place is least in their way at the bottom, with the longest life lowest.
  Order survivors_first(Order order) const {
    const auto rest = std::ranges::stable_partition(order, [&](int i) { return outlives_its_stage(i); });
    std::ranges::stable_sort(order.begin(), rest.begin(), std::greater(),
                             [&](int i) { return lives_[i].last_step; });
    return order;
  }

  /// The planner's squeaky-wheel search, but in stages, which the planner does not know. It begins with the
  /// largest first, which tends to hold up at other sizes too.
  Order repaired(std::span<const Buffer> buffers, int64_t bound, bool sinks_survivors) const {
    std::vector<double> priorities;
    for (const Buffer& buffer : buffers) priorities.push_back(static_cast<double>(buffer.size));
    std::vector<int64_t> best;
    for (int round = 0; round < kRoundsOfRepair; ++round) {
      Order order = sinks_survivors ? survivors_first(highest_first(priorities)) : highest_first(priorities);
      std::ranges::stable_sort(order, {}, [&](int i) { return lives_[i].stage; });
      const std::vector<int64_t> offsets = place_first_fit(buffers, conflicts_, order);
      if (round == 0 || height_of(buffers, offsets) < height_of(buffers, best)) best = offsets;
      if (height_of(buffers, best) <= bound) break;
      blame(buffers, offsets, bound, priorities);
    }
    return by_offset(best);
  }

  /// Those that end above the bound, and those of earlier stages that are in their way.
  void blame(std::span<const Buffer> buffers, std::span<const int64_t> offsets, int64_t bound,
             std::span<double> priorities) const {
    std::vector<bool> is_blamed(buffers.size());
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (offsets[i] + buffers[i].size <= bound) continue;
      is_blamed[i] = true;
      for (const int other : conflicts_[i]) {
        if (lives_[other].stage < lives_[i].stage) is_blamed[other] = true;
      }
    }
    for (size_t i = 0; i < buffers.size(); ++i) priorities[i] *= is_blamed[i] ? 2 : 1;
  }

  std::span<const Life> lives_;
  Conflicts conflicts_;
};

/// Some orders, and how they fare.
struct Trial {
  Trial() = default;
  Trial(std::span<const Life> lives, std::span<const Sample> samples, std::vector<Order> tried)
      : orders(std::move(tried)), cost(0) {
    Placer placer(lives, orders);
    for (const Sample& sample : samples) {
      const Height height = placer.place_all(sample);
      const double waste = static_cast<double>(height.bytes - height.lower_bound_bytes) /
                           static_cast<double>(std::max<int64_t>(height.lower_bound_bytes, 1));
      wastes.push_back(height.is_tight() ? 0 : waste);
      cost += waste * waste;
    }
  }

  std::vector<Order> orders;
  std::vector<double> wastes;  // of each sample, as a share of its bound; 0 if it is tight
  double cost = std::numeric_limits<double>::infinity();
};

/// The first order that is tight for a stage decides where its survivors lie, so a new one is tried at both
/// ends.
Trial extended(const Trial& present, std::span<const Order> proposals, std::span<const Life> lives,
               std::span<const Sample> samples) {
  Trial best = present;
  for (auto proposal = proposals.begin(); proposal != proposals.end(); ++proposal) {
    if (std::find(proposals.begin(), proposal, *proposal) != proposal) continue;
    for (const bool leads : {false, true}) {
      std::vector<Order> orders = present.orders;
      orders.insert(leads ? orders.begin() : orders.end(), *proposal);
      if (Trial trial(lives, samples, std::move(orders)); trial.cost < best.cost) best = std::move(trial);
    }
  }
  return best;
}

}  // namespace

std::vector<Order> choose_orders(std::span<const Life> lives, std::span<const Sample> samples) {
  const int64_t conflicts = count_conflicts(timeline_of(buffers_of(lives)));
  const int64_t attempts = std::clamp<int64_t>(kConflictsOfAllAttempts / (conflicts + 1), 1, kMostAttempts);
  const Proposer proposer(lives);
  std::vector<bool> is_tried(samples.size());
  Trial best;
  for (size_t attempt = 0, worst = 0; attempt < attempts && best.orders.size() < kMostOrders; ++attempt) {
    best = extended(best, proposer.orders_for(samples[worst]), lives, samples);
    is_tried[worst] = true;
    for (size_t i = 0; i < samples.size(); ++i) {
      if (!is_tried[i] && (is_tried[worst] || best.wastes[i] > best.wastes[worst])) worst = i;
    }
    if (is_tried[worst] || best.wastes[worst] == 0) break;
  }
  return best.orders;
}

}  // namespace sureshot::memory
