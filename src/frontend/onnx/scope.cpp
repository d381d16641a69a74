#include "frontend/onnx/scope.h"

#include <algorithm>
#include <unordered_set>

#include "frontend/onnx/control_call.h"
#include "frontend/onnx/converters.h"
#include "frontend/onnx/unsupported.h"

namespace sureshot::onnx {
namespace {

using frontend::Edge;
using frontend::within;

constexpr int64_t kOldestOpset = 1;
constexpr int64_t kNewestOpset = 29;

}  // namespace

Scope::Shared::Shared(const ModelProto& model, const std::filesystem::path& file, Builder& builder)
    : builder(builder), loader(builder, file) {
  for (const FunctionProto& function : model.functions) {
    if (!functions.emplace(std::tuple(function.domain, function.name, function.overload), &function).second)
      refuse(R"(the function "{}" is defined twice)", function.name);
  }
}

Scope::Scope(Shared& shared, const GraphProto& graph, int64_t opset)
    : shared_(shared), graph_(graph), opset_(opset) {
  const bool needs_opset = std::ranges::any_of(graph.nodes, &std::string_view::empty, &NodeProto::domain);
  if (needs_opset && opset == 0)
    refuse("the model names no opset of ONNX's own operators; the file may be truncated");
  if (needs_opset && (opset < kOldestOpset || opset > kNewestOpset)) {
    refuse(
        "the model uses opset {}; opsets {} to {} are supported, and onnx.version_converter converts to them",
        opset, kOldestOpset, kNewestOpset);
  }
  for (const TensorProto& tensor : graph.initializers) {
    if (!initializers_.emplace(tensor.name, &tensor).second) refuse(R"("{}" is defined twice)", tensor.name);
  }
}

void Scope::define(std::string_view name, const std::optional<Object>& value) {
  if (!values_.emplace(name, value).second) refuse(R"("{}" is defined twice)", name);
}

std::vector<Typed> Scope::run(std::span<const std::string_view> outputs) {
  const auto inputs = values_;
  Objects objects;
  shared_.guesses.search(shared_.builder, [&] {
    values_ = inputs;
    objects = evaluate(outputs);
  });
  std::vector<Typed> results;
  for (size_t i = 0; i < outputs.size(); ++i)
    results.push_back(as_tensor(objects[i], fmt::format(R"(the output "{}")", outputs[i])));
  return results;
}

Objects Scope::evaluate(std::span<const std::string_view> outputs) {
  frontend::Walk walk = plan(outputs);
  std::unordered_set<std::string_view> used(outputs.begin(), outputs.end());
  for (const size_t position : walk.order()) {
    const NodeProto& node = graph_.nodes[position];
    used.insert(node.inputs.begin(), node.inputs.end());
    used.insert(node.captures.begin(), node.captures.end());
  }
  used.erase("");

  for (const size_t position : walk.order()) {
    const NodeProto& node = graph_.nodes[position];
    walk.convert(position, is_supported(node), [&] {
      const Objects results = convert(node);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (!used.contains(node.outputs[i])) continue;
        if (i >= results.size()) refuse(R"(its output {}, "{}", is not supported)", i, node.outputs[i]);
        define(node.outputs[i], results[i]);
      }
    });
  }
  const auto is_computed = [&](const Edge& edge) {
    const Typed* value = depth_ == 0 ? std::get_if<Typed>(&values_.at(edge.name).value()) : nullptr;
    return value != nullptr && !shared_.builder.is_known(value->tensor);
  };
  UnsupportedFinder finder(std::bind_front(&Scope::function_of, this));
  walk.finish(is_computed, [&](size_t position) { return finder.inside(graph_.nodes[position]); });

  Objects results;
  for (const std::string_view name : outputs) {
    const std::optional<Object> value = value_of(name);
    if (!value) refuse(R"(the output "{}" has no value)", name);
    require_plain(value, name);
    results.push_back(*value);
  }
  return results;
}

Objects Scope::apply(const NodeProto& node, const GraphProto& subgraph, const Objects& arguments) {
  Scope inner = nested(node, subgraph, opset_);
  inner.outer_ = this;
  inner.attributes_ = attributes_;
  Objects results = inner.run_on(Arguments(arguments.begin(), arguments.end()));
  shared_.builder.set_source(path_ + std::string(label_of(node)));
  return results;
}

Scope Scope::nested(const NodeProto& node, const GraphProto& graph, int64_t opset) const {
  frontend::require_shallow(depth_ + 1);
  shared_.builder.count_unrolled_nodes(std::ssize(graph.nodes) + 1);
  Scope inner(shared_, graph, opset);
  inner.depth_ = depth_ + 1;
  inner.path_ = fmt::format("{}{}/", path_, label_of(node));
  return inner;
}

Objects Scope::run_on(const Arguments& arguments) {
  const auto is_listed_initializer = [&](const ValueInfoProto& input) {
    return initializers_.contains(input.name);
  };
  if (arguments.size() > graph_.inputs.size() ||
      !std::ranges::all_of(std::span(graph_.inputs).subspan(arguments.size()), is_listed_initializer))
    refuse("its body has {} inputs, but is given {}", graph_.inputs.size(), arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) define(graph_.inputs[i].name, arguments[i]);
  std::vector<std::string_view> outputs;
  for (const ValueInfoProto& output : graph_.outputs) outputs.push_back(output.name);
  return evaluate(outputs);
}

Objects Scope::call(const NodeProto& node, const FunctionProto& function, Arguments arguments) {
  Scope inner = nested(node, function.body, function.opset != 0 ? function.opset : opset_);
  inner.attributes_ = node.attributes;
  inner.attributes_.insert(inner.attributes_.end(), function.defaults.begin(), function.defaults.end());
  arguments.resize(std::max(arguments.size(), function.body.inputs.size()));
  return inner.run_on(arguments);
}

