#include "frontend/tensorflow/reference.h"

#include <fmt/core.h>

#include <charconv>

namespace sureshot::tensorflow {

Reference parse_reference(std::string_view text) {
  if (text.starts_with('^')) return {text.substr(1), 0, true};
  Reference reference{text.substr(0, text.find(':'))};
  if (reference.node == text) return reference;
  const std::string_view number = text.substr(text.rfind(':') + 1);
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), reference.output);
  if (error != std::errc() || end != number.data() + number.size()) return {text};

  // The lists that are not their operator's first.
  const std::string_view list =
      text.substr(reference.node.size(), text.size() - reference.node.size() - number.size());
  if (list == ":indices:" || list == ":output_true:" || list == ":value_index:" || list == ":flow:")
    ++reference.output;
  if (list.starts_with(":batch_") || list.starts_with(":reserve_space") || list == ":argmax:")
    ++reference.output;
  return reference;
}

std::string tensor_name(std::string_view given) {
  const Reference reference = parse_reference(given);
  return fmt::format("{}:{}", reference.node, reference.output);
}

}  // namespace sureshot::tensorflow
