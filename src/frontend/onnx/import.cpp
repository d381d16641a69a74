#include "frontend/onnx/import.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "frontend/onnx/converters.h"
#include "frontend/onnx/input_shapes.h"
#include "frontend/onnx/node_order.h"
#include "frontend/onnx/proto.h"
#include "frontend/onnx/tensor_loader.h"
#include "support/arithmetic.h"

namespace sureshot::onnx {
namespace {

constexpr int64_t kOldestOpset = 6;
constexpr int64_t kNewestOpset = 27;

using Nodes = std::vector<const NodeProto*>;
using Names = std::vector<std::string_view>;

/// Runs `step`, and puts `place` before any refusal that comes from it.
template <typename Step>
auto within(const std::string& place, const Step& step) {
  try {
    return step();
  } catch (const UserError& error) {
    refuse("{}: {}", place, error.what());
  }
}

Names output_names(const GraphProto& graph, const ImportOptions& options) {
  Names names;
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

void require_converters(const Nodes& nodes) {
  std::map<std::string, Nodes> unsupported;
  for (const NodeProto* node : nodes) {
    if (find_converter(*node) != nullptr) continue;
    unsupported[fmt::format("{}{}{}", node->domain, node->domain.empty() ? "" : ".", node->op_type)]
        .push_back(node);
  }
  if (unsupported.empty()) return;
  std::string list;
  for (const auto& [name, uses] : unsupported) {
    const std::string count = uses.size() == 1 ? "1 node," : fmt::format("{} nodes, such as", uses.size());
    list += fmt::format("\n  {} ({} \"{}\")", name, count, label_of(*uses.front()));
  }
  refuse("these operators are not supported; --output TENSOR cuts the graph before them:{}", list);
}

/// Builds the graph, and keeps track of which tensor each of the model's names stands for.
class Importer {
 public:
  Importer(const ModelProto& model, const std::filesystem::path& folder)
      : model_(model), loader_(builder_, folder) {
    for (const TensorProto& tensor : model.graph.initializers) {
      if (!initializers_.emplace(tensor.name, &tensor).second)
        refuse(R"("{}" is defined twice)", tensor.name);
    }
  }

  Graph run(const ImportOptions& options) && {
    const Names outputs = output_names(model_.graph, options);
    const Nodes nodes = needed_nodes(model_.graph, outputs);
    require_converters(nodes);
    used_.insert(outputs.begin(), outputs.end());
    for (const NodeProto* node : nodes) used_.insert(node->inputs.begin(), node->inputs.end());

    add_inputs(options);
    for (const NodeProto* node : nodes) {
      within(fmt::format(R"(node "{}" ({}))", label_of(*node), node->op_type), [&] { add_node(*node); });
    }
    for (const std::string_view name : outputs) builder_.output(std::string(name), tensor_named(name));
    return std::move(builder_).finish();
  }

 private:
  void add_inputs(const ImportOptions& options) {
    // Older files list every initializer as an input too.
    std::vector<ValueInfoProto> inputs = model_.graph.inputs;
    std::erase_if(inputs, [&](const ValueInfoProto& input) { return initializers_.contains(input.name); });
    const auto place = [](const ValueInfoProto& input) { return fmt::format(R"(input "{}")", input.name); };
    for (const ValueInfoProto& input : inputs) {
      if (!input.is_tensor) refuse("{}: only tensors are supported", place(input));
    }

    const std::vector<Shape> shapes = fix_input_shapes(inputs, options);
    for (size_t i = 0; i < inputs.size(); ++i) {
      within(place(inputs[i]), [&] {
        define(inputs[i].name,
               builder_.input(std::string(inputs[i].name), element_type(inputs[i].data_type), shapes[i]));
      });
    }
  }

  void add_node(const NodeProto& node) {
    std::vector<std::optional<Tensor>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string_view name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(tensor_named(name)));
    }
    builder_.set_source(std::string(label_of(node)));
    Call call(node, model_.opset, std::move(inputs), builder_, loader_);
    const std::vector<Tensor> results = find_converter(node)->convert(call).tensors;
    call.finish();

    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string_view name = node.outputs[i];
      if (name.empty() || !used_.contains(name)) continue;
      if (i >= results.size()) refuse(R"(its output {}, "{}", is not supported)", i, name);
      define(name, results[i]);
    }
  }

  void define(std::string_view name, const Tensor& tensor) {
    checked_mul(element_count(tensor.shape()).value(), size_of(tensor.type()));  // later stages count bytes
    tensors_.emplace(name, tensor);
  }

  /// An initializer is loaded when it is first read, so one that is never read cannot get the model refused.
  Tensor tensor_named(std::string_view name) {
    if (!tensors_.contains(name)) {
      within(fmt::format(R"(initializer "{}")", name),
             [&] { define(name, loader_.load(*initializers_.at(name))); });
    }
    return tensors_.at(name);
  }

  const ModelProto& model_;
  Builder builder_;
  TensorLoader loader_;
  std::unordered_map<std::string_view, const TensorProto*> initializers_;
  std::unordered_map<std::string_view, Tensor> tensors_;
  std::unordered_set<std::string_view> used_;
};

}  // namespace

Graph import_model(const Bytes& model, const std::filesystem::path& path, const ImportOptions& options) {
  return within(path.string(), [&] {
    const ModelProto parsed = parse_model(model);
    if (parsed.opset < kOldestOpset || parsed.opset > kNewestOpset) {
      refuse(
          "the model uses opset {}; opsets {} to {} are supported, and onnx.version_converter converts to "
          "them",
          parsed.opset, kOldestOpset, kNewestOpset);
    }
    Graph graph = Importer(parsed, path.parent_path()).run(options);
    graph.name = path.string();
    return graph;
  });
}

}  // namespace sureshot::onnx
