#include "frontend/tensorflow/import.h"

#include <set>

#include "frontend/format.h"
#include "frontend/input_shapes.h"
#include "frontend/narrow.h"
#include "frontend/tensorflow/frames.h"
#include "frontend/tensorflow/scope.h"

namespace sureshot::tensorflow {
namespace {

using frontend::ImportOptions;

constexpr int64_t kResource = 20;  // the type of a variable's handle

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

ImportOptions with_full_names(const ImportOptions& given) {
  ImportOptions options = given;
  options.shapes.clear();
  options.values.clear();
  options.outputs.clear();
  for (const auto& [name, shape] : given.shapes) {
    if (!options.shapes.emplace(tensor_name(name), shape).second) refuse(R"(--shape names "{}" twice)", name);
  }
  for (const auto& [name, value] : given.values) {
    if (!options.values.emplace(tensor_name(name), value).second) refuse(R"(--value names "{}" twice)", name);
  }
  for (const std::string& name : given.outputs) {
    if (std::ranges::count(options.outputs, tensor_name(name)) == 0)
      options.outputs.push_back(tensor_name(name));
  }
  return options;
}

void require_frozen(const GraphDef& graph) {
  for (const NodeDef& node : graph.nodes) {
    const bool is_resource =
        node.op == "Placeholder" &&
        frontend::Attributes<AttrValue>(node.attributes).required<TypeProto>("dtype").number == kResource;
    if (is_resource || is_among(node.op, {"Variable", "VariableV2", "VarHandleOp"}))
      frontend::refuse_variable(node.name);
  }
}

std::optional<std::vector<frontend::Dimension>> declared_shape(const std::optional<ShapeProto>& shape,
                                                               int64_t producer) {
  constexpr int64_t kFirstWithScalars = 22;  // before it, a shape without dimensions was an unknown one
  if (!shape || shape->has_unknown_rank ||
      (shape->dims.empty() && producer > 0 && producer < kFirstWithScalars))
    return std::nullopt;
  std::vector<frontend::Dimension> dimensions;
  for (const int64_t size : shape->dims)
    dimensions.push_back({size >= 0 ? std::optional(size) : std::nullopt});
  return dimensions;
}

/// A placeholder of unknown rank, or of a type that is not supported, is left out, and is refused only if a
/// node reads it.
void add_inputs(const GraphDef& graph, const ImportOptions& options, frontend::OpenAxes& axes,
                Builder& builder, Scope& scope) {
  std::vector<frontend::DeclaredInput> declared;
  std::vector<std::pair<std::string_view, DType>> inputs;
  for (const NodeDef& node : graph.nodes) {
    const std::string name = tensor_name(node.name);
    const bool has_shape = options.shapes.contains(name);
    const bool is_given = has_shape || options.values.contains(name);
    if (node.op != "Placeholder" && !(node.op == "PlaceholderWithDefault" && is_given)) continue;
    try {
      frontend::Attributes<AttrValue> attributes(node.attributes);
      auto shape = declared_shape(attributes.find<ShapeProto>("shape"), graph.producer);
      if (has_shape && graph.producer == 0 && shape && shape->empty())
        shape.reset();  // the version may have been lost
      inputs.emplace_back(node.name, element_type(attributes.required<TypeProto>("dtype")));
      declared.push_back({name, shape});
    } catch (const UserError& error) {
      if (is_given) refuse(R"(input "{}": {})", name, error.what());
      scope.forbid(node.name, error.what());
    }
  }
  const std::vector<std::optional<Shape>> shapes = fix_input_shapes(declared, options, axes);
  builder.set_symbols(axes.symbols());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const std::optional<Shape>& shape = shapes[i]) {
      scope.define(inputs[i].first, add_input(builder, declared[i].name, inputs[i].second, *shape, options));
    } else {
      scope.forbid(inputs[i].first, frontend::ask_for_shapes({declared[i].name}));
    }
  }
}

/// Those that nothing reads. Constants, placeholders and a loop's variables count only if there is nothing
/// else.
std::vector<std::string> last_nodes(const GraphDef& graph) {
  std::set<std::string_view> read;
  for (const NodeDef& node : graph.nodes) {
    for (const std::string_view input : node.inputs)
      read.insert(input.substr(0, input.find(':')).substr(input.starts_with('^') ? 1 : 0));
  }
  std::vector<std::string> computed;
  std::vector<std::string> sources;
  for (const NodeDef& node : graph.nodes) {
    if (read.contains(node.name) || is_among(node.op, {"NoOp", "Assert"})) continue;
    (is_among(node.op, {"Const", "Exit", "Placeholder", "PlaceholderWithDefault"}) ? sources : computed)
        .emplace_back(node.name);
  }
  return computed.empty() ? sources : computed;
}

}  // namespace

Graph import_model(const Bytes& model, const std::filesystem::path& path, const ImportOptions& given) {
  return frontend::within(path.string(), [&] {
    const GraphDef graph = raise_loops(parse_graph(model));
    const ImportOptions options = with_full_names(given);
    require_frozen(graph);
    return frontend::import_narrowing(options.threads, [&](Builder& builder, frontend::OpenAxes& axes) {
      builder.origin().name = path.string();
      Scope scope(builder, graph);
      add_inputs(graph, options, axes, builder, scope);

      if (options.outputs.empty()) {
        for (const auto& [name, value] : scope.run_nodes(last_nodes(graph))) add_output(name, value);
      } else {
        const std::vector<Typed> outputs = scope.run(options.outputs);
        for (size_t i = 0; i < outputs.size(); ++i) add_output(options.outputs[i], outputs[i]);
      }
      if (builder.graph().outputs.empty()) refuse("the model has no outputs; name one with --output");
    });
  });
}

}  // namespace sureshot::tensorflow
