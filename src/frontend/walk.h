#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "support/error.h"

namespace sureshot::frontend {

/// Runs `step`, and puts `place` before any refusal that comes from it. The refusal keeps its type.
template <typename Step>
auto within(const std::string& place, const Step& step) {
  try {
    return step();
  } catch (UserError& error) {
    error = UserError(fmt::format("{}: {}", place, error.what()));
    throw;
  }
}

/// Refuses subgraphs or calls that lie so many deep.
void require_shallow(int depth);
void require_few_nodes(size_t count);

/// A tensor, and the position of the node that computes it, if one of this graph does.
struct Edge {
  std::optional<size_t> node;
  std::string name;
};

struct Vertex {
  std::string label;
  std::string op;
  std::vector<Edge> reads;
  std::vector<size_t> waits;  ///< nodes that go first, though it needs nothing of theirs
  std::string fault;          ///< what is wrong with its edges; it matters only if the node is needed
};

/// The labels of nodes whose operators are not supported, by operator.
using Unsupported = std::map<std::string, std::vector<std::string>>;

/// Goes through a model's nodes, whatever their format, and past those that are refused. So one message can
/// name every obstacle, and the tensors at which to cut the graph before them all.
class Walk {
 public:
  /// Refuses a cycle.
  Walk(const Builder& builder, std::vector<Vertex> vertices, std::vector<Edge> outputs);

  /// The nodes that the outputs depend on, each after those that it reads. A graph that is in order already
  /// keeps its order.
  const std::vector<size_t>& order() const { return order_; }

  /// Calls `step`, unless the node's operator is not supported or something that it reads is missing.
  void convert(size_t node, bool is_supported, const std::function<void()>& step);

  /// Refuses if an output is missing: with a `Misfit`, if a node that it needs threw one. The message advises
  /// a cut at the tensors that `is_computed` accepts. `look_inside` gives what is not supported in the
  /// subgraphs or the function of a node that was not converted.
  void finish(const std::function<bool(const Edge&)>& is_computed,
              const std::function<Unsupported(size_t node)>& look_inside = {}) const;

 private:
  enum class State : uint8_t { Fine, Unsupported, Refused, Misfit, Blocked };

  std::vector<std::string> describe_refusals(const std::vector<size_t>& nodes) const;
  Unsupported unsupported_among(const std::vector<size_t>& nodes,
                                const std::function<Unsupported(size_t node)>& look_inside) const;
  bool is_missing(const Edge& edge) const { return edge.node && states_[*edge.node] != State::Fine; }

  const Builder* builder_;
  std::vector<Vertex> vertices_;
  std::vector<Edge> outputs_;
  std::vector<size_t> order_;
  std::vector<State> states_;
};

}  // namespace sureshot::frontend
