#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

using States = std::vector<Tensor>;
/// From one step's input and the states before it to the states after it. The first state is the step's
/// output.
using Cell = std::function<States(const Tensor& input, const States& before)>;

struct Recurrence {
  Tensor outputs;  ///< [T, D, B, H]
  States last;
};

/// Applies a cell to each of the T steps of `inputs`, which are [D, T, B, N]: a batch for each of D
/// directions. It sees a step as [D, B, N], and the states are [D, B, H]. A few steps are unrolled, and more
/// are a loop.
///
/// Where `taken`, [D, T, B, 1], is false, a sequence's output is zeros and its states stay. One that takes no
/// step at all ends with zeros.
Recurrence recur(const Cell& cell, const Tensor& inputs, const States& initial,
                 const std::optional<Tensor>& taken);

}  // namespace sureshot::ops
