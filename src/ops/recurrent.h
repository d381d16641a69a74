#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

using States = std::vector<Tensor>;
/// From one step's input and the states before it to the states after it. The first state is the step's
/// output.
using Cell = std::function<States(const Tensor& input, const States& before)>;

struct Unrolled {
  Tensor outputs;  ///< [T, B, ...]
  States last;
};

/// Applies a cell to each step of `inputs`, which are [T, B, ...]. It sees each as [1, B, ...], and the
/// states have that form too, so that its outputs are computed in place.
///
/// From `lengths[b]` on, a sequence's outputs are zeros and its states stay; backwards, it begins before
/// that.
Unrolled unroll(const Cell& cell, const Tensor& inputs, States initial, const std::optional<Tensor>& lengths,
                bool backwards);

}  // namespace sureshot::ops
