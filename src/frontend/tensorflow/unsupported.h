#pragma once

#include <set>

#include "frontend/tensorflow/proto.h"
#include "frontend/walk.h"

namespace sureshot::tensorflow {

bool is_supported(const NodeDef& node);

/// Finds the operators that are not supported in the functions that nodes call, without converting those. It
/// goes through each function only once.
class UnsupportedFinder {
 public:
  explicit UnsupportedFinder(const GraphDef& graph) : graph_(graph) {}

  frontend::Unsupported inside(const NodeDef& outermost);

 private:
  const GraphDef& graph_;
  std::set<std::string_view> seen_;
};

}  // namespace sureshot::tensorflow
