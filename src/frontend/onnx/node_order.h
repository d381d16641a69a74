#pragma once

#include <span>

#include "frontend/onnx/proto.h"

namespace sureshot::onnx {

/// The nodes that `outputs` depend on, each after those that it reads. A graph that is in order already keeps
/// its order.
///
/// Refuses a cycle, and a name that is defined twice or not at all.
std::vector<const NodeProto*> needed_nodes(const GraphProto& graph,
                                           std::span<const std::string_view> outputs);

}  // namespace sureshot::onnx
