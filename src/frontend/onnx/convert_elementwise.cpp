#include <array>
#include <limits>

#include "frontend/onnx/converters.h"
#include "frontend/onnx/tensor_loader.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/elementary.h"
#include "ops/logic.h"
#include "ops/map.h"
#include "ops/power.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/misfit.h"

namespace sureshot::onnx {
namespace {

/// Before opset 7, an operand could be lined up with the other from `axis` on, rather than from the end.
Tensor aligned_at(const Tensor& operand, int axis, int rank) {
  if (axis + operand.rank() > rank) {
    refuse_shapes("{} does not fit a tensor of rank {} from axis {}", to_string(operand.shape()), rank, axis);
  }
  return ops::unsqueeze(operand, ops::axes_between(operand.rank(), rank - axis));
}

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
  const Tensor a = node.input(0);
  Tensor b = node.input(1);
  if (node.opset() < 7) {
    const bool broadcasts = node.flag("broadcast");
    const std::optional<int64_t> axis = node.find<int64_t>("axis");
    if (broadcasts && axis) b = aligned_at(b, ops::resolve_axis(*axis, a.rank()), a.rank());
  }
  return kFunction(a, b);
}

template <auto kFunction>
Results variadic(Call& node) {
  const std::vector<Tensor> operands = node.inputs();
  Tensor total = operands.front();
  for (const Tensor& operand : std::span(operands).subspan(1)) total = kFunction(total, operand);
  return total;
}

Results mean(Call& node) {
  const Tensor sum = variadic<ops::add>(node).tensors.front();
  return ops::divide(sum, ops::scalar_like(sum, static_cast<double>(node.inputs().size())));
}

Results mod(Call& node) {
  return node.flag("fmod") ? binary<ops::truncated_remainder>(node) : binary<ops::floor_remainder>(node);
}

Results where(Call& node) { return ops::where(node.input(0), node.input(1), node.input(2)); }

Results is_inf(Call& node) {
  return ops::is_infinite(node.input(0), node.flag("detect_negative", true),
                          node.flag("detect_positive", true));
}

Results cast_to(Call& node, DType type) {
  node.ignore({"saturate", "round_mode"});  // both concern 8-bit floats alone
  return frontend::cast(node.typed_input(0), type);
}

Results cast(Call& node) { return cast_to(node, element_type(node.required<int64_t>("to"))); }
Results cast_like(Call& node) { return cast_to(node, node.typed_input(1).type); }

Results clip(Call& node) {
  Tensor x = node.input(0);
  const auto bound = [&](std::string_view name, size_t i, float otherwise) -> std::optional<Tensor> {
    if (node.opset() < 11) return ops::scalar_like(x, node.real(name, otherwise));
    const std::optional<Tensor> given = node.optional_input(i);
    return given ? std::optional(ops::reshape(*given, {})) : std::nullopt;
  };
  // In this order, a lower bound above the upper one gives the upper.
  if (const auto lower = bound("min", 1, std::numeric_limits<float>::lowest())) x = ops::maximum(x, *lower);
  if (const auto upper = bound("max", 2, std::numeric_limits<float>::max())) x = ops::minimum(x, *upper);
  return x;
}

Results leaky_relu(Call& node) {
  const Tensor x = node.input(0);
  return ops::leaky_relu(x, ops::scalar_like(x, node.real("alpha", 0.01F)));
}

Results prelu(Call& node) {
  const Tensor x = node.input(0);
  const Tensor slope = node.input(1);
  const bool per_channel = node.opset() < 7 && slope.rank() == 1 && x.rank() > 1;
  return ops::leaky_relu(x, per_channel ? aligned_at(slope, 1, x.rank()) : slope);
}

Results thresholded_relu(Call& node) { return ops::thresholded_relu(node.input(0), node.real("alpha", 1)); }
Results elu(Call& node) { return ops::elu(node.input(0), node.real("alpha", 1)); }

Results selu(Call& node) {
  const Tensor x = node.input(0);
  const bool has_short_defaults = node.opset() < 6;
  return ops::multiply(ops::elu(x, node.real("alpha", has_short_defaults ? 1.6732F : 1.67326319F)),
                       ops::scalar_like(x, node.real("gamma", has_short_defaults ? 1.0507F : 1.05070102F)));
}

Results gelu(Call& node) {
  const auto function =
      node.choice<decltype(&ops::gelu)>("approximate", {{"none", ops::gelu}, {"tanh", ops::gelu_tanh}});
  return function(node.input(0));
}

Results hard_sigmoid(Call& node) {
  return ops::hard_sigmoid(node.input(0), node.real("alpha", 0.2F), node.real("beta", 0.5F));
}

Results swish(Call& node) { return ops::swish(node.input(0), node.real("alpha", 1)); }

/// An activation of the first input, times the second.
template <auto kActivation>
Results gated(Call& node) {
  ops::require_shape(node.input(1), node.input(0).shape());
  return ops::multiply(kActivation(node).tensors.front(), node.input(1));
}

Results celu(Call& node) {
  const double alpha = node.real("alpha", 1);
  return ops::map_floats(node.input(0), [&](const te::Expr& x) {
    return select(x < ops::like(x, 0), ops::like(x, alpha) * ops::math::expm1(x / ops::like(x, alpha)), x);
  });
}

Results shrink(Call& node) {
  const Tensor x = node.input(0);
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5F);
  const Tensor shrunk = ops::map(is_float(x.type()) ? x : ops::cast(x, DType::F64), [&](const te::Expr& v) {
    const auto real = [&](double value) { return ops::like(v, value); };
    return select(v < real(-limit), v + real(bias), select(v <= real(limit), real(0), v - real(bias)));
  });
  return ops::cast(shrunk, x.type());
}

