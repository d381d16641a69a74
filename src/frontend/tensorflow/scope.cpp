#include "frontend/tensorflow/scope.h"

#include <algorithm>
#include <charconv>

#include "frontend/tensorflow/converters.h"
#include "ops/logic.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::tensorflow {
namespace {

using frontend::Edge;

struct Reference {
  std::string_view node;
  size_t output = 0;
  bool is_control = false;
};

/// "node", "node:1" or "^node"; in a function, "node:output:0", where the number counts within that output's
/// list.
Reference parse_reference(std::string_view text) {
  if (text.starts_with('^')) return {text.substr(1), 0, true};
  Reference reference{text.substr(0, text.find(':'))};
  if (reference.node == text) return reference;
  const std::string_view number = text.substr(text.rfind(':') + 1);
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), reference.output);
  if (error != std::errc() || end != number.data() + number.size()) return {text};

  // The lists that are not their operator's first.
  const std::string_view list =
      text.substr(reference.node.size(), text.size() - reference.node.size() - number.size());
  if (list == ":indices:" || list == ":output_true:" || list == ":value_index:") ++reference.output;
  if (list.starts_with(":batch_") || list.starts_with(":reserve_space") || list == ":argmax:")
    ++reference.output;
  return reference;
}

bool is_switch(const NodeDef& node) { return node.op == "Switch"; }
bool is_merge(const NodeDef& node) { return node.op == "Merge"; }

}  // namespace

std::string tensor_name(std::string_view given) {
  const Reference reference = parse_reference(given);
  return fmt::format("{}:{}", reference.node, reference.output);
}

Scope::Scope(Builder& builder, const GraphDef& graph)
    : builder_(builder), graph_(graph), nodes_(graph.nodes) {}

Scope::Scope(const Scope& caller, const NodeDef& call, const FunctionDef& function)
    : builder_(caller.builder_),
      graph_(caller.graph_),
      nodes_(function.nodes),
      when_(caller.when_of(call)),
      depth_(caller.depth_ + 1),
      path_(fmt::format("{}{}/", caller.path_, call.name)) {
  frontend::require_shallow(depth_);
  builder_.count_unrolled_nodes(std::ssize(nodes_) + 1);
}

std::vector<Typed> Scope::run(const std::vector<std::string>& outputs) {
  walk(outputs);
  std::vector<Typed> results;
  for (const std::string& name : outputs) {
    const Flow flow = flow_of(name);
    if (!flow.value || flow.when) refuse(R"(the output "{}" lies in a branch that may not be taken)", name);
    results.push_back(*flow.value);
  }
  return results;
}

std::vector<std::pair<std::string, Typed>> Scope::run_nodes(const std::vector<std::string>& names) {
  walk(names);
  std::vector<std::pair<std::string, Typed>> results;
  for (const std::string& name : names) {
    const std::vector<Flow>& outputs = states_.at(name).outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].branches == 0)
        results.emplace_back(fmt::format("{}:{}", name, i), outputs[i].value.value());
    }
  }
  return results;
}

void Scope::walk(const std::vector<std::string>& tensors) {
  frontend::Walk walk = plan(tensors);
  for (const size_t position : walk.order()) {
    const NodeDef& node = nodes_[position];
    if (states_.contains(node.name)) continue;
    if (is_dead(node)) {
      states_[node.name].is_dead = true;
      continue;
    }
    if (node.op == "NoOp") {
      states_.emplace(node.name, State{.branch = branch_of(node)});
      continue;
    }
    const bool is_supported = is_switch(node) || is_merge(node) || faults_.contains(node.name) ||
                              find_converter(node.op) != nullptr;
    walk.convert(position, is_supported, [&] {
      builder_.set_source(path_ + std::string(node.name));
      std::vector<Flow> outputs = is_switch(node)  ? route(node)
                                  : is_merge(node) ? merge(node)
                                                   : convert(node);
      const Flow branch = outputs.empty() ? Flow() : outputs.front();
      states_[node.name] = {.outputs = std::move(outputs), .branch = branch};
    });
  }
  walk.finish([&](const Edge& edge) {
    const Reference reference = parse_reference(edge.name);
    const std::vector<Flow>& outputs = states_.at(reference.node).outputs;
    if (depth_ > 0 || reference.output >= outputs.size()) return false;
    const Flow& flow = outputs[reference.output];
    return flow.value && !flow.when && !builder_.is_known(flow.value->tensor);
  });
}

