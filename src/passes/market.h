#pragma once

#include <functional>
#include <map>

#include "graph/graph.h"

namespace sureshot {

/// The microseconds that flattened kernels would take.
using Judge = std::function<std::vector<double>(std::span<const te::Kernel>)>;

/// Where passes offer ways to compute a value, and the one with the lowest predicted total is put in the
/// graph. The values that only the others needed are left for `prune`.
class Market {
 public:
  /// By value, the order that it will have in memory, whatever its own.
  using Orders = std::map<ValueId, std::vector<int>>;
  using Rewrite = std::function<std::optional<Value>()>;

  Market(Graph& graph, Judge judge, Orders imposed = {});

  bool has_offer(ValueId id) const { return offers_.contains(id); }
  /// Has the ways to compute a value judged at these sizes too, which then count as much as the usual ones.
  void also_judge_at(ValueId id, std::vector<int64_t> sizes) { other_sizes_[id] = std::move(sizes); }

  /// `others` are the values whose time counts with this way's: those that only it needs, or that it changes.
  /// Its total is multiplied by `margin`.
  void offer(ValueId id, const Value& result, std::span<const ValueId> others = {}, double margin = 1);
  /// Offers what `rewrite` gives, with the values that it adds to the graph, beside the value as it is.
  void offer(ValueId id, double margin, const Rewrite& rewrite, std::span<const ValueId> others = {});

  /// Decides among the offers so far. More may follow.
  void settle();

  const std::vector<int>& order_of(ValueId id) const;
  /// A computed value's kernel, flattened, as it is judged.
  te::Kernel kernel_of(ValueId id) const;

 private:
  using Sizes = std::vector<int64_t>;

  struct Offer {
    Value result;
    std::vector<std::vector<size_t>> runs;  ///< its kernels, at each of the sizes that it is judged at
    double margin;
  };

  te::Kernel unflattened(ValueId id) const;
  size_t number_of(ValueId id, const Sizes& sizes);

  Graph& graph_;
  Judge judge_;
  Orders imposed_;
  Sizes usual_sizes_;
  std::map<ValueId, Sizes> other_sizes_;
  std::map<std::pair<std::string, Sizes>, size_t> numbers_;  // of the distinct kernels
  std::vector<double> times_;                                // of the first of them
  std::vector<te::Kernel> unjudged_;                         // the rest
  std::map<ValueId, std::vector<Offer>> offers_;
};

}  // namespace sureshot
