#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "frontend/onnx/call.h"

namespace sureshot::onnx {

constexpr std::string_view kMicrosoft = "com.microsoft";

/// Whether an operator takes constants of int4 and uint4, through `Call::packed_input`.
enum class Takes : uint8_t { Plain, Packed };

/// Says what one of ONNX's operators means, in every opset, in terms of `ops`.
struct Converter {
  std::string_view op_type;
  Results (*convert)(Call& node);
  std::string_view domain;  ///< empty for ONNX's own
  Takes takes = Takes::Plain;
};

/// Null if the node's operator is not supported, or is among those of control_call.h.
const Converter* find_converter(const NodeProto& node);

// The table, by family. Each part stands in convert_<family>.cpp.
std::span<const Converter> attention_converters();
std::span<const Converter> block_weight_converters();
std::span<const Converter> elementwise_converters();
std::span<const Converter> group_query_converters();
std::span<const Converter> index_converters();
std::span<const Converter> layer_converters();
std::span<const Converter> loss_converters();
std::span<const Converter> microsoft_attention_converters();
std::span<const Converter> microsoft_converters();
std::span<const Converter> movement_converters();
std::span<const Converter> quantized_converters();
std::span<const Converter> random_converters();
std::span<const Converter> recurrent_converters();
std::span<const Converter> reduction_converters();
std::span<const Converter> resize_converters();
std::span<const Converter> sampling_converters();
std::span<const Converter> signal_converters();
std::span<const Converter> source_converters();
std::span<const Converter> window_converters();

}  // namespace sureshot::onnx
