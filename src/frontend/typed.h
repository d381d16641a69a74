#pragma once

#include "graph/builder.h"

namespace sureshot::frontend {

struct ImportOptions;

/// A tensor with the type that the model gives it. Where that is a 16-bit float, the tensor is float32: it is
/// rounded only by a cast, and on its way out.
struct Typed {
  Typed(const Tensor& exact) : tensor(exact), type(exact.type()) {}
  Typed(const Tensor& computed, DType declared) : tensor(computed), type(declared) {}

  Tensor tensor;
  DType type;
};

/// A constant in its place, if the options give it a value.
Typed add_input(Builder& builder, const std::string& name, DType type, const Shape& shape,
                const ImportOptions& options);
/// Refuses bytes of the wrong size.
Typed add_constant(Builder& builder, DType type, const Shape& shape, const Bytes& bytes);
void add_output(const std::string& name, const Typed& value);

Typed cast(const Typed& x, DType type);
/// The same bits, as another type of the same size.
Typed reinterpret(const Typed& x, DType type);

}  // namespace sureshot::frontend