Results bit_cast(Call& node) {
  return reinterpret(node.typed_input(0), element_type(node.required<int64_t>("to")));
}

Results bit_shift(Call& node) {
  node.required<std::string_view>("direction");
  return node.choice<bool>("direction", {{"LEFT", true}, {"RIGHT", false}}) ? binary<ops::shift_left>(node)
                                                                            : binary<ops::shift_right>(node);
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Abs", unary<ops::abs>},
    {"Acos", elementary<ops::math::acos>},
    {"Acosh", elementary<ops::math::acosh>},
    {"Add", binary<ops::add>},
    {"And", binary<ops::logical_and>},
    {"Asin", elementary<ops::math::asin>},
    {"Asinh", elementary<ops::math::asinh>},
    {"Atan", elementary<ops::math::atan>},
    {"Atanh", elementary<ops::math::atanh>},
    {"BitCast", bit_cast},
    {"BitShift", bit_shift},
    {"BitwiseAnd", binary<ops::bitwise_and>},
    {"BitwiseNot", unary<ops::bitwise_not>},
    {"BitwiseOr", binary<ops::bitwise_or>},
    {"BitwiseXor", binary<ops::bitwise_xor>},
    {"Cast", cast},
    {"CastLike", cast_like},
    {"Ceil", unary<ops::ceil>},
    {"Celu", celu},
    {"Clip", clip},
    {"Cos", elementary<ops::math::cos>},
    {"Cosh", elementary<ops::math::cosh>},
    {"Div", binary<ops::divide>},
    {"Elu", elu},
    {"Equal", binary<ops::equal>},
    {"Erf", unary<ops::erf>},
    {"Exp", unary<ops::exp>},
    {"Expm1", elementary<ops::math::expm1>},
    {"Floor", unary<ops::floor>},
    {"GeGLU", gated<gelu>},
    {"Gelu", gelu},
    {"Greater", binary<ops::greater>},
    {"GreaterOrEqual", binary<ops::greater_equal>},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", unary<ops::hard_swish>},
    {"IsInf", is_inf},
    {"IsNaN", unary<ops::is_nan>},
    {"LeakyRelu", leaky_relu},
    {"Less", binary<ops::less>},
    {"LessOrEqual", binary<ops::less_equal>},
    {"Log", unary<ops::log>},
    {"Log1p", elementary<ops::math::log1p>},
    {"Max", variadic<ops::maximum>},
    {"Mean", mean},
    {"Min", variadic<ops::minimum>},
    {"Mish", unary<ops::mish>},
    {"Mod", mod},
    {"Mul", binary<ops::multiply>},
    {"Neg", unary<ops::negate>},
    {"Not", unary<ops::logical_not>},
    {"Or", binary<ops::logical_or>},
    {"Pow", binary<ops::power>},
    {"PRelu", prelu},
    {"Reciprocal", unary<ops::reciprocal>},
    {"Relu", unary<ops::relu>},
    {"Round", unary<ops::round>},
    {"Selu", selu},
    {"Shrink", shrink},
    {"Sigmoid", unary<ops::sigmoid>},
    {"Sign", unary<ops::sign>},
    {"Sin", elementary<ops::math::sin>},
    {"Sinh", elementary<ops::math::sinh>},
    {"Softplus", unary<ops::softplus>},
    {"Softsign", unary<ops::softsign>},
    {"Sqrt", unary<ops::sqrt>},
    {"Sub", binary<ops::subtract>},
    {"Sum", variadic<ops::add>},
    {"SwiGLU", gated<swish>},
    {"Swish", swish},
    {"Tan", elementary<ops::math::tan>},
    {"Tanh", unary<ops::tanh>},
    {"ThresholdedRelu", thresholded_relu},
    {"Where", where},
    {"Xor", binary<ops::logical_xor>},
});

}  // namespace

std::span<const Converter> elementwise_converters() { return kConverters; }

}  // namespace sureshot::onnx
