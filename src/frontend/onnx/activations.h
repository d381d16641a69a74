#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/builder.h"

namespace sureshot::onnx {

using Activation = std::function<Tensor(const Tensor&)>;

/// Hands out the values of "activation_alpha" or "activation_beta" to the functions that take one.
struct Parameters {
  std::vector<float> values;
  size_t used = 0;

  double next(double otherwise) { return used < values.size() ? values[used++] : otherwise; }
};

/// `alpha * x + beta`.
Tensor affine(const Tensor& x, double alpha, double beta);

/// One that an attribute names, as in a recurrent layer.
Activation activation_named(std::string name, Parameters& alphas, Parameters& betas);

}  // namespace sureshot::onnx
