#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "frontend/input_shapes.h"
#include "support/bytes.h"

/// The parts of onnx.proto that the importer reads. Text and tensor data point into the serialised model.
namespace sureshot::onnx {

struct TensorProto {
  struct Entry {
    std::string_view key;
    std::string_view value;
  };

  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  /// `raw_data`, `float_data` or `double_data`, which are all laid out as in memory. Usually one piece.
  std::vector<Bytes> pieces;
  /// `int32_data`, `int64_data` or `uint64_data`, which are varints.
  std::vector<int64_t> integers;
  bool is_external = false;
  std::vector<Entry> external_data;
};

struct GraphProto;
using TensorAttribute = std::shared_ptr<const TensorProto>;
using GraphAttribute = std::shared_ptr<const GraphProto>;

struct AttributeProto {
  std::string_view name;
  /// Empty for the kinds that no operator here reads, such as sparse tensors.
  std::variant<std::monostate, int64_t, float, std::string_view, std::vector<int64_t>, std::vector<float>,
               std::vector<std::string_view>, TensorAttribute, GraphAttribute>
      value;
  std::string_view reference;  ///< in a function: the caller's attribute that gives the value
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;  ///< empty for ONNX's own operators
  std::string_view overload;
  /// An optional input or output that is left out has an empty name.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
  std::vector<std::string_view> captures;  ///< what its subgraphs read from outside
};

struct ValueInfoProto {
  std::string_view name;
  bool is_tensor = false;  ///< rather than a sequence, a map or the like
  int64_t data_type = 0;
  std::optional<std::vector<frontend::Dimension>> shape;
};

struct GraphProto {
  std::string_view name;
  std::string_view doc_string;
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  int64_t opset = 0;
  std::vector<AttributeProto> defaults;
  GraphProto body;  ///< its inputs and outputs have only names
};

struct ModelProto {
  int64_t opset = 0;  ///< of ONNX's own operators; 0 if it names none
  GraphProto graph;
  std::vector<FunctionProto> functions;
  std::string_view producer_name;
  std::string_view domain;
  std::string_view doc_string;
  int64_t model_version = 0;
  std::vector<TensorProto::Entry> metadata_props;
};

/// Refuses bytes that are not a whole model. The result is valid as long as the bytes are.
ModelProto parse_model(const Bytes& bytes);

/// What to call a node: its name, or that of its first output if it has none.
std::string_view label_of(const NodeProto& node);

}  // namespace sureshot::onnx
