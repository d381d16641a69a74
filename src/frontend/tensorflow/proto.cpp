#include "frontend/tensorflow/proto.h"

#include <algorithm>
#include <array>

#include "frontend/protobuf.h"
#include "frontend/walk.h"
#include "support/error.h"

namespace sureshot::tensorflow {
namespace {

using namespace frontend::protobuf;

/// The first field of this number, which is text or a message; empty if there is none.
protozero::data_view field(Message message, uint32_t number) {
  return message.next(number, pbf_wire_type::length_delimited) ? message.get_view() : protozero::data_view();
}

std::string_view text_field(const Message& message, uint32_t number) {
  const protozero::data_view view = field(message, number);
  return {view.data(), view.size()};
}

int64_t integer_field(Message message, uint32_t number) {
  return message.next(number, pbf_wire_type::varint) ? message.get_int64() : 0;
}

ShapeProto parse_shape(Message message) {
  ShapeProto shape{.has_unknown_rank = integer_field(message, 3) != 0};
  while (message.next(2, pbf_wire_type::length_delimited))
    shape.dims.push_back(integer_field(message.get_message(), 1));
  return shape;
}

TensorProto parse_tensor(Message message, const Bytes& file) {
  enum Field : uint8_t { Int = 7, Int64 = 10, Bool = 11, Half = 13, Uint32 = 16, Uint64 = 17 };
  TensorProto tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): tensor.type = {message.get_int64()}; break;
      case delimited(2): tensor.shape = parse_shape(message.get_message()); break;
      case delimited(4):
        tensor.is_listed = tensor.pieces.emplace_back(payload(message, file)).size() == 0;
        break;
      case fixed32(5):
      case delimited(5):
      case fixed64(6):
      case delimited(6): tensor.pieces.push_back(payload(message, file)); break;
      default:
        const auto is_field = [&](Field number) {
          return message.tag_and_type() == varint(number) || message.tag_and_type() == delimited(number);
        };
        std::ranges::any_of(std::array{Int, Int64, Bool, Half, Uint32, Uint64}, is_field)
            ? append(message, tensor.integers)
            : message.skip();
    }
  }
  return tensor;
}

std::vector<int64_t> parse_list(Message message) {
  std::vector<int64_t> integers;
  while (message.next()) {
    const bool is_integer = message.tag_and_type() == varint(3) || message.tag_and_type() == delimited(3);
    is_integer ? append(message, integers) : message.skip();
  }
  return integers;
}

AttrValue parse_attribute(const Message& entry, const Bytes& file) {
  AttrValue attribute{text_field(entry, 1)};
  for (Message message(field(entry, 2)); message.next();) {
    switch (message.tag_and_type()) {
      case delimited(1): attribute.value = parse_list(message.get_message()); break;
      case delimited(2): attribute.value = text(message); break;
      case varint(3):
      case varint(5): attribute.value = message.get_int64(); break;
      case fixed32(4): attribute.value = message.get_float(); break;
      case varint(6): attribute.value = TypeProto{message.get_int64()}; break;
      case delimited(7): attribute.value = parse_shape(message.get_message()); break;
      case delimited(8): attribute.value = parse_tensor(message.get_message(), file); break;
      case delimited(10): attribute.value = FunctionName{text_field(message.get_message(), 1)}; break;
      default: message.skip();
    }
  }
  return attribute;
}

NodeDef parse_node(Message message, const Bytes& file) {
  NodeDef node;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case delimited(1): node.name = text(message); break;
      case delimited(2): node.op = text(message); break;
      case delimited(3): node.inputs.push_back(text(message)); break;
      case delimited(5): node.attributes.push_back(parse_attribute(message.get_message(), file)); break;
      default: message.skip();
    }
  }
  return node;
}

void add_function(Message message, const Bytes& file, GraphDef& graph) {
  Message signature(field(message, 1));
  FunctionDef& function = graph.functions[text_field(signature, 1)];
  std::map<std::string_view, std::string_view> returned;
  while (message.next()) {
    if (message.tag_and_type() == delimited(3)) {
      function.nodes.push_back(parse_node(message.get_message(), file));
    } else if (message.tag_and_type() == delimited(4)) {
      const Message entry = message.get_message();
      returned[text_field(entry, 1)] = text_field(entry, 2);
    } else {
      message.skip();
    }
  }
  while (signature.next()) {
    switch (signature.tag_and_type()) {
      case delimited(2): function.inputs.push_back(text_field(signature.get_message(), 1)); break;
      case delimited(3): function.outputs.push_back(returned[text_field(signature.get_message(), 1)]); break;
      default: signature.skip();
    }
  }
}

}  // namespace

GraphDef parse_graph(const Bytes& bytes) {
  GraphDef graph;
  try {
    frontend::require_few_nodes(count_fields(message_in(bytes), 1));
    for (Message message = message_in(bytes); message.next();) {
      switch (message.tag_and_type()) {
        case delimited(1): graph.nodes.push_back(parse_node(message.get_message(), bytes)); break;
        case delimited(2):
          for (Message library = message.get_message(); library.next(1, pbf_wire_type::length_delimited);)
            add_function(library.get_message(), bytes, graph);
          break;
        case delimited(4): graph.producer = integer_field(message.get_message(), 1); break;
        default: message.skip();
      }
    }
  } catch (const protozero::exception&) {
    refuse("the file is truncated or damaged, or is not a TensorFlow GraphDef");
  }
  return graph;
}

}  // namespace sureshot::tensorflow
