#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "support/bytes.h"

/// The parts of TensorFlow's graph.proto that the importer reads. Text and tensor data point into the file.
namespace sureshot::tensorflow {

struct TypeProto {
  int64_t number = 0;
};

struct ShapeProto {
  std::vector<int64_t> dims;  ///< -1 where it is open
  bool has_unknown_rank = false;
};

struct TensorProto {
  TypeProto type;
  ShapeProto shape;
  /// `tensor_content`, `float_val` or `double_val`, which are all laid out as in memory.
  std::vector<Bytes> pieces;
  /// The other lists of values, which are varints.
  std::vector<int64_t> integers;
  bool is_listed = true;  ///< as opposed to `tensor_content`; the last value then stands for all that follow
};

struct FunctionName {
  std::string_view name;
};

struct AttrValue {
  std::string_view name;
  /// A bool is an integer. Lists of anything but integers are empty.
  std::variant<std::monostate, int64_t, float, std::string_view, std::vector<int64_t>, TypeProto, ShapeProto,
               TensorProto, FunctionName>
      value;
};

struct NodeDef {
  std::string_view name;
  std::string_view op;
  std::vector<std::string_view> inputs;  ///< such as "node", "node:1", or "^node" for a control input
  std::vector<AttrValue> attributes;
};

struct FunctionDef {
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;  ///< as the nodes' inputs name them: "node:output:0"
  std::vector<NodeDef> nodes;
};

struct GraphDef {
  std::vector<NodeDef> nodes;
  std::map<std::string_view, FunctionDef> functions;
  int64_t producer = 0;               ///< the version of the format
  std::deque<std::string> new_names;  ///< text that is not in the file; it stays put when the graph is moved
};

/// Refuses bytes that are not a whole graph. The result is valid as long as the bytes are.
GraphDef parse_graph(const Bytes& bytes);

}  // namespace sureshot::tensorflow
