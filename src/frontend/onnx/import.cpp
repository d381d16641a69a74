#include "frontend/onnx/import.h"

#include <unordered_set>

#include "frontend/narrow.h"
#include "frontend/onnx/scope.h"

namespace sureshot::onnx {
namespace {

using frontend::ImportOptions;
using frontend::within;

std::vector<std::string_view> output_names(const GraphProto& graph, const ImportOptions& options) {
  std::vector<std::string_view> names;
  std::unordered_set<std::string_view> seen;
  const auto add = [&](std::string_view name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const std::string& name : options.outputs) add(name);
  if (names.empty()) {
    for (const ValueInfoProto& output : graph.outputs) add(output.name);
  }
  if (names.empty()) refuse("the model has no outputs; name one with --output");
  return names;
}

/// An input of unknown rank, or of a type that is not supported, is left out, and is refused only if a node
/// reads it.
void add_inputs(const GraphProto& graph, const ImportOptions& options, frontend::OpenAxes& axes,
                Scope& scope) {
  std::unordered_set<std::string_view> weights;  // older files list every initializer as an input too
  for (const TensorProto& tensor : graph.initializers) weights.insert(tensor.name);

  std::vector<frontend::DeclaredInput> declared;
  std::vector<std::pair<std::string_view, DType>> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (weights.contains(input.name)) continue;
    try {
      if (!input.is_tensor) refuse("only tensors are supported, not sequences, maps or optionals");
      inputs.emplace_back(input.name, element_type(input.data_type));
      declared.push_back({std::string(input.name), input.shape});
    } catch (const UserError& error) {
      const std::string reason = fmt::format(R"(input "{}": {})", input.name, error.what());
      if (options.shapes.contains(std::string(input.name))) refuse("{}", reason);
      scope.forbid(input.name, reason);
    }
  }
  const std::vector<std::optional<Shape>> shapes = fix_input_shapes(declared, options, axes);
  scope.shared().builder.set_symbols(axes.symbols());
  std::vector<std::string> shapeless;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = declared[i].name;
    if (!shapes[i]) {
      shapeless.push_back(name);
      continue;
    }
    scope.define(inputs[i].first, within(fmt::format(R"(input "{}")", name), [&] {
                   return add_input(scope.shared().builder, name, inputs[i].second, shapes[i].value(),
                                    options);
                 }));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!shapes[i]) scope.forbid(inputs[i].first, frontend::ask_for_shapes(shapeless));
  }
}

}  // namespace

Graph import_model(const Bytes& model, const std::filesystem::path& path, const ImportOptions& options) {
  return within(path.string(), [&] {
    const ModelProto parsed = parse_model(model);
    return frontend::import_narrowing(options.threads, [&](Builder& builder, frontend::OpenAxes& axes) {
      Scope::Shared shared(parsed, options.has_file ? path : std::filesystem::path(), builder);
      for (const auto& [outputs, inputs] : options.state) shared.kept_inputs.push_back(inputs);
      builder.origin().name = path.string();
      Scope scope(shared, parsed.graph, parsed.opset);
      add_inputs(parsed.graph, options, axes, scope);

      const std::vector<std::string_view> names = output_names(parsed.graph, options);
      const std::vector<frontend::Typed> outputs = scope.run(names);
      for (size_t i = 0; i < names.size(); ++i) add_output(std::string(names[i]), outputs[i]);
    });
  });
}

}  // namespace sureshot::onnx
