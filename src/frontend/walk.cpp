#include "frontend/walk.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "frontend/advice.h"
#include "support/limits.h"
#include "support/misfit.h"
#include "support/text.h"
#include "support/undecided.h"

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

/// What refusals of one kind have in common: their text without names and numbers.
std::string kind_of(const Vertex& vertex) {
  std::string kind = vertex.op;
  bool is_quoted = false;
  for (const char c : vertex.fault) {
    is_quoted = is_quoted != (c == '"');
    if (!is_quoted && std::isalpha(static_cast<unsigned char>(c)) != 0) kind += c;
  }
  return kind;
}

/// The lines of a subgraph's refusal go under its node's.
std::string indented(std::string text) {
  for (size_t at = 0; (at = text.find('\n', at)) != std::string::npos;) text.insert(++at, "  ");
  return text;
}

/// By node, and then by name.
using Cuts = std::set<std::pair<size_t, std::string>>;

std::string advise(const Cuts& cuts) {
  constexpr size_t kMostFlags = 4;
  if (cuts.size() > kMostFlags) {
    return fmt::format(
        "--output compiles the graph up to the tensors that it names; {} lead up to there, such as {}",
        cuts.size(), in_quotes(cuts.rbegin()->second));
  }
  std::string text = "to compile the graph up to there, add";
  for (const auto& [node, name] : cuts) text += " " + shell_flag("--output", name);
  return text;
}

std::string describe(const Unsupported& unsupported) {
  std::string text = "these operators are not supported:";
  for (const auto& [op, labels] : unsupported) {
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

Walk::Walk(const Builder& builder, std::vector<Vertex> vertices, std::vector<Edge> outputs)
    : builder_(&builder),
      vertices_(std::move(vertices)),
      outputs_(std::move(outputs)),
      states_(vertices_.size()) {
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
    } catch (const Misfit& error) {
      states_[node] = State::Misfit;
      vertex.fault = error.what();
    } catch (const Undecided& error) {
      states_[node] = State::Refused;
      vertex.fault = error.what() + how_to_fix(builder_->graph(), error.symbols);
    } catch (const UserError& error) {
      states_[node] = State::Refused;
      vertex.fault = error.what();
    }
  }
}

/// Every kind is shown, but a fault that each of a hundred layers has is shown only a few times.
std::vector<std::string> Walk::describe_refusals(const std::vector<size_t>& nodes) const {
  constexpr size_t kMostOfAKind = 3;
  std::vector<std::string> lines;
  std::map<std::string, std::vector<size_t>> lines_by_kind;
  for (const size_t node : nodes) {
    if (states_[node] != State::Refused && states_[node] != State::Misfit) continue;
    const Vertex& vertex = vertices_[node];
    std::vector<size_t>& alike = lines_by_kind[kind_of(vertex)];
    alike.push_back(lines.size());
    if (alike.size() <= kMostOfAKind)
      lines.push_back(fmt::format(R"(node "{}" ({}): {})", vertex.label, vertex.op, indented(vertex.fault)));
  }
  for (const auto& [kind, alike] : lines_by_kind) {
    if (alike.size() > kMostOfAKind)
      lines[alike[kMostOfAKind - 1]] += fmt::format("\n  and {} more like it", alike.size() - kMostOfAKind);
  }
  return lines;
}

Unsupported Walk::unsupported_among(const std::vector<size_t>& nodes,
                                    const std::function<Unsupported(size_t node)>& look_inside) const {
  Unsupported all;
  for (const size_t node : nodes) {
    const Vertex& vertex = vertices_[node];
    if (states_[node] == State::Unsupported) all[vertex.op].push_back(vertex.label);
    for (const auto& [op, labels] : look_inside ? look_inside(node) : Unsupported()) {
      const bool is_told = vertex.fault.find(fmt::format("  {} (", op)) != std::string::npos;
      if (!is_told) all[op].insert(all[op].end(), labels.begin(), labels.end());
    }
  }
  return all;
}

void Walk::finish(const std::function<bool(const Edge&)>& is_computed,
                  const std::function<Unsupported(size_t node)>& look_inside) const {
  if (std::ranges::none_of(outputs_, [&](const Edge& edge) { return is_missing(edge); })) return;
  std::vector<bool> matters(vertices_.size());
  Cuts cuts;
  const auto follow = [&](const Edge& edge) {
    if (is_missing(edge)) {
      matters[edge.node.value()] = true;
    } else if (edge.node && is_computed(edge)) {
      cuts.emplace(*edge.node, edge.name);
    }
  };
  std::ranges::for_each(outputs_, follow);
  for (const size_t node : std::views::reverse(order_)) {
    if (matters[node]) std::ranges::for_each(vertices_[node].reads, follow);
  }
  std::vector<size_t> missing = order_;
  std::erase_if(missing, [&](size_t node) { return !matters[node]; });

  std::vector<std::string> lines = describe_refusals(missing);
  if (const Unsupported unsupported = unsupported_among(missing, look_inside); !unsupported.empty())
    lines.push_back(describe(unsupported));
  if (!cuts.empty()) lines.push_back(advise(cuts));
  if (std::ranges::any_of(missing, [&](size_t node) { return states_[node] == State::Misfit; }))
    refuse_shapes("{}", fmt::join(lines, "\n"));
  refuse("{}", fmt::join(lines, "\n"));
}

}  // namespace sureshot::frontend