frontend::Walk Scope::plan(std::span<const std::string_view> outputs) const {
  const auto is_given = [&](std::string_view name) {
    return values_.contains(name) || initializers_.contains(name) || forbidden_.contains(name);
  };
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < graph_.nodes.size(); ++i) {
    for (const std::string_view name : graph_.nodes[i].outputs) {
      if (!name.empty() && (is_given(name) || !producers.emplace(name, i).second))
        refuse(R"("{}" is defined twice)", name);
    }
  }
  const auto edge_of = [&](std::string_view name) -> std::optional<Edge> {
    if (const auto found = producers.find(name); found != producers.end())
      return Edge{found->second, std::string(name)};
    return is_given(name) || outer_ != nullptr ? std::optional(Edge{}) : std::nullopt;
  };

  std::vector<frontend::Vertex> vertices;
  for (const NodeProto& node : graph_.nodes) {
    frontend::Vertex& vertex =
        vertices.emplace_back(frontend::Vertex{std::string(label_of(node)), full_name_of(node)});
    for (const auto* names : {&node.inputs, &node.captures}) {
      for (const std::string_view name : *names) {
        if (const std::optional<Edge> edge = edge_of(name)) {
          vertex.reads.push_back(*edge);
        } else if (!name.empty()) {
          vertex.fault = fmt::format(R"(nothing defines its input "{}")", name);
        }
      }
    }
  }
  std::vector<Edge> edges;
  for (const std::string_view name : outputs) {
    const std::optional<Edge> edge = edge_of(name);
    if (!edge) refuse(R"(the model has no tensor "{}" to give as an output)", name);
    edges.push_back(*edge);
  }
  return {shared_.builder, std::move(vertices), std::move(edges)};
}

const FunctionProto* Scope::function_of(const NodeProto& node) const {
  const auto found = shared_.functions.find({node.domain, node.op_type, node.overload});
  return found == shared_.functions.end() ? nullptr : found->second;
}

/// An attribute that refers to one which the caller has left out is left out too.
NodeProto Scope::with_references_resolved(NodeProto node) const {
  for (AttributeProto& attribute : node.attributes) {
    const auto given = std::ranges::find(attributes_, attribute.reference, &AttributeProto::name);
    if (!attribute.reference.empty() && given != attributes_.end())
      attribute = {attribute.name, given->value};
  }
  std::erase_if(node.attributes,
                [](const AttributeProto& attribute) { return !attribute.reference.empty(); });
  return node;
}

bool Scope::is_supported(const NodeProto& node) const {
  return function_of(node) != nullptr || find_converter(node) != nullptr ||
         find_control_converter(node) != nullptr;
}

Objects Scope::convert(const NodeProto& written) {
  const NodeProto node = with_references_resolved(written);
  Arguments inputs;
  for (const std::string_view name : node.inputs)
    inputs.push_back(name.empty() ? std::nullopt : value_of(name));
  if (const FunctionProto* function = function_of(node)) return call(node, *function, std::move(inputs));

  shared_.builder.set_source(path_ + std::string(label_of(node)));
  if (find_control_converter(node) != nullptr) return convert_control(node, std::move(inputs));
  if (node.op_type == "Identity" && inputs.size() == 1) {
    const std::optional<Object>& only = inputs.front();
    if (only && std::holds_alternative<Sequence>(*only)) return {*only};
  }
  return convert_tensors(node, inputs);
}

Objects Scope::convert_control(const NodeProto& node, Arguments inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) require_plain(inputs[i], node.inputs[i]);
  ControlCall call(node, std::move(inputs), *this);
  Objects results = find_control_converter(node)->convert(call);
  call.conclude();
  require_known_attributes(call);
  return results;
}

Objects Scope::convert_tensors(const NodeProto& node, const Arguments& inputs) {
  const Converter& converter = *find_converter(node);
  std::vector<std::optional<Typed>> tensors(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (converter.takes == Takes::Plain) require_plain(inputs[i], node.inputs[i]);
    if (inputs[i])
      tensors[i] = as_tensor(inputs[i].value(), fmt::format(R"(its input "{}")", node.inputs[i]));
  }
  Call call(node, std::move(tensors), *this);
  if (opset_ < 6) call.ignore({"consumed_inputs"});  // a hint of which inputs may be overwritten
  const std::vector<Typed> results = call.conclude(converter.convert(call));
  require_known_attributes(call);
  return Objects(results.begin(), results.end());
}

void Scope::require_known_attributes(const Call& call) const {
  if (const auto name = call.first_unread())
    refuse(R"(the attribute "{}" is not supported in opset {})", *name, opset_);
}

void Scope::require_plain(const std::optional<Object>& value, std::string_view name) const {
  if (const Typed* typed = value ? std::get_if<Typed>(&*value) : nullptr)
    shared_.loader.require_plain(typed->tensor, name);
}

/// An initializer is loaded when it is first read, so one that is never read cannot get the model refused.
std::optional<Object> Scope::value_of(std::string_view name) {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (const auto found = forbidden_.find(name); found != forbidden_.end()) refuse("{}", found->second);
  if (const auto found = initializers_.find(name); found != initializers_.end())
    return within(fmt::format(R"(initializer "{}")", name),
                  [&] { return shared_.loader.load(*found->second); });
  if (outer_ == nullptr) refuse(R"(nothing defines "{}")", name);
  return outer_->value_of(name);
}

}  // namespace sureshot::onnx
