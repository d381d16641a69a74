#include "frontend/onnx/proto.h"

#include <algorithm>
#include <unordered_set>

#include "frontend/protobuf.h"
#include "frontend/walk.h"
#include "support/error.h"

namespace sureshot::onnx {
namespace {

using namespace frontend::protobuf;

std::string_view domain(Message& message) {
  const std::string_view name = text(message);
  return name == "ai.onnx" ? "" : name;
}

TensorProto::Entry parse_entry(Message message) {
  TensorProto::Entry entry;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): entry.key = text(message); break;
      case delimited(2): entry.value = text(message); break;
      default: message.skip();
    }
  }
  return entry;
}

TensorProto parse_tensor(Message message, const Bytes& file) {
  TensorProto tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1):
      case delimited(1): append(message, tensor.dims); break;
      case varint(2): tensor.data_type = message.get_int64(); break;
      case delimited(8): tensor.name = text(message); break;
      case fixed32(4):
      case delimited(4):
      case delimited(9):
      case fixed64(10):
      case delimited(10): tensor.pieces.push_back(payload(message, file)); break;
      case varint(5):
      case delimited(5):
      case varint(7):
      case delimited(7):
      case varint(11):
      case delimited(11): append(message, tensor.integers); break;
      case delimited(13): tensor.external_data.push_back(parse_entry(message.get_message())); break;
      case varint(14): tensor.is_external = message.get_int64() == 1; break;
      default: message.skip();
    }
  }
  return tensor;
}

GraphProto parse_graph(Message message, const Bytes& file, int depth);

AttributeProto parse_attribute(Message message, const Bytes& file, int depth) {
  enum Kind : uint8_t {
    Float = 1,
    Int = 2,
    String = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Ints = 7,
    Strings = 8
  };

  // A writer may leave out a zero or an empty list, so only the kind tells which field is meant.
  AttributeProto attribute;
  int64_t kind = 0;
  float real = 0;
  int64_t integer = 0;
  std::string_view string;
  Message nested;
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string_view> strings;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): attribute.name = text(message); break;
      case fixed32(2): real = message.get_float(); break;
      case varint(3): integer = message.get_int64(); break;
      case delimited(4): string = text(message); break;
      case delimited(5):
      case delimited(6): nested = message.get_message(); break;
      case fixed32(7):
      case delimited(7): append(message, reals); break;
      case varint(8):
      case delimited(8): append(message, integers); break;
      case delimited(9): strings.push_back(text(message)); break;
      case varint(20): kind = message.get_int64(); break;
      case delimited(21): attribute.reference = text(message); break;
      default: message.skip();
    }
  }
  switch (kind) {
    case Float: attribute.value = real; break;
    case Int: attribute.value = integer; break;
    case String: attribute.value = string; break;
    case Tensor: attribute.value = std::make_shared<const TensorProto>(parse_tensor(nested, file)); break;
    case Graph:
      attribute.value = std::make_shared<const GraphProto>(parse_graph(nested, file, depth + 1));
      break;
    case Floats: attribute.value = std::move(reals); break;
    case Ints: attribute.value = std::move(integers); break;
    case Strings: attribute.value = std::move(strings); break;
    default: break;
  }
  return attribute;
}

/// Adds the names that a subgraph uses and does not define.
void add_captures(const GraphProto& graph, std::vector<std::string_view>& captures) {
  std::unordered_set<std::string_view> seen{""};
  for (const ValueInfoProto& input : graph.inputs) seen.insert(input.name);
  for (const TensorProto& tensor : graph.initializers) seen.insert(tensor.name);
  for (const NodeProto& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  const auto use = [&](std::string_view name) {
    if (seen.insert(name).second) captures.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) {
    std::ranges::for_each(node.inputs, use);
    std::ranges::for_each(node.captures, use);
  }
  std::ranges::for_each(graph.outputs, use, &ValueInfoProto::name);
}

NodeProto parse_node(Message message, const Bytes& file, int depth) {
  NodeProto node;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): node.inputs.push_back(text(message)); break;
      case delimited(2): node.outputs.push_back(text(message)); break;
      case delimited(3): node.name = text(message); break;
      case delimited(4): node.op_type = text(message); break;
      case delimited(5):
        node.attributes.push_back(parse_attribute(message.get_message(), file, depth));
        break;
      case delimited(7): node.domain = domain(message); break;
      case delimited(8): node.overload = text(message); break;
      default: message.skip();
    }
  }
  for (const AttributeProto& attribute : node.attributes) {
    if (const auto* graph = std::get_if<GraphAttribute>(&attribute.value))
      add_captures(**graph, node.captures);
  }
  return node;
}

