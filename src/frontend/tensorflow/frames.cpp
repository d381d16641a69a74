#include "frontend/tensorflow/frames.h"

#include <algorithm>
#include <set>

#include "frontend/attributes.h"
#include "frontend/tensorflow/reference.h"
#include "frontend/walk.h"

namespace sureshot::tensorflow {
namespace {

using Nodes = std::vector<NodeDef>;

struct LoopVariable {
  const NodeDef* enter;
  const NodeDef* merge;
  const NodeDef* next;
};

struct Frame {
  std::vector<LoopVariable> variables;
  std::vector<const NodeDef*> invariants;  // their Enters
  const NodeDef* condition = nullptr;
  std::map<std::string_view, size_t> switches;  // the variable of each
  std::map<const NodeDef*, size_t> exits;
  std::set<const NodeDef*> members;  // with its Enters and Exits, and the frames inside it
};

class FrameFinder {
 public:
  explicit FrameFinder(const Nodes& nodes) : nodes_(nodes) {
    for (const NodeDef& node : nodes) {
      by_name_.emplace(node.name, &node);
      for (const std::string_view input : node.inputs) readers_[parse_reference(input).node].push_back(&node);
    }
  }

  /// Those that lie in no other.
  std::vector<Frame> outermost() {
    std::map<std::string_view, std::vector<const NodeDef*>> enters;
    for (const NodeDef& node : nodes_) {
      if (node.op == "Enter" && !node.inputs.empty() && !node.inputs.front().starts_with('^'))
        enters[frontend::Attributes<AttrValue>(node.attributes)
                   .find<std::string_view>("frame_name")
                   .value_or("")]
            .push_back(&node);
    }
    std::vector<Frame> frames;
    for (const auto& [name, own] : enters) {
      if (Frame frame = frame_of(own); frame.condition != nullptr) frames.push_back(std::move(frame));
    }
    std::ranges::stable_sort(frames, std::greater(), [](const Frame& frame) { return frame.members.size(); });
    std::vector<Frame> outer;
    std::set<const NodeDef*> taken;
    for (Frame& frame : frames) {
      if (taken.contains(frame.condition)) continue;
      taken.insert(frame.members.begin(), frame.members.end());
      outer.push_back(std::move(frame));
    }
    return outer;
  }

 private:
  /// Null unless it is data from a node; of this operator, if one is named.
  const NodeDef* input_of(const NodeDef& node, size_t i, std::string_view op = {}) const {
    if (i >= node.inputs.size() || node.inputs[i].starts_with('^')) return nullptr;
    const auto found = by_name_.find(parse_reference(node.inputs[i]).node);
    return found != by_name_.end() && (op.empty() || found->second->op == op) ? found->second : nullptr;
  }

  std::optional<LoopVariable> variable_of(const NodeDef* enter) {
    for (const NodeDef* merge : readers_[enter->name]) {
      for (const size_t side : {0, 1}) {
        const NodeDef* next = input_of(*merge, 1 - side, "NextIteration");
        if (merge->op == "Merge" && input_of(*merge, side) == enter && next != nullptr &&
            !next->inputs.empty())
          return LoopVariable{enter, merge, next};
      }
    }
    return std::nullopt;
  }

  void add_switches(Frame& frame, size_t variable) {
    const NodeDef* merge = frame.variables[variable].merge;
    for (const NodeDef* route : readers_[merge->name]) {
      const NodeDef* condition = input_of(*route, 1, "LoopCond");
      if (route->op != "Switch" || input_of(*route, 0) != merge || condition == nullptr) continue;
      frame.condition = condition;
      frame.switches.emplace(route->name, variable);
      for (const NodeDef* exit : readers_[route->name]) {
        if (exit->op == "Exit" && input_of(*exit, 0) == route) frame.exits.emplace(exit, variable);
      }
    }
  }

  Frame frame_of(const std::vector<const NodeDef*>& enters) {
    Frame frame;
    for (const NodeDef* enter : enters) {
      const std::optional<LoopVariable> variable = variable_of(enter);
      variable ? frame.variables.push_back(*variable) : frame.invariants.push_back(enter);
    }
    for (size_t i = 0; i < frame.variables.size(); ++i) add_switches(frame, i);
    for (std::vector<const NodeDef*> pending = enters; frame.condition != nullptr && !pending.empty();) {
      const NodeDef* node = pending.back();
      pending.pop_back();
      if (frame.members.insert(node).second && !frame.exits.contains(node))
        std::ranges::copy(readers_[node->name], std::back_inserter(pending));
    }
    return frame;
  }

