#pragma once

#include <span>

#include "frontend/tensorflow/call.h"

namespace sureshot::tensorflow {

/// Says what one of TensorFlow's operators means, in terms of `ops`.
struct Converter {
  std::string_view op;
  Results (*convert)(Call& node);
};

/// Null if the operator is not supported.
const Converter* find_converter(std::string_view op);

// The table, by family. Each part stands in convert_<family>.cpp.
std::span<const Converter> elementwise_converters();
std::span<const Converter> index_converters();
std::span<const Converter> layer_converters();
std::span<const Converter> movement_converters();
std::span<const Converter> random_converters();
std::span<const Converter> source_converters();
std::span<const Converter> window_converters();

}  // namespace sureshot::tensorflow
