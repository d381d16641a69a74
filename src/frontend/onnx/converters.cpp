#include "frontend/onnx/converters.h"

#include <algorithm>

namespace sureshot::onnx {

const Converter* find_converter(const NodeProto& node) {
  if (!node.domain.empty()) return nullptr;
  for (const auto family :
       {elementwise_converters(), layer_converters(), movement_converters(), reduction_converters(),
        resize_converters(), source_converters(), window_converters()}) {
    const auto found = std::ranges::find(family, node.op_type, &Converter::op_type);
    if (found != family.end()) return &*found;
  }
  return nullptr;
}

}  // namespace sureshot::onnx
