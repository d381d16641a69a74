#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "support/bytes.h"
#include "support/script.h"
#include "support/symbol.h"
#include "te/kernel.h"

namespace sureshot {

/// A value's position in its graph.
using ValueId = int;

/// A tensor that the caller gives.
struct Input {};

/// A tensor that ports assign: the result of a branch, or what a loop carries or collects. Passes see no more
/// of it than of an input.
struct Variable {};

struct Value;

/// A tensor that is known when compiling: dense and row-major, often still inside the model's file. What the
/// passes do to weights is only noted here, and is done as they are packed.
struct Constant {
  /// One factor for each position along an axis.
  struct Scale {
    int axis = 0;
    std::vector<float> factors;
  };
  /// Other constants, end to end along an axis.
  struct Join {
    int axis = 0;
    std::vector<Value> parts;
  };

  Bytes bytes;
  std::optional<Scale> scale;
  /// The type of the bytes, unless it is the value's: float32, or one of at most 16 bits.
  std::optional<DType> stored;
  std::shared_ptr<const Join> join;                  ///< in place of the bytes
  std::function<void(std::span<std::byte>)> recipe;  ///< likewise: it writes them
  bool may_meet_bytes =
      false;  ///< the model allows products with these weights to quantise their other factor

  bool is_dense() const { return !join && !recipe; }
  bool is_plain() const { return is_dense() && !scale && !stored; }
};

/// One of the parts in which a chain of nodes is computed.
struct Strip {
  int chain = 0;
  int number = 0;

  bool operator==(const Strip&) const = default;
};

/// A tensor that is computed. The program's operand i is `inputs[i]`.
struct Node {
  std::vector<ValueId> inputs;
  te::Program program;
  std::vector<std::string> sources;  ///< the model's nodes that it stands for
  /// Set if the program lays its inputs end to end along this axis, so that they can be computed in place.
  std::optional<int> joins_along;
  /// Its result is then for this strip alone, or is the strip's part of the chain's result.
  std::optional<Strip> strip;
  std::vector<int64_t> tile;  ///< if it computes boxes of its result as one, their sides
};

struct Value {
  DType type = DType::F32;
  Shape shape;
  /// Its axes as they lie in memory, outermost first. Empty until an operator or `lay_out` chooses.
  std::vector<int> order;
  std::variant<Input, Constant, Node, Variable> definition;
  int row_axes = 1;  ///< how many of its innermost axes make a row, which may be padded

  const Constant* constant() const { return std::get_if<Constant>(&definition); }
  const Node* node() const { return std::get_if<Node>(&definition); }
  Node* node() { return std::get_if<Node>(&definition); }
  bool is_variable() const { return std::holds_alternative<Variable>(definition); }
};

/// What becomes of an output that is not the caller's. With neither a symbol nor a variable, it is only kept:
/// a loop reads it, and must not compute it on each trip.
struct Effect {
  int segment = 0;  ///< at whose end it has happened
  std::optional<int> symbol;
  std::optional<ValueId> variable;
  std::optional<Dim> row;  ///< if it is assigned to one position along the variable's first axis
};

/// A model's input or output, under the name that the model gives it.
struct Port {
  std::string name;
  ValueId value = 0;
  std::optional<DType> half;  ///< the caller's type, if that is a 16-bit float; the value holds its bits
  std::optional<Shape>
      declared;  ///< an input's shape in plain symbols, where its value's has formulas for them
  std::optional<Effect> effect;  ///< such outputs come last, and are named after the model's nodes
  /// It lies in a state. Such ports follow the caller's, and the first such output feeds the first such
  /// input.
  bool is_kept = false;
};

/// What an importer has to say beside the graph.
struct Origin {
  std::string name;                      ///< of the model's file, for messages
  bool has_halves = false;               ///< it casts to 16-bit floats, or gives them
  bool is_quantized = false;             ///< integers stand for floats, and may be rounded differently
  std::vector<std::string> specialized;  ///< inputs whose values were built in, as they decide a shape
};

/// A network. Each node comes after the values that it reads. An output may be any value, and two outputs
/// may be the same one.
///
/// Branches and loops are in the script alone. Nodes belong to none of them: each runs in the segment where
/// its result is needed (graph/segments.h).
struct Graph {
  std::vector<Value> values;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Origin origin;
  std::vector<Symbol> symbols;
  Script script{{RunSegment()}};  ///< it ends with a segment, which gives the caller's outputs

  const Value& operator[](ValueId id) const { return values[id]; }
  Value& operator[](ValueId id) { return values[id]; }
  ValueId size() const { return static_cast<ValueId>(values.size()); }
  ValueId add(Value value);
};

/// How often each value is read: once for each node that does, and once for each output that it is.
std::vector<int> count_readers(const Graph& graph);

/// Of each value, whether it follows from constants alone.
std::vector<bool> find_known(const Graph& graph);

/// Whether a node's sizes, and those of its inputs, are all known when compiling.
bool is_fixed(const Graph& graph, const Node& node);

/// A dense tensor whose axes lie in the value's order, or row-major if it has none.
te::Operand operand_in_order(const Value& value);

/// Whether a load in a node's last stage takes the value element for element.
bool is_elementwise(const te::Program& program, const te::Expr& load, const Value& value);

/// A node as a kernel over dense, row-major tensors.
te::Kernel dense_kernel(const Graph& graph, const Node& node);

/// A computed value's kernel, flattened, with each tensor dense and in its own order.
te::Kernel flat_kernel(const Graph& graph, const Value& value);

/// Checks the order of the values, and each node against its inputs. A failure is a bug.
void verify(const Graph& graph);

std::string to_string(const Graph& graph);

}  // namespace sureshot
