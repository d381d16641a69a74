#pragma once

#include <set>

#include "frontend/onnx/proto.h"
#include "frontend/walk.h"

namespace sureshot::onnx {

/// A node's operator, with its domain if that is not ONNX's own.
std::string full_name_of(const NodeProto& node);

/// Finds the operators that are not supported in nodes' subgraphs and functions, without converting those. It
/// goes through each function only once.
class UnsupportedFinder {
 public:
  /// The function that a node calls, or null.
  using FunctionOf = std::function<const FunctionProto*(const NodeProto&)>;

  explicit UnsupportedFinder(FunctionOf function_of) : function_of_(std::move(function_of)) {}

  frontend::Unsupported inside(const NodeProto& outermost);

 private:
  FunctionOf function_of_;
  std::set<const FunctionProto*> seen_;
};

}  // namespace sureshot::onnx
