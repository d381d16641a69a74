#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// The running sum or product along an axis. An exclusive one leaves out each position's own element.
///
/// For few threads it is one pass. For many it works in blocks, and scans their totals likewise.
Tensor scan(const Tensor& x, te::Reducer reducer, int axis, bool exclusive, bool backwards);

/// `log` of the running sum of `exp(x)`, which neither overflows nor loses an early, small prefix.
Tensor scan_log_sum_exp(const Tensor& x, int axis);

}  // namespace sureshot::ops
