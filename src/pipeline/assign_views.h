#pragma once

#include <functional>

#include "pipeline/pipeline.h"

namespace sureshot {

struct ViewOptions {
  /// Rows whose pitch would map them to the same few cache sets are a cache line longer.
  bool pad_rows = false;
  /// A chain is one step, in which each strip keeps its values in scratch. Otherwise strips are ordinary
  /// launches.
  bool strips_in_scratch = false;
  /// Sees each launch's kernel while its operands still have their axes.
  std::function<void(const te::Kernel&)> before_flattening;
};

/// Gives each value a place and strides, and turns each node into a launch.
///
/// Outputs are computed in the caller's buffers, and the parts of a concatenation inside it. A concatenation
/// of parts that already lie side by side is a view of them. What would have to be in two places is copied.
/// A state's tensors are updated as `plan_state` says.
Pipeline assign_views(const Graph& graph, const ViewOptions& options);

}  // namespace sureshot
