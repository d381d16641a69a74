#include "passes/find_chains.h"

#include <algorithm>
#include <array>
#include <set>

#include "graph/segments.h"
#include "passes/regions.h"
#include "support/arithmetic.h"
#include "target/imbalance.h"

namespace sureshot {
namespace {

constexpr int kLongestChain = 12;
constexpr int64_t kFewestStrips = 4;
constexpr int64_t kMostStrips = 256;
constexpr int64_t kMostHeads = 32;
constexpr double kWorkOfAnElement = 16;  // beside its arithmetic: it is stored, and loaded again
constexpr double kWorkOfAnInputByte = 1;

// Cycles to move a byte that has left the L2 cache. Other cores share the L3, so only a part of it is sure.
constexpr double kCyclesFromL3 = 0.09;      // within a quarter of it
constexpr double kCyclesFromEither = 0.15;  // within half
constexpr double kCyclesFromMemory = 0.35;

int64_t count_strips(const Shape& shape, const std::vector<int64_t>& strip) {
  int64_t count = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) count *= ceil_div(shape[axis].value(), strip[axis]);
  return count;
}

/// From `strip` down: the inner axes stay as they are, one is cut, and the outer go one granule at a time.
void add_strip_sizes(const Value& value, std::vector<int64_t> strip, std::set<std::vector<int64_t>>& sizes) {
  for (const int axis : std::span(value.order).first(value.order.size() - 1)) {
    const int64_t granule = granule_of(*value.node(), axis);
    const int64_t all = ceil_div(strip[axis], granule);
    for (int64_t height = all; height >= 1; height = std::min(height - 1, height * 3 / 4)) {
      height = ceil_div(all, ceil_div(all, height));
      strip[axis] = std::min(height * granule, strip[axis]);
      const int64_t count = count_strips(value.shape, strip);
      if (count > kMostStrips) return;
      if (count >= kFewestStrips) sizes.insert(strip);
    }
  }
}

/// Strips that are contiguous in memory, and those that take one value of a short inner axis, such as one
/// head.
std::set<std::vector<int64_t>> strip_sizes(const Value& value) {
  std::set<std::vector<int64_t>> sizes;
  if (element_count(value.shape) == 0 || value.order.empty()) return sizes;
  std::vector<int64_t> strip = values_of(value.shape);
  add_strip_sizes(value, strip, sizes);
  if (value.order.size() < 3) return sizes;
  const int inner = value.order.end()[-2];
  if (std::exchange(strip[inner], 1) <= kMostHeads && granule_of(*value.node(), inner) == 1)
    add_strip_sizes(value, strip, sizes);
  return sizes;
}

/// The one with the widest halo.
Region middle_strip(const Shape& shape, const std::vector<int64_t>& strip) {
  Region region;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t begin = (ceil_div(shape[axis].value(), strip[axis]) - 1) / 2 * strip[axis];
    region.push_back({begin, begin + strip[axis] - 1});
  }
  return region;
}

class Finder {
 public:
  Finder(const Graph& graph, const Lifetimes& lifetimes, const StripCosts& costs)
      : graph_(graph), lifetimes_(lifetimes), segments_(segments_of(graph)), costs_(costs) {}

  std::vector<Stretch> run() && {
    for (int last = 0; last < lifetimes_.size(); ++last) {
      const Value& value = value_at(last);
      flops_.push_back(te::count_flops(value.node()->program).planned());
      const Demand all = demand_of(last, whole(value.shape));
      found_.push_back(
          {.first = last,
           .last = last,
           .arena_bytes =
               lifetimes_.nodes[last].bytes_during + (costs_.holds_weights ? weight_bytes(last, all) : 0),
           .work = work_of(last, all) + traffic_of(bytes_of(value), lifetimes_.nodes[last].bytes_during)});
      if (!can_cut(last)) continue;
      for (const std::vector<int64_t>& strip : strip_sizes(value)) add_chains(last, strip);
    }
    return std::move(found_);
  }

 private:
  const Value& value_at(int node) const { return graph_[lifetimes_.nodes[node].value]; }

  bool can_cut(int node) const {
    const Node& definition = *value_at(node).node();
    return is_fixed(graph_, definition) && !definition.program.is_procedure();
  }

  Demand demand_of(int node, const Region& region) const {
    Demand demand(graph_, lifetimes_.nodes[node].value, region);
    demand.add(lifetimes_.nodes[node].value);
    return demand;
  }

  /// Whether a strip would leave a value few of the elements that lie side by side.
  bool cuts_vectors(ValueId id, const Demand& demand) const {
    constexpr int64_t kFewest = 32;
    const Value& value = graph_[id];
    if (value.order.empty()) return false;
    const int axis = value.order.back();
    return shape_of(demand.of(id))[axis].value() < std::min(value.shape[axis].value(), kFewest);
  }

  int64_t bytes_in(const Demand& demand, ValueId value) const {
    return elements_in(demand, value) * size_of(graph_[value].type);
  }

