#pragma once

#include "ops/axes.h"

namespace sureshot::ops {

Tensor softmax(const Tensor& x, const Axes& axes);
Tensor log_softmax(const Tensor& x, const Axes& axes);

struct Standardized {
  Tensor value;  ///< `(x - mean) * inverse_deviation`
  Tensor mean;
  Tensor inverse_deviation;  ///< `1 / sqrt(variance + epsilon)`
};

/// Gives `x` mean 0 and variance 1 over `axes`: the core of layer, instance and group normalisation.
Standardized standardize(const Tensor& x, const Axes& axes, double epsilon);
/// Likewise, but with `epsilon` added to the deviation and not to the variance.
Tensor mean_variance_normalize(const Tensor& x, const Axes& axes, double epsilon);
/// `1 / sqrt(mean(x * x) + epsilon)`, and `x` times that.
Tensor inverse_rms(const Tensor& x, const Axes& axes, double epsilon);
Tensor rms_normalize(const Tensor& x, const Axes& axes, double epsilon);

// The rest take `x` as [N, C, ...], and parameters as [C].

Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, const Tensor& mean,
                  const Tensor& variance, double epsilon);

struct BatchNormalized {
  Tensor value;
  Tensor mean;  ///< of each channel, over the whole batch
  Tensor variance;
};

/// With the batch's own statistics.
BatchNormalized training_batch_norm(const Tensor& x, const Tensor& scale, const Tensor& shift,
                                    double epsilon);

Tensor instance_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, double epsilon);
Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& scale, const Tensor& shift, double epsilon);

/// `x / (bias + alpha * mean(x * x)) ^ beta`, the mean taken over `size` neighbouring channels.
Tensor local_response_norm(const Tensor& x, int64_t size, double alpha, double beta, double bias);

}  // namespace sureshot::ops