frontend::Walk Scope::plan(const std::vector<std::string>& tensors) const {
  std::map<std::string_view, size_t> positions;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (nodes_[i].name.find_first_of(":^") != std::string_view::npos)
      refuse(R"(the node "{}" has ":" or "^" in its name, which TensorFlow does not allow)", nodes_[i].name);
    if (!positions.emplace(nodes_[i].name, i).second) refuse(R"("{}" is defined twice)", nodes_[i].name);
  }
  const auto edge_of = [&](std::string_view name) -> std::optional<Edge> {
    const std::string_view node = parse_reference(name).node;
    if (states_.contains(node)) return Edge{};
    return positions.contains(node) ? std::optional(Edge{positions.at(node), tensor_name(name)})
                                    : std::nullopt;
  };

  std::vector<frontend::Vertex> vertices;
  for (const NodeDef& node : nodes_) {
    frontend::Vertex& vertex =
        vertices.emplace_back(frontend::Vertex{std::string(node.name), std::string(node.op)});
    if (node.op == "NextIteration") continue;  // a loop is refused by name, and not as a cycle
    for (const std::string_view input : node.inputs) {
      const std::optional<Edge> edge = edge_of(input);
      if (!parse_reference(input).is_control) {
        edge ? vertex.reads.push_back(*edge)
             : void(vertex.fault = fmt::format(R"(nothing defines its input "{}")", input));
      } else if (edge && edge->node) {
        vertex.waits.push_back(*edge->node);
      }
    }
  }
  std::vector<Edge> edges;
  for (const std::string& name : tensors) {
    const std::optional<Edge> edge = edge_of(name);
    if (!edge) refuse(R"(the model has no tensor "{}" to give as an output)", name);
    edges.push_back(*edge);
  }
  return {builder_, std::move(vertices), std::move(edges)};
}

Scope::Flow Scope::flow_of(std::string_view input) const {
  const Reference reference = parse_reference(input);
  const State& state = states_.at(reference.node);
  if (state.is_dead) return {};
  if (reference.output >= state.outputs.size())
    refuse(R"(the tensor "{}" does not exist, or is not supported)", input);
  return state.outputs[reference.output];
}

bool Scope::is_dead(const NodeDef& node) const {
  const auto is_dead_input = [&](std::string_view input) {
    const auto [name, output, is_control] = parse_reference(input);
    const auto state = states_.find(name);
    if (state == states_.end()) return false;
    const std::vector<Flow>& outputs = state->second.outputs;
    return state->second.is_dead || (!is_control && output < outputs.size() && !outputs[output].value);
  };
  if (!is_merge(node)) return std::ranges::any_of(node.inputs, is_dead_input);
  return std::ranges::all_of(
      node.inputs, [&](std::string_view input) { return input.starts_with('^') || is_dead_input(input); });
}

/// The innermost branch that any input lies in. A constant gets into one by a control input.
Scope::Flow Scope::branch_of(const NodeDef& node) const {
  Flow innermost;
  for (const std::string_view input : node.inputs) {
    const auto state = states_.find(parse_reference(input).node);
    if (state == states_.end()) continue;
    const Flow flow = input.starts_with('^') ? state->second.branch : flow_of(input);
    if (flow.branches > innermost.branches) innermost = flow;
  }
  return innermost;
}

