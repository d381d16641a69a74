#include "frontend/onnx/outline.h"

#include <algorithm>
#include <set>

#include "frontend/onnx/control_call.h"
#include "frontend/onnx/converters.h"
#include "frontend/onnx/tensor_loader.h"
#include "support/json.h"

namespace sureshot::onnx {
namespace {

using nlohmann::json;
using Names = std::set<std::string_view>;

json describe(const std::vector<ValueInfoProto>& tensors, const Names& left_out) {
  json list = json::array();
  for (const ValueInfoProto& tensor : tensors) {
    if (left_out.contains(tensor.name)) continue;
    json shape = tensor.shape ? json::array() : json();
    for (const auto& [value, symbol] : tensor.shape.value_or(std::vector<frontend::Dimension>()))
      shape.push_back(value ? json(*value) : symbol.empty() ? json() : json(symbol));
    list.push_back({{"name", tensor.name}, {"dtype", type_name(tensor.data_type)}, {"shape", shape}});
  }
  return list;
}

void add_files(const TensorProto& tensor, Names& files) {
  for (const auto& [key, value] : tensor.external_data) {
    if (tensor.is_external && key == "location") files.insert(value);
  }
}

void add_files(const GraphProto& graph, Names& files);

void add_files(const std::vector<AttributeProto>& attributes, Names& files) {
  for (const AttributeProto& attribute : attributes) {
    if (const auto* tensor = std::get_if<TensorAttribute>(&attribute.value)) add_files(**tensor, files);
    if (const auto* graph = std::get_if<GraphAttribute>(&attribute.value)) add_files(**graph, files);
  }
}

void add_files(const GraphProto& graph, Names& files) {
  for (const TensorProto& tensor : graph.initializers) add_files(tensor, files);
  for (const NodeProto& node : graph.nodes) add_files(node.attributes, files);
}

}  // namespace

std::string outline_of(const Bytes& model) {
  const ModelProto parsed = parse_model(model);
  Names weights;
  for (const TensorProto& tensor : parsed.graph.initializers) weights.insert(tensor.name);
  Names files;
  add_files(parsed.graph, files);
  for (const FunctionProto& function : parsed.functions) {
    add_files(function.body, files);
    add_files(function.defaults, files);
  }
  const auto is_known = [&](const NodeProto& node) {
    return find_converter(node) != nullptr || find_control_converter(node) != nullptr ||
           std::ranges::count(parsed.functions, node.op_type, &FunctionProto::name) > 0;
  };

  json metadata{{"producer_name", parsed.producer_name},
                {"graph_name", parsed.graph.name},
                {"domain", parsed.domain},
                {"description", parsed.doc_string},
                {"graph_description", parsed.graph.doc_string},
                {"version", parsed.model_version},
                {"custom_metadata_map", json::object()}};
  for (const auto& [key, value] : parsed.metadata_props)
    metadata["custom_metadata_map"][std::string(key)] = value;
  const json outline{{"inputs", describe(parsed.graph.inputs, weights)},
                     {"outputs", describe(parsed.graph.outputs, {})},
                     {"metadata", metadata},
                     {"external_files", files},
                     {"knows_operators", std::ranges::all_of(parsed.graph.nodes, is_known)}};
  return outline.dump(-1, ' ', true, json::error_handler_t::replace);
}

}  // namespace sureshot::onnx
