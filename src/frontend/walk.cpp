#include "frontend/walk.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "support/limits.h"
#include "support/text.h"

namespace sureshot::frontend {
namespace {

/// The roots and all that they read, in post-order. The stack is explicit, as chains can be very long.
std::vector<size_t> depth_first(const std::vector<size_t>& roots, const std::vector<Vertex>& vertices) {
  enum class Mark : uint8_t { New, Open, Done };
  struct Frame {
    size_t node;
    size_t next_edge;
  };

  std::vector<size_t> order;
  std::vector<Frame> stack;
  std::vector<Mark> marks(vertices.size());
  const auto enter = [&](std::optional<size_t> node) {
    if (!node || marks[*node] == Mark::Done) return;
    if (marks[*node] == Mark::Open)
      refuse(R"(the graph has a cycle through the node "{}")", vertices[*node].label);
    marks[*node] = Mark::Open;
    stack.push_back({*node, 0});
  };

  for (const size_t root : roots) {
    for (enter(root); !stack.empty();) {
      const size_t node = stack.back().node;
      const size_t edge = stack.back().next_edge++;
      const Vertex& vertex = vertices[node];
      if (edge < vertex.reads.size()) {
        enter(vertex.reads[edge].node);
      } else if (edge < vertex.reads.size() + vertex.waits.size()) {
        enter(vertex.waits[edge - vertex.reads.size()]);
      } else {
        marks[node] = Mark::Done;
        order.push_back(node);
        stack.pop_back();
      }
    }
  }
  return order;
}

std::string list_operators(const std::map<std::string, std::vector<std::string>>& labels_by_op) {
  std::string text = "these operators are not supported:";
  for (const auto& [op, labels] : labels_by_op) {
    const std::string count =
        labels.size() == 1 ? "1 node," : fmt::format("{} nodes, such as", labels.size());
    text += fmt::format("\n  {} ({} \"{}\")", op, count, labels.front());
  }
  return text;
}

}  // namespace

void require_shallow(int depth) {
  if (depth > limits::kNesting) refuse("subgraphs or functions lie more than {} deep", limits::kNesting);
}

void require_few_nodes(size_t count) {
  if (count > limits::kNodes) refuse("the graph has more than {} nodes", limits::kNodes);
}

Walk::Walk(std::vector<Vertex> vertices, std::vector<Edge> outputs)
    : vertices_(std::move(vertices)), outputs_(std::move(outputs)), states_(vertices_.size()) {
  for (const Edge& output : outputs_) {
    if (output.node) order_.push_back(*output.node);
  }
  // The first walk finds the nodes. The second, from each in the file's order, moves only those that must
  // move.
  order_ = depth_first(order_, vertices_);
  std::ranges::sort(order_);
  order_ = depth_first(order_, vertices_);
}

void Walk::convert(size_t node, bool is_supported, const std::function<void()>& step) {
  Vertex& vertex = vertices_[node];
  if (!is_supported) {
    states_[node] = State::Unsupported;
  } else if (!vertex.fault.empty()) {
    states_[node] = State::Refused;
  } else if (std::ranges::any_of(vertex.reads, [&](const Edge& edge) { return is_missing(edge); })) {
    states_[node] = State::Blocked;
  } else {
    try {
      step();
    } catch (const Mismatch& error) {
      throw Mismatch(fmt::format(R"(node "{}" ({}): {})", vertex.label, vertex.op, error.what()), error.a,
                     error.b);
    } catch (const UserError& error) {
      states_[node] = State::Refused;
      vertex.fault = error.what();
    }
  }
}

void Walk::finish(const std::function<bool(const Edge&)>& is_computed) const {
  std::vector<bool> matters(vertices_.size());
  std::set<std::pair<size_t, std::string>> cuts;
  const auto follow = [&](const Edge& edge) {
    if (is_missing(edge)) {
      matters[edge.node.value()] = true;
    } else if (edge.node && is_computed(edge)) {
      cuts.emplace(*edge.node, shell_flag("--output", edge.name));
    }
  };
  if (std::ranges::none_of(outputs_, [&](const Edge& edge) { return is_missing(edge); })) return;
  std::ranges::for_each(outputs_, follow);
  for (const size_t node : std::views::reverse(order_)) {
    if (matters[node]) std::ranges::for_each(vertices_[node].reads, follow);
  }

  constexpr size_t kMostRefusals = 5;
  std::vector<std::string> lines;
  std::map<std::string, std::vector<std::string>> unsupported;
  for (const size_t node : order_) {
    const Vertex& vertex = vertices_[node];
    if (matters[node] && states_[node] == State::Unsupported) unsupported[vertex.op].push_back(vertex.label);
    if (matters[node] && states_[node] == State::Refused && lines.size() < kMostRefusals)
      lines.push_back(fmt::format(R"(node "{}" ({}): {})", vertex.label, vertex.op, vertex.fault));
  }
  if (!unsupported.empty()) lines.push_back(list_operators(unsupported));
  if (!cuts.empty()) {
    lines.emplace_back("to compile the graph up to there, add");
    for (const auto& [node, flag] : cuts) lines.back() += " " + flag;
  }
  refuse("{}", fmt::join(lines, "\n"));
}

}  // namespace sureshot::frontend