frontend::Dimension parse_dimension(Message message) {
  frontend::Dimension dimension;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): dimension.value = message.get_int64(); break;
      case delimited(2): dimension.symbol = text(message); break;
      default: message.skip();
    }
  }
  // Some exporters write -1 for a dimension that they know nothing of.
  if (dimension.value.value_or(0) < 0) dimension.value.reset();
  return dimension;
}

std::vector<frontend::Dimension> parse_shape(Message message) {
  std::vector<frontend::Dimension> shape;
  while (message.next(1, pbf_wire_type::length_delimited))
    shape.push_back(parse_dimension(message.get_message()));
  return shape;
}

void parse_type(Message type, ValueInfoProto& info) {
  info.is_tensor = type.next(1, pbf_wire_type::length_delimited);
  if (!info.is_tensor) return;
  for (Message message = type.get_message(); message.next();) {
    switch (message.tag_and_type()) {
      case varint(1): info.data_type = message.get_int64(); break;
      case delimited(2): info.shape = parse_shape(message.get_message()); break;
      default: message.skip();
    }
  }
}

ValueInfoProto parse_value_info(Message message) {
  ValueInfoProto info;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): info.name = text(message); break;
      case delimited(2): parse_type(message.get_message(), info); break;
      default: message.skip();
    }
  }
  return info;
}

GraphProto parse_graph(Message message, const Bytes& file, int depth) {
  frontend::require_shallow(depth);
  GraphProto graph;
  frontend::require_few_nodes(count_fields(message, 1));
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): graph.nodes.push_back(parse_node(message.get_message(), file, depth)); break;
      case delimited(2): graph.name = text(message); break;
      case delimited(10): graph.doc_string = text(message); break;
      case delimited(5): graph.initializers.push_back(parse_tensor(message.get_message(), file)); break;
      case delimited(11): graph.inputs.push_back(parse_value_info(message.get_message())); break;
      case delimited(12): graph.outputs.push_back(parse_value_info(message.get_message())); break;
      case delimited(15): refuse("sparse initializers are not supported; store them as dense tensors");
      default: message.skip();
    }
  }
  return graph;
}

/// The version of ONNX's own operators, if that is what this import is about.
std::optional<int64_t> parse_opset(Message message) {
  bool is_default = true;
  int64_t version = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): is_default = domain(message).empty(); break;
      case varint(2): version = message.get_int64(); break;
      default: message.skip();
    }
  }
  return is_default ? std::optional(version) : std::nullopt;
}

FunctionProto parse_function(Message message, const Bytes& file) {
  FunctionProto function;
  frontend::require_few_nodes(count_fields(message, 7));
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): function.name = text(message); break;
      case delimited(4): function.body.inputs.push_back({text(message)}); break;
      case delimited(5): function.body.outputs.push_back({text(message)}); break;
      case delimited(7): function.body.nodes.push_back(parse_node(message.get_message(), file, 0)); break;
      case delimited(9): function.opset = parse_opset(message.get_message()).value_or(function.opset); break;
      case delimited(10): function.domain = domain(message); break;
      case delimited(11): function.defaults.push_back(parse_attribute(message.get_message(), file, 0)); break;
      case delimited(13): function.overload = text(message); break;
      default: message.skip();
    }
  }
  return function;
}

}  // namespace

ModelProto parse_model(const Bytes& bytes) {
  if (bytes.size() == 0) refuse("the file is empty");

  ModelProto model;
  bool has_version = false;
  bool has_graph = false;
  bool has_opset = false;
  bool is_whole = true;
  try {
    for (Message message = message_in(bytes); message.next();) {
      switch (message.tag_and_type()) {
        case varint(1):
          has_version = true;
          message.skip();
          break;
        case delimited(7):
          has_graph = true;
          model.graph = parse_graph(message.get_message(), bytes, 0);
          break;
        case delimited(8):
          has_opset = true;
          model.opset = parse_opset(message.get_message()).value_or(model.opset);
          break;
        case delimited(2): model.producer_name = text(message); break;
        case delimited(4): model.domain = text(message); break;
        case varint(5): model.model_version = message.get_int64(); break;
        case delimited(6): model.doc_string = text(message); break;
        case delimited(14): model.metadata_props.push_back(parse_entry(message.get_message())); break;
        case delimited(25): model.functions.push_back(parse_function(message.get_message(), bytes)); break;
        default: message.skip();
      }
    }
  } catch (const protozero::exception&) {
    is_whole = false;
  }

  // Protobuf has no magic number, but a model begins with its IR version, and the opset follows the graph.
  if (!has_version) refuse("this is not an ONNX model");
  if (!is_whole) refuse("the file is truncated or damaged, or is not an ONNX model");
  if (!has_graph) refuse("the file holds no graph: it is truncated, or is not an ONNX model");
  if (!has_opset) refuse("the model names no opset; the file may be truncated");
  return model;
}

std::string_view label_of(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

}  // namespace sureshot::onnx