  const Nodes& nodes_;
  std::map<std::string_view, const NodeDef*> by_name_;
  std::map<std::string_view, std::vector<const NodeDef*>> readers_;
};

Nodes raise_among(const Nodes& nodes, GraphDef& graph, int depth);

/// Its arguments bear the names of the Merges, and then of the invariants' Enters.
FunctionDef body_of(const Frame& frame) {
  const auto inside = [&](std::string_view input) {
    const auto route = frame.switches.find(parse_reference(input).node);
    return route == frame.switches.end() || input.starts_with('^')
               ? input
               : frame.variables[route->second].merge->name;
  };
  FunctionDef body;
  std::set<const NodeDef*> members = frame.members;
  for (const auto& [enter, merge, next] : frame.variables) {
    body.inputs.push_back(merge->name);
    body.outputs.push_back(inside(next->inputs.front()));
    for (const NodeDef* node : {enter, merge, next}) members.erase(node);
  }
  for (const NodeDef* enter : frame.invariants) {
    body.inputs.push_back(enter->name);
    body.outputs.push_back(enter->name);
    members.erase(enter);
  }
  for (const NodeDef* member : members) {
    if (frame.switches.contains(member->name) || frame.exits.contains(member)) continue;
    NodeDef& node = body.nodes.emplace_back(*member);
    if (member == frame.condition) node.op = "Identity";
    std::ranges::transform(node.inputs, node.inputs.begin(), inside);
  }
  return body;
}

/// The While bears the name of the LoopCond.
void add_loop(const Frame& frame, Nodes& nodes, GraphDef& graph, int depth) {
  const auto keep = [&](std::string text) -> std::string_view {
    return graph.new_names.emplace_back(std::move(text));
  };
  NodeDef loop{frame.condition->name, "While"};
  const auto add_function = [&](std::string_view attribute, FunctionDef function) {
    const std::string_view name = keep(fmt::format("{}:{}", loop.name, attribute));
    graph.functions[name] = std::move(function);
    loop.attributes.push_back({attribute, FunctionName{name}});
  };
  FunctionDef body = body_of(frame);
  body.nodes = raise_among(body.nodes, graph, depth + 1);
  add_function("cond", {body.inputs, {loop.name}, body.nodes});
  add_function("body", std::move(body));

  std::vector<const NodeDef*> enters;
  for (const LoopVariable& variable : frame.variables) enters.push_back(variable.enter);
  enters.insert(enters.end(), frame.invariants.begin(), frame.invariants.end());
  for (const NodeDef* enter : enters) loop.inputs.push_back(enter->inputs.front());
  for (const NodeDef* enter : enters)
    loop.inputs.insert(loop.inputs.end(), enter->inputs.begin() + 1, enter->inputs.end());
  for (const auto& [exit, variable] : frame.exits)
    nodes.push_back({exit->name, exit->op, {keep(fmt::format("{}:{}", loop.name, variable))}});
  nodes.push_back(std::move(loop));
}

Nodes raise_among(const Nodes& nodes, GraphDef& graph, int depth) {
  frontend::require_shallow(depth);
  const std::vector<Frame> frames = FrameFinder(nodes).outermost();
  std::map<const NodeDef*, const Frame*> owners;
  for (const Frame& frame : frames) {
    for (const NodeDef* member : frame.members) owners.emplace(member, &frame);
  }
  Nodes raised;
  for (const NodeDef& node : nodes) {
    const auto owner = owners.find(&node);
    if (owner == owners.end()) {
      raised.push_back(node);
    } else if (owner->second->condition == &node) {
      add_loop(*owner->second, raised, graph, depth);
    }
  }
  return raised;
}

/// Freezing leaves a placeholder for each edge of a loop that it had to copy in two steps.
void drop_leftovers(Nodes& nodes) {
  std::set<std::string_view> read;
  for (const NodeDef& node : nodes) {
    for (const std::string_view input : node.inputs) read.insert(parse_reference(input).node);
  }
  std::erase_if(nodes, [&](const NodeDef& node) {
    return node.op == "Placeholder" && node.name.starts_with("unused_control_flow_input") &&
           !read.contains(node.name);
  });
}

}  // namespace

GraphDef raise_loops(GraphDef graph) {
  if (std::ranges::count(graph.nodes, std::string_view("LoopCond"), &NodeDef::op) == 0) return graph;
  drop_leftovers(graph.nodes);
  graph.nodes = raise_among(graph.nodes, graph, 0);
  return graph;
}

}  // namespace sureshot::tensorflow
