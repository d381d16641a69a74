#include "frontend/tensorflow/converters.h"

#include <algorithm>

namespace sureshot::tensorflow {

const Converter* find_converter(std::string_view op) {
  for (const auto family :
       {elementwise_converters(), index_converters(), layer_converters(), movement_converters(),
        random_converters(), source_converters(), window_converters()}) {
    const auto found = std::ranges::find(family, op, &Converter::op);
    if (found != family.end()) return &*found;
  }
  return nullptr;
}

}  // namespace sureshot::tensorflow
