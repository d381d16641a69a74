#include "memory/choose_orders.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <set>

#include "memory/first_fit.h"
#include "memory/ordering.h"

namespace sureshot::memory {
namespace {

constexpr size_t kMostOrders = 6;  // a run may have to try them all
constexpr int64_t kMostAttempts = 12;
/// Comparing orders at all samples would be slow. These first ones do it, and those that have fared worst.
constexpr size_t kFirstJudges = 32;
constexpr int kRoundsOfRepair = 16;
/// Each attempt visits every conflict some hundred times. So a network with more than this many gets just
/// one.
constexpr int64_t kConflictsOfAllAttempts = 500'000;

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

/// As a share of the bound.
double waste_of(const Height& height) {
  return static_cast<double>(height.bytes - height.lower_bound_bytes) /
         static_cast<double>(std::max<int64_t>(height.lower_bound_bytes, 1));
}

class Chooser {
 public:
  Chooser(std::span<const Life> lives, std::span<const Sample> samples)
      : lives_(lives), samples_(samples), proposer_(lives), is_tried_(samples.size()) {
    for (size_t i = 0; i < std::min(samples.size(), kFirstJudges); ++i) judges_.insert(i);
  }

  std::vector<Order> run(int64_t attempts) && {
    for (std::optional<size_t> worst = 0; worst; worst = worst_untried()) {
      is_tried_[*worst] = true;
      judges_.insert(*worst);
      add_best_of(proposer_.orders_for(samples_[*worst]));
      if (--attempts == 0 || orders_.size() == kMostOrders) break;
    }
    return std::move(orders_);
  }

 private:
  double cost_of(std::span<const Order> orders) const {
    if (orders.empty()) return std::numeric_limits<double>::infinity();
    Placer placer(lives_, orders);
    double cost = 0;
    for (const size_t judge : judges_) {
      const double waste = waste_of(placer.place_all(samples_[judge]));
      cost += waste * waste;
    }
    return cost;
  }

  /// The first order that is tight for a stage decides where its survivors lie, so each is tried at both
  /// ends.
  void add_best_of(std::span<const Order> proposals) {
    const std::vector<Order> present = orders_;
    double least = cost_of(present);
    for (auto proposal = proposals.begin(); proposal != proposals.end() && least > 0; ++proposal) {
      if (std::find(proposals.begin(), proposal, *proposal) != proposal) continue;
      for (const size_t position : std::set<size_t>{0, present.size()}) {
        std::vector<Order> orders = present;
        orders.insert(orders.begin() + static_cast<ptrdiff_t>(position), *proposal);
        if (const double cost = cost_of(orders); cost < least) {
          least = cost;
          orders_ = std::move(orders);
        }
      }
    }
  }

  /// Nothing if all of those are tight.
  std::optional<size_t> worst_untried() const {
    Placer placer(lives_, orders_);
    std::optional<size_t> worst;
    double most = 0;
    for (size_t i = 0; i < samples_.size(); ++i) {
      const Height height = placer.place_all(samples_[i]);
      if (is_tried_[i] || height.is_tight() || waste_of(height) <= most) continue;
      worst = i;
      most = waste_of(height);
    }
    return worst;
  }

  std::span<const Life> lives_;
  std::span<const Sample> samples_;
  Proposer proposer_;
  std::set<size_t> judges_;  // the samples at which orders are compared
  std::vector<bool> is_tried_;
  std::vector<Order> orders_;
};

}  // namespace

std::vector<Order> choose_orders(std::span<const Life> lives, std::span<const Sample> samples) {
  const int64_t conflicts = count_conflicts(timeline_of(buffers_of(lives)));
  return Chooser(lives, samples)
      .run(std::clamp<int64_t>(kConflictsOfAllAttempts / (conflicts + 1), 1, kMostAttempts));
}

}  // namespace sureshot::memory
