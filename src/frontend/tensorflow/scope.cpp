#include "frontend/tensorflow/scope.h"

#include <algorithm>

#include "frontend/tensorflow/control_call.h"
#include "frontend/tensorflow/converters.h"
#include "frontend/tensorflow/unsupported.h"
#include "ops/logic.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::tensorflow {
namespace {

using frontend::Edge;

bool is_switch(const NodeDef& node) { return node.op == "Switch"; }
bool is_merge(const NodeDef& node) { return node.op == "Merge"; }

void require_known_attributes(const Call& call) {
  if (const auto name = call.first_unread()) refuse(R"(the attribute "{}" is not supported)", *name);
}

/// Both are computed already, so tensors of one shape need no branch.
Object either(frontend::Chooser& chooser, const Tensor& when, const Object& then, const Object& otherwise) {
  const Typed* a = std::get_if<Typed>(&then);
  const Typed* b = std::get_if<Typed>(&otherwise);
  if (a != nullptr && b != nullptr && a->tensor.shape() == b->tensor.shape())
    return Typed(ops::where(when, a->tensor, b->tensor), b->type);
  return chooser.choose(when, [&] { return Objects{then}; }, [&] { return Objects{otherwise}; }).front();
}

}  // namespace

Scope::Scope(Builder& builder, const GraphDef& graph)
    : builder_(builder), graph_(graph), choices_(std::make_shared<Choices>()), nodes_(graph.nodes) {}

Scope::Scope(const Scope& caller, const NodeDef& call, const FunctionDef& function)
    : builder_(caller.builder_),
      graph_(caller.graph_),
      choices_(caller.choices_),
      nodes_(function.nodes),
      when_(caller.when_of(call)),
      depth_(caller.depth_ + 1),
      path_(fmt::format("{}{}/", caller.path_, call.name)) {
  frontend::require_shallow(depth_);
  builder_.count_unrolled_nodes(std::ssize(nodes_) + 1);
}

std::vector<Typed> Scope::run(const std::vector<std::string>& outputs) {
  search(outputs);
  std::vector<Typed> results;
  for (const std::string& name : outputs)
    results.push_back(as_tensor(output(name), fmt::format(R"(the output "{}")", name)));
  return results;
}

Object Scope::output(std::string_view name) const {
  const Flow flow = flow_of(name);
  if (!flow.value || flow.when) refuse(R"(the output "{}" lies in a branch that may not be taken)", name);
  return *flow.value;
}

std::vector<std::pair<std::string, Typed>> Scope::run_nodes(const std::vector<std::string>& names) {
  search(names);
  std::vector<std::pair<std::string, Typed>> results;
  for (const std::string& name : names) {
    const std::vector<Flow>& outputs = states_.at(name).outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Typed* tensor =
          outputs[i].branches == 0 ? std::get_if<Typed>(&outputs[i].value.value()) : nullptr;
      if (tensor != nullptr) results.emplace_back(fmt::format("{}:{}", name, i), *tensor);
    }
  }
  return results;
}

void Scope::search(const std::vector<std::string>& tensors) {
  const auto inputs = states_;
  choices_->guesses.search(builder_, [&] {
    states_ = inputs;
    walk(tensors);
  });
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
    walk.convert(position, is_supported(node) || faults_.contains(node.name), [&] {
      builder_.set_source(path_ + std::string(node.name));
      std::vector<Flow> outputs = is_switch(node)  ? route(node)
                                  : is_merge(node) ? merge(node)
                                                   : convert(node);
      const Flow branch = outputs.empty() ? Flow() : outputs.front();
      states_[node.name] = {.outputs = std::move(outputs), .branch = branch};
    });
  }
  const auto is_computed = [&](const Edge& edge) {
    const Reference reference = parse_reference(edge.name);
    const std::vector<Flow>& outputs = states_.at(reference.node).outputs;
    if (depth_ > 0 || reference.output >= outputs.size()) return false;
    const Flow& flow = outputs[reference.output];
    const Typed* value = flow.value && !flow.when ? std::get_if<Typed>(&*flow.value) : nullptr;
    return value != nullptr && !builder_.is_known(value->tensor);
  };
  UnsupportedFinder finder(graph_);
  walk.finish(is_computed, [&](size_t position) { return finder.inside(nodes_[position]); });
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
    if (node.op == "NextIteration")
      continue;  // a loop that was not raised is refused by name, and not as a cycle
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

std::optional<Tensor> Scope::when_of(const NodeDef& node) const {
  const std::optional<Tensor> own = branch_of(node).when;
  return own && when_ ? ops::logical_and(*own, *when_) : own ? own : when_;
}

std::vector<Scope::Flow> Scope::convert(const NodeDef& node) {
  if (const auto fault = faults_.find(node.name); fault != faults_.end()) refuse("{}", fault->second);
  std::vector<std::string_view> names = node.inputs;
  std::erase_if(names, [](std::string_view input) { return input.starts_with('^'); });
  Objects inputs;
  for (const std::string_view name : names) inputs.push_back(flow_of(name).value.value());

  const Objects results = compute(node, names, inputs);
  std::vector<Flow> outputs(results.size(), branch_of(node));
  for (size_t i = 0; i < results.size(); ++i) outputs[i].value = results[i];
  return outputs;
}

Objects Scope::compute(const NodeDef& node, const std::vector<std::string_view>& names,
                       const Objects& inputs) const {
  if (const ControlConverter* converter = find_control_converter(node.op)) {
    ControlCall call(node, names, inputs, *this);
    Objects results = converter->convert(call);
    require_known_attributes(call);
    return results;
  }
  if (node.op == "Identity" && inputs.size() == 1 && std::holds_alternative<Sequence>(inputs.front()))
    return inputs;

  std::vector<std::optional<Typed>> tensors;
  for (size_t i = 0; i < inputs.size(); ++i)
    tensors.emplace_back(as_tensor(inputs[i], fmt::format(R"(its input "{}")", names[i])));
  Call call(node, {builder_, names, std::move(tensors)}, when_of(node));
  const std::vector<Typed> results = call.conclude(find_converter(node.op)->convert(call));
  require_known_attributes(call);
  return Objects(results.begin(), results.end());
}

/// A Switch gives its data as output 0 if the predicate is false, and else as output 1.
std::vector<Scope::Flow> Scope::route(const NodeDef& node) const {
  if (node.inputs.size() < 2 || node.inputs[0].starts_with('^') || node.inputs[1].starts_with('^'))
    refuse("it needs two inputs");
  const Tensor predicate =
      ops::reshape(as_tensor(flow_of(node.inputs[1]).value.value(), "its predicate").tensor, {});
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
    merged->value = either(choices_->chooser, *flow.when, *flow.value, merged->value.value());
    merged->when = ops::logical_or(*flow.when, *merged->when);
  }
  Flow result = merged.value();
  result.branches = std::max(result.branches - 1, 0);
  if (result.branches == 0) result.when.reset();
  return {result};
}

Objects Scope::invoke(const NodeDef& call, const FunctionDef& function, const Objects& arguments) const {
  if (arguments.size() != function.inputs.size())
    refuse("its function has {} inputs, but is given {}", function.inputs.size(), arguments.size());
  Scope inner(*this, call, function);
  for (size_t i = 0; i < arguments.size(); ++i) inner.define(function.inputs[i], arguments[i]);
  inner.walk(std::vector<std::string>(function.outputs.begin(), function.outputs.end()));
  builder_.set_source(path_ + std::string(call.name));
  Objects results;
  for (const std::string_view name : function.outputs) results.push_back(inner.output(name));
  return results;
}

}  // namespace sureshot::tensorflow
