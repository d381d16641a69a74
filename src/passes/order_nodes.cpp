#include "passes/order_nodes.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "graph/segments.h"
#include "passes/lifetimes.h"
#include "passes/prune.h"

namespace sureshot {
namespace {

constexpr int kWindow = 64;
constexpr int kMostChoices = 8;
constexpr size_t kBeamWidth = 32;

/// The nodes that have run: all before `first`, and those after it that `later` has a bit for.
struct State {
  int first = 0;
  uint64_t later = 0;
  int64_t peak = 0;
  int64_t live = 0;
  int move = -1;  ///< the last on the way here

  bool has(int node) const {
    return node < first || (node < first + kWindow && (later >> (node - first) & 1) != 0);
  }

  void add(int node) {
    later |= uint64_t{1} << (node - first);
    const int done = std::countr_one(later);
    first += done;
    later = done < kWindow ? later >> done : 0;
  }
};

class Search {
 public:
  explicit Search(const Lifetimes& lifetimes) : lifetimes_(lifetimes), given_peak_(lifetimes.peak()) {}

  /// Empty if it finds nothing better.
  std::vector<ValueId> run() && {
    std::vector<State> beam(1);
    for (int done = 0; done < lifetimes_.size() && !beam.empty(); ++done) beam = advance(beam);
    std::vector<ValueId> order;
    for (int move = beam.empty() ? -1 : beam.front().move; move >= 0; move = moves_[move].previous)
      order.push_back(lifetimes_.nodes[moves_[move].node].value);
    std::ranges::reverse(order);
    return order;
  }

 private:
  struct Move {
    int node = 0;
    int previous = -1;
  };

  std::vector<State> advance(const std::vector<State>& beam) {
    std::vector<std::pair<State, int>> options;  // with the node that ran
    for (const State& state : beam) {
      const int end = std::min(state.first + kWindow, lifetimes_.size());
      for (int node = state.first, choices = 0; node < end && choices < kMostChoices; ++node) {
        const auto has = [&](int other) { return state.has(other); };
        if (has(node) || !std::ranges::all_of(lifetimes_.nodes[node].producers, has)) continue;
        ++choices;
        if (const State next = after(state, node); next.peak < given_peak_) options.emplace_back(next, node);
      }
    }
    std::ranges::stable_sort(
        options, {}, [](const auto& option) { return std::pair(option.first.peak, option.first.live); });

    std::vector<State> kept;
    for (auto& [state, node] : options) {
      const auto is_same = [&state = state](const State& other) {
        return other.first == state.first && other.later == state.later;
      };
      if (kept.size() == kBeamWidth) break;
      if (std::ranges::any_of(kept, is_same)) continue;
      moves_.push_back({node, state.move});
      kept.emplace_back(state).move = static_cast<int>(moves_.size()) - 1;
    }
    return kept;
  }

  State after(const State& before, int node) const {
    const Lifetimes::Entry& entry = lifetimes_.nodes[node];
    State state = before;
    state.add(node);
    const auto has_begun = [&](int block) {
      for (const int writer : lifetimes_.blocks[block].writers) {
        if (before.has(writer) || writer >= before.first + kWindow) return before.has(writer);
      }
      return false;
    };
    const auto has_ended = [&](int block) {
      for (const int user : std::views::reverse(lifetimes_.blocks[block].users)) {
        if (!state.has(user) || user < state.first) return state.has(user);
      }
      return true;
    };

    if (!has_begun(entry.block)) state.live += lifetimes_.blocks[entry.block].bytes;
    state.peak =
        std::max(state.peak, std::ranges::any_of(entry.overwritable, has_ended) ? before.live : state.live);
    for (const int block : entry.blocks | std::views::filter(has_ended))
      state.live -= lifetimes_.blocks[block].bytes;
    return state;
  }

  const Lifetimes& lifetimes_;
  int64_t given_peak_;
  std::vector<Move> moves_;
};

Graph in_order_of_segments(Graph graph) {
  std::vector<ValueId> order;
  for (const std::vector<ValueId>& nodes : nodes_by_segment(graph))
    std::ranges::copy(nodes, std::back_inserter(order));
  return prune(std::move(graph), order);
}

}  // namespace

Graph order_nodes(Graph graph) {
  // The search sees only a window of the order that it is given, so it starts from depth first if that is
  // better.
  std::vector<ValueId> outputs;
  for (const Port& port : graph.outputs) outputs.push_back(port.value);
  Lifetimes lifetimes(graph);
  Graph depth_first = prune(graph, outputs);
  if (Lifetimes other(depth_first); other.peak() < lifetimes.peak()) {
    graph = std::move(depth_first);
    lifetimes = std::move(other);
  }
  const std::vector<ValueId> better = Search(lifetimes).run();
  return in_order_of_segments(prune(std::move(graph), better));
}

}  // namespace sureshot
