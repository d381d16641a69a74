// Dense layers, normalisations and dropout.

#include <array>

#include "frontend/onnx/converters.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

Results matmul(Call& node) { return ops::matmul(node.input(0), node.input(1)); }

Tensor scaled(const Tensor& x, double factor) {
  if (factor == 1) return x;
  ops::require_float(x);
  return ops::multiply(x, ops::scalar_like(x, factor));
}

Results gemm(Call& node) {
  const auto matrix = [&](size_t i, std::string_view transposed) {
    return ops::transpose(node.input(i), node.flag(transposed) ? ops::Axes{1, 0} : ops::Axes{0, 1});
  };
  const Tensor a = matrix(0, "transA");
  const Tensor b = matrix(1, "transB");
  const Tensor product = scaled(ops::matmul(a, b), node.real("alpha", 1));

  node.ignore({"broadcast"});  // opset 6 asked for leave to do what later ones always do
  const std::optional<Tensor> c = node.optional_input(2);
  const double beta = node.real("beta", 1);
  if (!c || beta == 0) return product;
  ops::require_broadcasts_to(*c, product.shape());
  return ops::add(product, scaled(*c, beta));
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
  // Each range of opsets has its own sign of training: a flag, the running statistics as outputs, another
  // flag.
  if (node.opset() < 7) require_inference(!node.flag("is_test"));
  if (node.opset() < 14) require_inference(node.has_output(1) || node.has_output(2) || node.has_output(3));
  require_inference(node.flag("training_mode"));
  if (!node.flag("spatial", true)) refuse("spatial = 0 is not supported");
  node.ignore({"momentum"});

  const Tensor x = node.input(0);
  const auto parameter = [&](size_t i) { return ops::cast(node.input(i), x.type()); };
  const std::array all = {parameter(1), parameter(2), parameter(3), parameter(4)};
  return ops::batch_norm(x, all[0], all[1], all[2], all[3], epsilon(node));
}

Results instance_normalization(Call& node) {
  return ops::instance_norm(node.input(0), node.input(1), node.input(2), epsilon(node));
}

Results group_normalization(Call& node) {
  if (node.opset() < 21) refuse("its deprecated form, before opset 21, is not supported");
  require_default_stash_type(node);
  const auto groups = node.required<int64_t>("num_groups");
  return ops::group_norm(node.input(0), groups, node.input(1), node.input(2), epsilon(node));
}

Results layer_normalization(Call& node) {
  require_default_stash_type(node);
  const Tensor x = node.input(0);
  const ops::Standardized standard =
      ops::standardize(x, ops::axes_between(node.axis(x, -1), x.rank()), epsilon(node));
  Tensor y = ops::multiply(standard.value, parameter_for(x, node, 1));
  if (node.optional_input(2)) y = ops::add(y, parameter_for(x, node, 2));
  return std::vector{y, ops::cast(standard.mean, DType::F32),
                     ops::cast(standard.inverse_deviation, DType::F32)};
}

Results rms_normalization(Call& node) {
  require_default_stash_type(node);
  const Tensor x = node.input(0);
  const Tensor scale = parameter_for(x, node, 1);
  const Tensor normal = ops::rms_normalize(x, ops::axes_between(node.axis(x, -1), x.rank()), epsilon(node));
  return ops::multiply(ops::cast(normal, scale.type()), scale);
}

Results lrn(Call& node) {
  return ops::local_response_norm(node.input(0), node.required<int64_t>("size"), node.real("alpha", 1e-4F),
                                  node.real("beta", 0.75F), node.real("bias", 1));
}

Results dropout(Call& node) {
  if (node.opset() < 7) require_inference(!node.flag("is_test"));
  if (node.optional_input(2)) require_inference(node.known_scalar(2).integer != 0);
  node.ignore({"ratio", "seed"});
  node.optional_input(1);  // the ratio, from opset 12

  // Only from opset 12 is the mask defined outside training.
  const Tensor x = node.input(0);
  if (node.opset() < 12 || !node.has_output(1)) return x;
  return std::vector{x, ops::full(node.builder(), x.shape(), te::Scalar::of_integer(DType::Bool, 1))};
}

constexpr auto kConverters = std::to_array<Converter>({
    {"BatchNormalization", batch_normalization},
    {"Dropout", dropout},
    {"Gemm", gemm},
    {"GroupNormalization", group_normalization},
    {"InstanceNormalization", instance_normalization},
    {"LayerNormalization", layer_normalization},
    {"LogSoftmax", softmax<ops::log_softmax>},
    {"LRN", lrn},
    {"MatMul", matmul},
    {"RMSNormalization", rms_normalization},
    {"Softmax", softmax<ops::softmax>},
});

}  // namespace

std::span<const Converter> layer_converters() { return kConverters; }

}  // namespace sureshot::onnx
