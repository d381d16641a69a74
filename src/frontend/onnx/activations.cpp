#include "frontend/onnx/activations.h"

#include <cctype>
#include <limits>

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "support/error.h"

namespace sureshot::onnx {

Tensor affine(const Tensor& x, double alpha, double beta) {
  return ops::add(ops::scale(x, alpha), ops::scalar_like(x, beta));
}

Activation activation_named(std::string name, Parameters& alphas, Parameters& betas) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name == "relu") return ops::relu;
  if (name == "tanh") return ops::tanh;
  if (name == "sigmoid") return ops::sigmoid;
  if (name == "softsign") return ops::softsign;
  if (name == "softplus") return ops::softplus;
  if (name == "elu") return [a = alphas.next(1)](const Tensor& x) { return ops::elu(x, a); };
  if (name == "affine")
    return [a = alphas.next(1), b = betas.next(0)](const Tensor& x) { return affine(x, a, b); };
  if (name == "leakyrelu")
    return [a = alphas.next(0.01)](const Tensor& x) { return ops::leaky_relu(x, ops::scalar_like(x, a)); };
  if (name == "thresholdedrelu")
    return [a = alphas.next(1)](const Tensor& x) { return ops::thresholded_relu(x, a); };
  if (name == "hardsigmoid")
    return
        [a = alphas.next(0.2), b = betas.next(0.5)](const Tensor& x) { return ops::hard_sigmoid(x, a, b); };
  if (name == "scaledtanh")
    return [a = alphas.next(1), b = betas.next(1)](const Tensor& x) {
      return ops::scale(ops::tanh(ops::scale(x, b)), a);
    };
  if (name == "hardswish") return ops::hard_swish;
  if (name == "selu")
    return [a = alphas.next(1.67326319), gamma = betas.next(1.05070102)](const Tensor& x) {
      return ops::scale(ops::elu(x, a), gamma);
    };
  if (name == "parametricsoftplus")
    return [a = alphas.next(1), b = betas.next(1)](const Tensor& x) {
      return ops::scale(ops::softplus(ops::scale(x, b)), a);
    };
  if (name == "clip")
    return [least = alphas.next(-kInfinity), most = betas.next(kInfinity)](const Tensor& x) {
      return ops::minimum(ops::maximum(x, ops::scalar_like(x, least)), ops::scalar_like(x, most));
    };
  refuse(R"(the activation "{}" is not supported)", name);
}

}  // namespace sureshot::onnx
