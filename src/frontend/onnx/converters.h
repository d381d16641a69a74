#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "frontend/onnx/call.h"

namespace sureshot::onnx {

/// A node's first outputs. Any others are refused if the model uses them.
struct Results {
  Results(const Tensor& only) : tensors{only} {}
  Results(std::vector<Tensor> several) : tensors(std::move(several)) {}

  std::vector<Tensor> tensors;
};

/// Says what one of ONNX's operators means, in every opset, in terms of `ops`.
struct Converter {
  std::string_view op_type;
  Results (*convert)(Call& node);
};

/// Null if the node's operator is not supported.
const Converter* find_converter(const NodeProto& node);

// The table, by family. Each part stands in convert_<family>.cpp.
std::span<const Converter> elementwise_converters();
std::span<const Converter> layer_converters();
std::span<const Converter> movement_converters();
std::span<const Converter> reduction_converters();
std::span<const Converter> resize_converters();
std::span<const Converter> source_converters();
std::span<const Converter> window_converters();

}  // namespace sureshot::onnx