  /// The region of an open tensor reaches to its bound, so that one counts at its usual size.
  int64_t elements_in(const Demand& demand, ValueId value) const {
    const Shape& shape = graph_[value].shape;
    if (std::ranges::any_of(shape, &Dim::is_open)) return element_count(shape).planned();
    return element_count(shape_of(demand.of(value))).value();
  }

  int64_t weight_bytes(int node, const Demand& demand) const {
    int64_t bytes = 0;
    for (const ValueId input : value_at(node).node()->inputs) {
      if (graph_[input].constant() != nullptr && demand.has(input)) bytes += bytes_in(demand, input);
    }
    return bytes;
  }

  double work_of(int node, const Demand& demand) const {
    const Value& value = value_at(node);
    if (value.node()->joins_along) return 0;
    double input_bytes = 0;
    for (const ValueId input : value.node()->inputs)
      input_bytes += demand.has(input) ? bytes_in(demand, input) : 0;
    const double elements = elements_in(demand, lifetimes_.nodes[node].value);
    return elements / std::max<int64_t>(element_count(value.shape).planned(), 1) * flops_[node] +
           elements * kWorkOfAnElement + input_bytes * kWorkOfAnInputByte + costs_.launch;
  }

  /// What it adds to move these bytes, where they are among so many that are in use.
  double traffic_of(int64_t bytes, int64_t in_use) const {
    if (!costs_.cpu || in_use <= costs_.cpu->l2_bytes) return 0;
    const int64_t l3 = costs_.cpu->l3_bytes;
    const double cycles_of_a_byte = in_use <= l3 / 4   ? kCyclesFromL3
                                    : in_use <= l3 / 2 ? kCyclesFromEither
                                                       : kCyclesFromMemory;
    return bytes * cycles_of_a_byte * costs_.cpu->vector_bytes;  // as many operations as that in each cycle
  }

  /// Grows a chain backwards from its last node, for as long as nothing else reads what it takes in.
  void add_chains(int last, const std::vector<int64_t>& strip) {
    const Lifetimes::Entry& result = lifetimes_.nodes[last];
    const Region region = middle_strip(value_at(last).shape, strip);
    Demand demand = demand_of(last, region);
    if (demand.of(result.value) != region) return;

    const int64_t strips = count_strips(value_at(last).shape, strip);
    const double turns =
        costs_.cpu ? strips * imbalance_of(strips, costs_.cpu->cores) : round_up(strips, costs_.at_once);
    double work = 0;
    int64_t passed = 0;  // bytes, from node to node within a strip
    int64_t weights = 0;
    std::array<int64_t, kLongestChain> live{};  // within a strip, from the last node back
    int earliest_part = last;                   // a concatenation is a view only with its parts in the chain
    for (int node = last; node >= 0 && last - node < kLongestChain; --node) {
      const Lifetimes::Entry& entry = lifetimes_.nodes[node];
      const Node& definition = *value_at(node).node();
      if (node < last) {
        if (entry.last_reader > last || !can_cut(node) || !demand.has(entry.value) ||
            segments_[entry.value] != segments_[result.value] || element_count(value_at(node).shape) == 0)
          return;
        demand.add(entry.value);
        if (costs_.cpu && cuts_vectors(entry.value, demand)) return;
      }
      work += work_of(node, demand);
      weights += weight_bytes(node, demand);
      if (definition.joins_along) {
        if (entry.producers.size() < definition.inputs.size()) return;
        earliest_part = std::min(earliest_part, std::ranges::min(entry.producers));
      } else if (entry.block != result.block) {
        passed += bytes_in(demand, entry.value);
        const int end = std::min(lifetimes_.blocks[entry.block].users.back(), last);
        for (int at = node; at <= end; ++at) live.at(last - at) += bytes_in(demand, entry.value);
      }
      if (node == last || earliest_part < node) continue;

      const Lifetimes::Block& home = lifetimes_.blocks[result.block];
      const int64_t arena = entry.bytes_before + (home.writers.front() >= node ? home.bytes : 0);
      const int64_t held = std::ranges::max(live);
      const double traffic =
          (traffic_of(passed, held + weights / 2) + traffic_of(weights, weights) / 4) * turns +
          traffic_of(bytes_of(value_at(last)), arena);
      found_.push_back(
          {node, last, strip, arena + (costs_.holds_weights ? weights : 0), held, work * turns + traffic});
    }
  }

  const Graph& graph_;
  const Lifetimes& lifetimes_;
  std::vector<int> segments_;
  StripCosts costs_;
  std::vector<double> flops_;
  std::vector<Stretch> found_;
};

}  // namespace

Chain Stretch::chain(const Lifetimes& lifetimes) const {
  Chain result{.strip = strip};
  for (int node = first; node <= last; ++node) result.nodes.push_back(lifetimes.nodes[node].value);
  return result;
}

std::vector<Stretch> find_chains(const Graph& graph, const Lifetimes& lifetimes, const StripCosts& costs) {
  return Finder(graph, lifetimes, costs).run();
}

}  // namespace sureshot
