// Arithmetic, comparisons and activations.

#include <array>

#include "frontend/tensorflow/converters.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/elementary.h"
#include "ops/logic.h"
#include "ops/map.h"
#include "ops/power.h"
#include "ops/view.h"

namespace sureshot::tensorflow {
namespace {

using ops::like;
using te::Expr;

template <auto kFunction>
Results unary(Call& node) {
  return kFunction(node.input(0));
}

template <auto kFunction>
Results elementary(Call& node) {
  return ops::map_floats(node.input(0), kFunction);
}

template <auto kFunction>
Results binary(Call& node) {
  return kFunction(node.input(0), node.input(1));
}

Results add_n(Call& node) {
  const std::vector<Tensor> terms = node.inputs();
  Tensor sum = terms.front();
  for (const Tensor& term : std::span(terms).subspan(1)) sum = ops::add(sum, term);
  return sum;
}

Results cast(Call& node) {
  if (node.flag("Truncate")) refuse("Truncate is not supported");
  node.ignore({"SrcT"});
  return frontend::cast(node.typed_input(0), element_type(node.required<TypeProto>("DstT")));
}

Results bitcast(Call& node) {
  return reinterpret(node.typed_input(0), element_type(node.required<TypeProto>("type")));
}

Results equal(Call& node) {
  node.ignore({"incompatible_shape_error"});  // such shapes are refused
  return binary<ops::equal>(node);
}

Results not_equal(Call& node) { return ops::logical_not(equal(node).tensors[0]); }
Results select_v2(Call& node) { return ops::where(node.input(0), node.input(1), node.input(2)); }

/// A vector as the condition chooses along the first axis.
Results select(Call& node) {
  const Tensor condition = node.input(0);
  const ops::Axes added = ops::axes_between(1, condition.rank() == 1 ? node.input(1).rank() : 0);
  return ops::where(ops::unsqueeze(condition, added), node.input(1), node.input(2));
}

Results clip_by_value(Call& node) {
  return ops::maximum(ops::minimum(node.input(0), node.input(2)), node.input(1));
}

Results leaky_relu(Call& node) {
  return ops::leaky_relu(node.input(0), ops::scalar_like(node.input(0), node.real("alpha", 0.2F)));
}

Tensor relu6(const Tensor& x) { return ops::minimum(ops::relu(x), ops::scalar_like(x, 6)); }
Tensor elu(const Tensor& x) { return ops::elu(x, 1); }
Tensor selu(const Tensor& x) { return ops::scale(ops::elu(x, 1.6732632423543772), 1.0507009873554805); }
Tensor rsqrt(const Tensor& x) { return ops::reciprocal(ops::sqrt(x)); }
Tensor is_inf(const Tensor& x) { return ops::is_infinite(x); }
Tensor is_finite(const Tensor& x) { return ops::logical_not(ops::logical_or(ops::is_nan(x), is_inf(x))); }
Tensor squared_difference(const Tensor& a, const Tensor& b) { return ops::square(ops::subtract(a, b)); }

Tensor divide_no_nan(const Tensor& a, const Tensor& b) {
  return ops::where(ops::equal(b, ops::scalar_like(b, 0)), ops::scalar_like(b, 0), ops::divide(a, b));
}

Tensor multiply_no_nan(const Tensor& a, const Tensor& b) {
  return ops::where(ops::equal(b, ops::scalar_like(b, 0)), ops::scalar_like(b, 0), ops::multiply(a, b));
}

Tensor truncated_divide(const Tensor& a, const Tensor& b) {
  if (!is_float(a.type())) return ops::divide(a, b);
  return ops::map(ops::divide(a, b),
                  [](const Expr& x) { return te::select(x < like(x, 0), ceil(x), floor(x)); });
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Abs", unary<ops::abs>},
    {"Acos", elementary<ops::math::acos>},
    {"Acosh", elementary<ops::math::acosh>},
    {"Add", binary<ops::add>},
    {"AddN", add_n},
    {"AddV2", binary<ops::add>},
    {"Asin", elementary<ops::math::asin>},
    {"Asinh", elementary<ops::math::asinh>},
    {"Atan", elementary<ops::math::atan>},
    {"Atanh", elementary<ops::math::atanh>},
    {"Bitcast", bitcast},
    {"BitwiseAnd", binary<ops::bitwise_and>},
    {"BitwiseOr", binary<ops::bitwise_or>},
    {"BitwiseXor", binary<ops::bitwise_xor>},
    {"Cast", cast},
    {"Ceil", unary<ops::ceil>},
    {"ClipByValue", clip_by_value},
    {"Cos", elementary<ops::math::cos>},
    {"Cosh", elementary<ops::math::cosh>},
    {"Div", binary<ops::divide>},
    {"DivNoNan", binary<divide_no_nan>},
    {"Elu", unary<elu>},
    {"Equal", equal},
    {"Erf", unary<ops::erf>},
    {"Erfc", elementary<ops::math::erfc>},
    {"Exp", unary<ops::exp>},
    {"Expm1", elementary<ops::math::expm1>},
    {"Floor", unary<ops::floor>},
    {"FloorDiv", binary<ops::floor_divide>},
    {"FloorMod", binary<ops::floor_remainder>},
    {"Greater", binary<ops::greater>},
    {"GreaterEqual", binary<ops::greater_equal>},
    {"Inv", unary<ops::reciprocal>},
    {"Invert", unary<ops::bitwise_not>},
    {"IsFinite", unary<is_finite>},
    {"IsInf", unary<is_inf>},
    {"IsNan", unary<ops::is_nan>},
    {"LeakyRelu", leaky_relu},
    {"Less", binary<ops::less>},
    {"LessEqual", binary<ops::less_equal>},
    {"Log", unary<ops::log>},
    {"Log1p", elementary<ops::math::log1p>},
    {"LogicalAnd", binary<ops::logical_and>},
    {"LogicalNot", unary<ops::logical_not>},
    {"LogicalOr", binary<ops::logical_or>},
    {"Maximum", binary<ops::maximum>},
    {"Minimum", binary<ops::minimum>},
    {"Mod", binary<ops::truncated_remainder>},
    {"Mul", binary<ops::multiply>},
    {"MulNoNan", binary<multiply_no_nan>},
    {"Neg", unary<ops::negate>},
    {"NotEqual", not_equal},
    {"Pow", binary<ops::power>},
    {"RealDiv", binary<ops::divide>},
    {"Reciprocal", unary<ops::reciprocal>},
    {"Relu", unary<ops::relu>},
    {"Relu6", unary<relu6>},
    {"Rint", unary<ops::round>},
    {"Round", unary<ops::round>},
    {"Rsqrt", unary<rsqrt>},
    {"Select", select},
    {"SelectV2", select_v2},
    {"Selu", unary<selu>},
    {"Sigmoid", unary<ops::sigmoid>},
    {"Sign", unary<ops::sign>},
    {"Sin", elementary<ops::math::sin>},
    {"Sinh", elementary<ops::math::sinh>},
    {"Softplus", unary<ops::softplus>},
    {"Softsign", unary<ops::softsign>},
    {"Sqrt", unary<ops::sqrt>},
    {"Square", unary<ops::square>},
    {"SquaredDifference", binary<squared_difference>},
    {"Sub", binary<ops::subtract>},
    {"Tan", elementary<ops::math::tan>},
    {"Tanh", unary<ops::tanh>},
    {"TruncateDiv", binary<truncated_divide>},
    {"TruncateMod", binary<ops::truncated_remainder>},
});

}  // namespace

std::span<const Converter> elementwise_converters() { return kConverters; }

}  // namespace sureshot::tensorflow