/// Whether TensorFlow would run the node, if only a run can tell.
std::optional<Tensor> Scope::when_of(const NodeDef& node) const {
  const std::optional<Tensor> own = branch_of(node).when;
  return own && when_ ? ops::logical_and(*own, *when_) : own ? own : when_;
}

std::vector<Scope::Flow> Scope::convert(const NodeDef& node) {
  if (const auto fault = faults_.find(node.name); fault != faults_.end()) refuse("{}", fault->second);
  std::vector<std::string_view> names = node.inputs;
  std::erase_if(names, [](std::string_view input) { return input.starts_with('^'); });
  std::vector<std::optional<Typed>> inputs;
  for (const std::string_view name : names) inputs.push_back(flow_of(name).value);

  Call call(node, {builder_, names, std::move(inputs)},
            std::bind_front(&Scope::invoke, this, std::cref(node)), when_of(node));
  const std::vector<Typed> results = call.conclude(find_converter(node.op)->convert(call));
  if (const auto name = call.first_unread()) refuse(R"(the attribute "{}" is not supported)", *name);

  std::vector<Flow> outputs(results.size(), branch_of(node));
  for (size_t i = 0; i < results.size(); ++i) outputs[i].value = results[i];
  return outputs;
}

/// A Switch gives its data as output 0 if the predicate is false, and else as output 1.
std::vector<Scope::Flow> Scope::route(const NodeDef& node) const {
  if (node.inputs.size() < 2 || node.inputs[0].starts_with('^') || node.inputs[1].starts_with('^'))
    refuse("it needs two inputs");
  const Tensor predicate = ops::reshape(flow_of(node.inputs[1]).value.value().tensor, {});
  ops::require_type(predicate, DType::Bool);
  const Flow outer = branch_of(node);
  std::vector<Flow> outputs(2, {flow_of(node.inputs[0]).value, outer.when, outer.branches + 1});
  if (const auto known = builder_.known_elements(predicate)) {
    outputs[known->front().integer != 0 ? 0 : 1].value.reset();
    return outputs;
  }
  for (const int side : {0, 1}) {
    const Tensor taken = side == 1 ? predicate : ops::logical_not(predicate);
    outputs[side].when = outer.when ? ops::logical_and(*outer.when, taken) : taken;
  }
  return outputs;
}

std::vector<Scope::Flow> Scope::merge(const NodeDef& node) const {
  std::optional<Flow> merged;
  for (const std::string_view input : node.inputs) {
    const Flow flow = input.starts_with('^') ? Flow() : flow_of(input);
    if (!flow.value) continue;
    if (!merged) {
      merged = flow;
      continue;
    }
    if (!flow.when || !merged->when) refuse("more than one of its inputs is computed");
    const Typed& other = merged->value.value();
    if (flow.value->tensor.shape() != other.tensor.shape())
      refuse("the shape of its result depends on the values of the model's inputs");
    merged->value = {ops::where(*flow.when, flow.value->tensor, other.tensor), other.type};
    merged->when = ops::logical_or(*flow.when, *merged->when);
  }
  Flow result = merged.value();
  result.branches = std::max(result.branches - 1, 0);
  if (result.branches == 0) result.when.reset();
  return {result};
}

std::vector<Typed> Scope::invoke(const NodeDef& call, std::string_view name,
                                 const std::vector<Typed>& arguments) const {
  const auto found = graph_.functions.find(name);
  if (found == graph_.functions.end()) refuse(R"(the graph has no function "{}")", name);
  const FunctionDef& function = found->second;
  if (arguments.size() != function.inputs.size())
    refuse(R"(the function "{}" has {} inputs, but is given {})", name, function.inputs.size(),
           arguments.size());
  Scope inner(*this, call, function);
  for (size_t i = 0; i < arguments.size(); ++i) inner.define(function.inputs[i], arguments[i]);
  return inner.run({function.outputs.begin(), function.outputs.end()});
}

}  // namespace sureshot::tensorflow
