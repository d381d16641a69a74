// Dense layers and normalisations.

#include <array>

#include "frontend/onnx/activations.h"
#include "frontend/onnx/converters.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/einsum.h"
#include "ops/gather.h"
#include "ops/map.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

Results matmul(Call& node) { return ops::matmul(node.input(0), node.input(1)); }

Tensor product_of(Call& node) {
  const auto operand = [&](size_t i, std::string_view transposed) {
    const Tensor x = node.input(i);
    if (i == 1 || node.opset() < 29) ops::require_rank(x, 2);
    return node.flag(transposed) && x.rank() > 1 ? ops::transpose_matrices(x) : x;
  };
  const Tensor a = operand(0, "transA");
  const Tensor b = operand(1, "transB");
  const Tensor product = ops::scale(ops::matmul(a, b), node.real("alpha", 1));

  node.ignore({"broadcast"});  // opset 6 asked for leave to do what later ones always do
  const std::optional<Tensor> c = node.optional_input(2);
  const double beta = node.real("beta", 1);
  if (!c || beta == 0) return product;
  ops::require_broadcasts_to(*c, product.shape());
  return ops::add(product, ops::scale(*c, beta));
}

Results gemm(Call& node) { return product_of(node); }

Results grouped_matmul(Call& node) {
  const Tensor weights = node.flag("transB") ? ops::transpose_matrices(node.input(1)) : node.input(1);
  const Tensor product = ops::grouped_matmul(node.input(0), weights, node.input(2));
  const std::optional<Tensor> bias = node.optional_input(3);
  if (!bias) return product;
  ops::require_shape(*bias, {weights.dim(0), weights.dim(2)});
  return ops::add(product, ops::gather(*bias, node.input(2), 0));
}

Results fused_gemm(Call& node) {
  const auto parameter = [&](std::string_view name) {
    const std::optional<float> value = node.find<float>(name);
    return Parameters{value ? std::vector{*value} : std::vector<float>()};
  };
  const std::string name(node.required<std::string_view>("activation"));
  Parameters first = parameter("activation_alpha");
  Parameters second = parameter(name == "Selu" ? "activation_gamma" : "activation_beta");
  return activation_named(name, first, second)(product_of(node));
}

template <auto kFunction>
Results softmax(Call& node) {
  const Tensor x = node.input(0);
  // Before opset 13 the input was taken as a matrix, whose rows hold all the axes from `axis` on.
  if (node.opset() < 13) return kFunction(x, ops::axes_between(node.axis(x, 1), x.rank()));
  return kFunction(x, {node.axis(x, -1)});
}

double epsilon(Call& node) { return node.real("epsilon", 1e-5F); }

void require_inference(bool is_training) {
  if (is_training) refuse("training mode is not supported; export the model for inference");
}

/// Statistics are computed in the input's type, which is never less precise than the default, float32.
void require_default_stash_type(Call& node) {
  if (const int64_t type = node.integer("stash_type", 1); type != 1)
    refuse("stash_type = {} is not supported", type);
}

/// Input `i`, a scale or a shift for `x`.
Tensor parameter_for(const Tensor& x, Call& node, size_t i) {
  ops::require_broadcasts_to(node.input(i), x.shape());
  return node.input(i);
}

Results batch_normalization(Call& node) {
  // Each range of opsets has its own sign of training: a flag, or the running statistics as outputs.
  if (node.opset() < 7) require_inference(!node.flag("is_test"));
  if (node.opset() < 14) require_inference(node.has_output(1) || node.has_output(2) || node.has_output(3));
  if (!node.flag("spatial", true)) refuse("spatial = 0 is not supported");
  const double momentum = node.real("momentum", 0.9F);

  const Tensor x = node.input(0);
  const auto parameter = [&](size_t i) { return ops::cast(node.input(i), x.type()); };
  const std::array all = {parameter(1), parameter(2), parameter(3), parameter(4)};
  if (!node.flag("training_mode")) return ops::batch_norm(x, all[0], all[1], all[2], all[3], epsilon(node));

  const auto [y, mean, variance] = ops::training_batch_norm(x, all[0], all[1], epsilon(node));
  const auto running = [&](size_t i, const Tensor& now) {
    const Tensor blend = ops::add(ops::scale(parameter(i), momentum), ops::scale(now, 1 - momentum));
    return frontend::cast(blend, node.typed_input(i).type);
  };
  return std::vector{Typed{y, node.typed_input(0).type}, running(3, mean), running(4, variance)};
}

Results instance_normalization(Call& node) {
  return ops::instance_norm(node.input(0), node.input(1), node.input(2), epsilon(node));
}

