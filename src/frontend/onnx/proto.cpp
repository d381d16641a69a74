#include "frontend/onnx/proto.h"

#include <bit>
#include <protozero/pbf_reader.hpp>

#include "support/error.h"

namespace sureshot::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are used as they lie in the file");

using Message = protozero::pbf_reader;
using protozero::pbf_wire_type;

// A field is known by its number and its encoding together, so one that is encoded wrongly is skipped like
// any unknown field. Repeated numbers may come one to a field, or packed into a delimited one.
constexpr uint32_t varint(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::varint); }
constexpr uint32_t fixed32(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::fixed64); }
constexpr uint32_t delimited(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}

std::string_view text(Message& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

std::string_view domain(Message& message) {
  const std::string_view name = text(message);
  return name == "ai.onnx" ? "" : name;
}

bool is_packed(const Message& message) { return message.wire_type() == pbf_wire_type::length_delimited; }

void append(Message& message, std::vector<int64_t>& values) {
  if (!is_packed(message)) return values.push_back(message.get_int64());
  for (const int64_t value : message.get_packed_int64()) values.push_back(value);
}

void append(Message& message, std::vector<float>& values) {
  if (!is_packed(message)) return values.push_back(message.get_float());
  for (const float value : message.get_packed_float()) values.push_back(value);
}

/// The field's payload, as a slice of the file.
Bytes payload(Message& message, const Bytes& file) {
  const auto slice = [&](const char* start, size_t size) {
    return file.slice(reinterpret_cast<const std::byte*>(start) - file.data(), size);
  };
  if (is_packed(message)) {
    const std::string_view bytes = text(message);
    return slice(bytes.data(), bytes.size());
  }
  const char* start = message.data().data();
  message.skip();
  return slice(start, message.data().data() - start);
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

AttributeProto parse_attribute(Message message, const Bytes& file) {
  enum Kind : uint8_t { Float = 1, Int = 2, String = 3, Tensor = 4, Floats = 6, Ints = 7 };

  // A writer may leave out a zero or an empty list, so only the kind tells which field is meant.
  std::string_view name;
  int64_t kind = 0;
  float real = 0;
  int64_t integer = 0;
  std::string_view string;
  TensorProto tensor;
  std::vector<float> reals;
  std::vector<int64_t> integers;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): name = text(message); break;
      case fixed32(2): real = message.get_float(); break;
      case varint(3): integer = message.get_int64(); break;
      case delimited(4): string = text(message); break;
      case delimited(5): tensor = parse_tensor(message.get_message(), file); break;
      case fixed32(7):
      case delimited(7): append(message, reals); break;
      case varint(8):
      case delimited(8): append(message, integers); break;
      case varint(20): kind = message.get_int64(); break;
      default: message.skip();
    }
  }
  switch (kind) {
    case Float: return {name, real};
    case Int: return {name, integer};
    case String: return {name, string};
    case Tensor: return {name, std::move(tensor)};
    case Floats: return {name, std::move(reals)};
    case Ints: return {name, std::move(integers)};
    default: return {name, {}};
  }
}

NodeProto parse_node(Message message, const Bytes& file) {
  NodeProto node;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): node.inputs.push_back(text(message)); break;
      case delimited(2): node.outputs.push_back(text(message)); break;
      case delimited(3): node.name = text(message); break;
      case delimited(4): node.op_type = text(message); break;
      case delimited(5): node.attributes.push_back(parse_attribute(message.get_message(), file)); break;
      case delimited(7): node.domain = domain(message); break;
      default: message.skip();
    }
  }
  return node;
}

ValueInfoProto::Dimension parse_dimension(Message message) {
  ValueInfoProto::Dimension dimension;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): dimension.value = message.get_int64(); break;
      case delimited(2): dimension.symbol = text(message); break;
      default: message.skip();
    }
  }
  // Some exporters write -1 or "?" for a dimension that they know nothing of.
  if (dimension.value.value_or(0) < 0) dimension.value.reset();
  if (dimension.symbol == "?") dimension.symbol = {};
  return dimension;
}

std::vector<ValueInfoProto::Dimension> parse_shape(Message message) {
  std::vector<ValueInfoProto::Dimension> shape;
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

GraphProto parse_graph(Message message, const Bytes& file) {
  GraphProto graph;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): graph.nodes.push_back(parse_node(message.get_message(), file)); break;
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

}  // namespace

ModelProto parse_model(const Bytes& bytes) {
  if (bytes.size() == 0) refuse("the file is empty");

  ModelProto model;
  bool has_version = false;
  bool has_graph = false;
  bool is_whole = true;
  try {
    for (Message message(reinterpret_cast<const char*>(bytes.data()), bytes.size()); message.next();) {
      switch (message.tag_and_type()) {
        case varint(1):
          has_version = true;
          message.skip();
          break;
        case delimited(7):
          has_graph = true;
          model.graph = parse_graph(message.get_message(), bytes);
          break;
        case delimited(8): model.opset = parse_opset(message.get_message()).value_or(model.opset); break;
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
  if (model.opset == 0) refuse("the model names no opset of ONNX's own operators; the file may be truncated");
  return model;
}

std::string_view label_of(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

}  // namespace sureshot::onnx
