#include "frontend/typed.h"

#include <algorithm>

#include "frontend/options.h"
#include "graph/constant.h"
#include "ops/arithmetic.h"
#include "ops/half.h"
#include "support/arithmetic.h"
#include "support/literal.h"
#include "support/text.h"

namespace sureshot::frontend {
namespace {

/// A file may hold any byte for true; generated code relies on 1.
Bytes as_zeros_and_ones(const Bytes& bytes) {
  if (std::ranges::all_of(bytes.span(), [](std::byte value) { return value <= std::byte{1}; })) return bytes;
  std::vector<uint8_t> flags;
  for (const std::byte value : bytes.span()) flags.push_back(value == std::byte{0} ? 0 : 1);
  return Bytes(std::move(flags));
}

Typed build_in(Builder& builder, const std::string& name, DType type, const Shape& shape,
               const std::string& literal) {
  std::optional<std::vector<std::byte>> bytes = parse_literal(literal, type);
  if (!bytes || element_count(shape) != count_literal(literal)) {
    refuse("{} does not fit the input, which is {} {}", shell_flag("--value", name + "=" + literal),
           name_of(type), to_string(shape));
  }
  return add_constant(builder, type, shape, Bytes(*std::move(bytes)));
}

}  // namespace

Typed add_input(Builder& builder, const std::string& name, DType type, const Shape& shape,
                const ImportOptions& options) {
  builder.set_source(name);
  if (const auto literal = options.values.find(name); literal != options.values.end())
    return build_in(builder, name, type, shape, literal->second);
  Shape formulas;
  for (const Dim& size : shape)
    formulas.push_back(substitute(size, [&](int i) { return formula_of(builder.graph().symbols, i); }));
  const Tensor given = builder.input(name, type, formulas);
  builder.declare_shape(shape);
  if (const auto value = options.offers.find(name); value != options.offers.end()) {
    if (value->second.size() != element_count(shape).value() * size_of(type))
      refuse("its value has the wrong size");
    builder.offer(given, value->second);
  }
  return {is_half(type) ? ops::widen(given, type) : given, type};
}

Typed add_constant(Builder& builder, DType type, const Shape& shape, const Bytes& bytes) {
  const size_t size = checked_mul(element_count(shape).value(), size_of(type));
  if (bytes.size() != size) {
    refuse("{} {} takes {} bytes, but its data has {}", name_of(type), to_string(shape), size, bytes.size());
  }
  return {builder.constant(type, shape, type == DType::Bool ? as_zeros_and_ones(bytes) : bytes), type};
}

void add_output(const std::string& name, const Typed& value) {
  Builder& builder = value.tensor.builder();
  builder.set_source(name);
  is_half(value.type) ? builder.output(name, ops::narrow(value.tensor, value.type), value.type)
                      : builder.output(name, value.tensor);
}

Typed cast(const Typed& x, DType type) {
  if (x.type == type) return x;
  if (!is_half(type)) return ops::cast(x.tensor, type);

  // Weights would keep the interpreter busy.
  Builder& builder = x.tensor.builder();
  const Value& value = builder.graph()[x.tensor.id()];
  if (x.type != DType::F32 || value.constant() == nullptr)
    return {ops::widen(ops::narrow(x.tensor, type), type), type};
  const Value rounded{type, value.shape, {}, Constant{.bytes = plain_bytes(value), .stored = DType::F32}};
  return {builder.constant(type, rounded.shape, plain_bytes(rounded, Held::Long)), type};
}

Typed reinterpret(const Typed& x, DType type) {
  const Tensor bits = is_half(x.type) ? ops::narrow(x.tensor, x.type) : x.tensor;
  if (!is_half(type)) return ops::reinterpret(bits, type);
  return {ops::widen(ops::reinterpret(bits, DType::U16), type), type};
}

}  // namespace sureshot::frontend
