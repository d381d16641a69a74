#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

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

  Tensor input(std::string name, DType type, Shape shape);
  Tensor constant(DType type, Shape shape, Bytes bytes);
  void output(std::string name, const Tensor& tensor);

  /// A tensor with no elements becomes a constant; the function only gives its type.
  Tensor compute(const Shape& shape, const Element& element);
  Tensor reduce(const Shape& shape, te::Reducer reducer, const Shape& extents, const Term& term);

  /// The model's node that the values built from now on stand for.
  void set_source(std::string name) { source_ = std::move(name); }
  /// Asks for a computed tensor's axes to lie in memory in this order, outermost first.
  void set_order(const Tensor& tensor, std::vector<int> order);
  /// Says that a computed tensor is `parts`, none of them empty, laid end to end along `axis`.
  void mark_join(const Tensor& tensor, const std::vector<Tensor>& parts, int axis);

  /// The tensor's elements in row-major order, if they follow from constants alone. Shapes are folded so.
  std::optional<std::vector<te::Scalar>> known_elements(const Tensor& tensor);

  const Graph& graph() const { return graph_; }
  Graph finish() && { return std::move(graph_); }

 private:
  Graph graph_;
  std::string source_;
};

}  // namespace sureshot
