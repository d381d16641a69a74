#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/formulas.h"
#include "graph/graph.h"
#include "graph/numbering.h"
#include "graph/script_writer.h"
#include "te/procedure.h"

namespace sureshot {

class Builder;

/// A value of a graph that is being built. Indexing it gives the expression for one element.
class Tensor {
 public:
  Tensor(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  DType type() const;
  Shape shape() const;
  Dim dim(int axis) const;
  int rank() const;

  te::Expr operator()(te::Indices indices) const;

 private:
  Builder* builder_;
  ValueId id_;
};

/// How many threads will run a graph. A CPU's few are best served by the algorithm with the least work, and a
/// GPU's many by the one with the fewest steps in a row.
enum class Threads : uint8_t { Few, Many };

/// Builds a graph out of tensor expressions:
///
///     builder.reduce({m, n}, te::Reducer::Sum, {k}, [&](const te::Indices& i, const te::Indices& r) {
///       return a({i[0], r[0]}) * b({r[0], i[1]});
///     });
///
/// Padding is written `guard(inside, term, identity)` round the whole term of a reduction.
class Builder {
 public:
  using Element = std::function<te::Expr(const te::Indices& at)>;
  using Term = std::function<te::Expr(const te::Indices& at, const te::Indices& reduced)>;
  using Line = std::function<void(te::Procedure& procedure, const te::Indices& line)>;

  explicit Builder(Threads threads = Threads::Few) : threads_(threads) {}
  Threads threads() const { return threads_; }

  /// An input of a 16-bit float type gives its bits.
  Tensor input(std::string name, DType type, Shape shape);
  /// A constant of a 16-bit float type gives float32.
  Tensor constant(DType type, Shape shape, Bytes bytes);
  /// With `half`, the tensor holds the bits of that type.
  void output(std::string name, const Tensor& tensor, std::optional<DType> half = std::nullopt);

  /// A tensor with no elements becomes a constant; the function only gives its type.
  Tensor compute(const Shape& shape, const Element& element);
  Tensor reduce(const Shape& shape, te::Reducer reducer, const Shape& extents, const Term& term);
  /// A row-major tensor whose elements a procedure assigns. It runs for each point of `lines`.
  Tensor procedure(DType type, const Shape& shape, const Shape& lines, const Line& write);
  /// Tensors, none of them empty, laid end to end along an axis.
  Tensor join(const std::vector<Tensor>& parts, int axis);

  /// The model's node that the values built from now on stand for.
  void set_source(std::string name) { source_ = std::move(name); }
  const std::string& source() const { return source_; }
  /// Asks for a computed tensor's axes to lie in memory in this order, outermost first.
  void set_order(const Tensor& tensor, std::vector<int> order);
  /// Lets the products of constant weights quantise their other factor to bytes, if all of them allow it.
  void allow_bytes_with(const Tensor& weights, bool is_allowed);

  /// The tensor's elements in row-major order, if they follow from constants alone. Shapes are folded so.
  std::optional<std::vector<te::Scalar>> known_elements(const Tensor& tensor);
  bool is_known(const Tensor& tensor) const { return is_known_[tensor.id()]; }

  bool depends_on_inputs(const Tensor& tensor) const;
  /// As `known_elements`, for integers that may also follow from symbols, as a shape does.
  std::optional<Shape> known_sizes(const Tensor& tensor);
  /// The symbols of the inputs, and an input's shape as the model declares it.
  void set_symbols(std::vector<Symbol> symbols) { graph_.symbols = std::move(symbols); }
  void declare_shape(Shape shape) { graph_.inputs.back().declared = std::move(shape); }

  /// One of a tensor's elements, by its row-major position. As far as small tensors lead there, it is written
  /// in constants, symbols and the elements that it is computed from.
  te::Expr element(const Tensor& tensor, int64_t position);
  /// An expression over such elements as a formula, if it needs no new symbol for that.
  std::optional<Dim> formula_for(const te::Expr& value);
  /// Likewise, as a size; or else as a new symbol, which a kernel sets. Values that are computed alike give
  /// the same symbol, as exporters find the true elements of one mask again for each of its uses.
  ///
  /// With `most`, the caller knows the value to lie in [0, most]. Without, a negative one fails the run.
  Dim size_from(const te::Expr& value, const std::optional<Dim>& most = {});
  Dim size_from(const Tensor& count, const Dim& most);
  /// A fresh random number in each run.
  Dim seed();

  /// What an operator needs of its operands' sizes. If that can never hold, these throw a `Misfit`. Unless it
  /// always holds, a run checks it on its way here, so the operator may go on as if it did.
  void require_equal(const Dim& a, const Dim& b, const std::string& reason);
  void require_at_most(const Dim& a, const Dim& b, const std::string& reason);

  /// What branches and loops are made of (graph/control.h).
  /// @{
  struct Mark {
    ScriptWriter::Mark script;
    size_t symbols = 0;
    size_t sizes = 0;
  };
  ScriptWriter& script() { return script_; }
  /// One that the run sets, named after the present source.
  int add_symbol(Interval range, std::optional<int64_t> usual = {});
  Dim dim_of(int symbol) const { return sureshot::dim_of(graph_.symbols, symbol); }
  Tensor variable(DType type, Shape shape) { return add({type, std::move(shape), {}, Variable()}); }
  void add_effect(const Tensor& value, Effect effect) {
    script_.add_effect(source_, value.id(), std::move(effect));
  }
  Mark mark() const { return {script_.mark(), graph_.symbols.size(), sizes_.size()}; }
  /// Takes back the statements and the symbols since then. Of the tensors since then, only known ones stay
  /// valid.
  void rewind(const Mark& mark);
  /// As an arm or a body ends: later code cannot count on its symbols.
  void forget_sizes_since(const Mark& mark) { sizes_.resize(mark.sizes); }
  /// @}

  /// Says which value an input will have, in case a shape depends on it.
  void offer(const Tensor& input, Bytes value) { offers_.emplace(input.id(), std::move(value)); }
  /// Makes a tensor known by building in the inputs that it depends on, if all their values were offered.
  void specialize(const Tensor& tensor);

  /// Counts towards the model's limit, and refuses past it.
  void count_unrolled_nodes(int64_t nodes);

  Origin& origin() { return graph_.origin; }
  const Graph& graph() const { return graph_; }
  Graph finish() &&;

 private:
  friend class Tensor;
  class Tracer;

  /// An expression that a symbol has been set to.
  struct SetSize {
    te::Fingerprint identity;
    int symbol = 0;
  };

  Tensor add(Value value);
  void count_shape_steps(int64_t steps);
  void fold_formulas(ValueId id);
  /// The values that a tensor depends on, itself included, but for constants.
  std::set<ValueId> ancestors_of(const Tensor& tensor) const;
  void note_if_known(ValueId id);
  te::Fingerprint identity_of(const te::Expr& value);
  te::Expr with_known_sizes(const te::Expr& value);
  std::string at_source(const std::string& reason) const;

  Threads threads_;
  Graph graph_;
  std::vector<bool> is_known_;            // of each value: it follows from constants alone
  std::map<ValueId, Formulas> formulas_;  // of the values that follow from symbols, and perhaps constants
  ScriptWriter script_;
  Numbering numbering_;
  std::vector<SetSize> sizes_;
  std::map<ValueId, Bytes> offers_;
  std::set<ValueId> strict_weights_;
  std::string source_;
  int64_t unrolled_nodes_ = 0;
  int64_t shape_steps_ = 0;
};

}  // namespace sureshot
