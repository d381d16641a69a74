#include "frontend/onnx/converters.h"

namespace sureshot::onnx {

const Converter* find_converter(const NodeProto& node) {
  for (const auto family :
       {attention_converters(), block_weight_converters(), elementwise_converters(), group_query_converters(),
        index_converters(), layer_converters(), loss_converters(), microsoft_attention_converters(),
        microsoft_converters(), movement_converters(), quantized_converters(), random_converters(),
        recurrent_converters(), reduction_converters(), resize_converters(), sampling_converters(),
        signal_converters(), source_converters(), window_converters()}) {
    for (const Converter& converter : family) {
      if (converter.op_type == node.op_type && converter.domain == node.domain) return &converter;
    }
  }
  return nullptr;
}

}  // namespace sureshot::onnx