Results group_normalization(Call& node) {
  require_default_stash_type(node);
  const Tensor x = node.input(0);
  const auto groups = node.required<int64_t>("num_groups");
  const auto parameter = [&](size_t i) {  // before opset 21 there is one for each group
    if (node.opset() >= 21) return node.input(i);
    ops::require_rank_at_least(x, 2);
    ops::require_shape(node.input(i), {groups});
    return ops::repeat(node.input(i), 0, ops::split_axis(x, 1, groups).dim(2).value(), x.dim(1));
  };
  return ops::group_norm(x, groups, parameter(1), parameter(2), epsilon(node));
}

Results layer_normalization(Call& node) {
  require_default_stash_type(node);
  const Tensor x = node.input(0);
  const ops::Standardized standard =
      ops::standardize(x, ops::axes_between(node.axis(x, -1), x.rank()), epsilon(node));
  Tensor y = ops::multiply(standard.value, parameter_for(x, node, 1));
  if (node.optional_input(2)) y = ops::add(y, parameter_for(x, node, 2));
  return std::vector<Typed>{{y, node.typed_input(0).type},
                            ops::cast(standard.mean, DType::F32),
                            ops::cast(standard.inverse_deviation, DType::F32)};
}

Results rms_normalization(Call& node) {
  require_default_stash_type(node);
  const Tensor x = node.input(0);
  const Tensor scale = parameter_for(x, node, 1);
  const Tensor normal = ops::rms_normalize(x, ops::axes_between(node.axis(x, -1), x.rank()), epsilon(node));
  return Typed{ops::multiply(ops::cast(normal, scale.type()), scale), node.typed_input(1).type};
}

Results simplified_layer_normalization(Call& node) {
  node.ignore({"stash_type"});  // as ONNX Runtime does
  const Tensor x = node.input(0);
  const Tensor scale = parameter_for(x, node, 1);
  const Tensor inverse = ops::inverse_rms(x, ops::axes_between(node.axis(x, -1), x.rank()), epsilon(node));
  return std::vector<Typed>{
      {ops::multiply(ops::cast(ops::multiply(x, inverse), scale.type()), scale), node.typed_input(1).type},
      ops::cast(inverse, DType::F32)};
}

Results lrn(Call& node) {
  return ops::local_response_norm(node.input(0), node.required<int64_t>("size"), node.real("alpha", 1e-4F),
                                  node.real("beta", 0.75F), node.real("bias", 1));
}

Results einsum(Call& node) { return ops::einsum(node.required<std::string_view>("equation"), node.inputs()); }
Results det(Call& node) { return ops::determinant(node.input(0)); }

Results hardmax(Call& node) {
  const Tensor x = node.input(0);
  const int axis = node.axis(x, node.opset() < 13 ? 1 : -1);
  Shape shape = x.shape();
  if (node.opset() < 13)
    shape = ops::appended(Shape(shape.begin(), shape.begin() + axis),
                          element_count(std::span(shape).subspan(axis)));
  const Tensor best = ops::squeeze(ops::arg_max(ops::reshape(x, shape), axis, ops::Tie::First), {axis});
  return ops::reshape(ops::cast(ops::one_hot(best, shape[axis], axis), x.type()), x.shape());
}

Results lp_normalization(Call& node) {
  const Tensor x = node.input(0);
  const int64_t order = node.integer("p", 2);
  if (order != 1 && order != 2) refuse("p = {} is not supported", order);
  const Tensor norm = (order == 1 ? ops::reduce_l1 : ops::reduce_l2)(x, {node.axis(x, -1)});
  return ops::map(x, norm, [](const te::Expr& v, const te::Expr& n) {
    return select(equal(n, ops::like(n, 0)), n, v / n);
  });
}

Results mean_variance_normalization(Call& node) {
  const Tensor x = node.input(0);
  const Integers given = node.find<Integers>("axes").value_or(Integers{0, 2, 3});
  const ops::Axes axes = given.empty() ? ops::axes_between(0, x.rank()) : ops::resolve_axes(given, x.rank());
  return ops::mean_variance_normalize(x, axes, node.real("epsilon", 1e-9F));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"BatchNormalization", batch_normalization},
    {"Det", det},
    {"Einsum", einsum},
    {"FusedGemm", fused_gemm, kMicrosoft},
    {"Gemm", gemm},
    {"GroupedMatMul", grouped_matmul},
    {"GroupNormalization", group_normalization},
    {"Hardmax", hardmax},
    {"InstanceNormalization", instance_normalization},
    {"LayerNormalization", layer_normalization},
    {"LogSoftmax", softmax<ops::log_softmax>},
    {"LpNormalization", lp_normalization},
    {"LRN", lrn},
    {"MatMul", matmul},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"RMSNormalization", rms_normalization},
    {"SimplifiedLayerNormalization", simplified_layer_normalization},
    {"Softmax", softmax<ops::softmax>},
});

}  // namespace

std::span<const Converter> layer_converters() { return kConverters; }

}  // namespace sureshot::onnx
