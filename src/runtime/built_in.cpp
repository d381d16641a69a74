#include "runtime/built_in.h"

#include <algorithm>

#include "support/error.h"
#include "support/literal.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

/// TensorFlow's "x:0" may be written "x".
std::string_view short_name(std::string_view name) {
  return name.ends_with(":0") ? name.substr(0, name.size() - 2) : name;
}

/// Null unless it is built in.
const std::string* literal_of(const artifact::Manifest& manifest, const sureshot_tensor& tensor) {
  if (tensor.name == nullptr) return nullptr;
  const auto found = std::ranges::find_if(
      manifest.values, [&](const auto& value) { return short_name(value.first) == short_name(tensor.name); });
  if (found == manifest.values.end()) return nullptr;
  const bool is_input =
      std::ranges::count(manifest.inputs, std::string_view(tensor.name), &artifact::Tensor::name) > 0;
  return is_input ? nullptr : &found->second;
}

bool holds(const sureshot_tensor& tensor, const std::string& literal) {
  const std::optional<DType> type = dtype_named(tensor.dtype == nullptr ? "" : tensor.dtype);
  const std::optional<std::vector<std::byte>> bytes = type ? parse_literal(literal, *type) : std::nullopt;
  if (!bytes || (tensor.rank > 0 && tensor.shape == nullptr)) return false;
  double count = 1;  // which cannot overflow
  for (const int64_t size : std::span(tensor.shape, tensor.rank)) count *= static_cast<double>(size);
  if (count != static_cast<double>(count_literal(literal))) return false;
  return tensor.data != nullptr && tensor.bytes >= bytes->size()
             ? std::equal(bytes->begin(), bytes->end(), static_cast<const std::byte*>(tensor.data))
             : bytes->empty();
}

}  // namespace

UsedInputs::UsedInputs(const artifact::Manifest& manifest, std::span<const sureshot_tensor> given,
                       bool has_data)
    : given_(given) {
  has_built_in_ =
      std::ranges::any_of(given, [&](const auto& each) { return literal_of(manifest, each) != nullptr; });
  if (!has_built_in_) return;
  for (const sureshot_tensor& tensor : given) {
    const std::string* literal = literal_of(manifest, tensor);
    if (literal == nullptr) {
      others_.push_back(tensor);
    } else if (has_data && tensor.on_gpu) {
      refuse("the input {} was built in, and can be checked only in the host's memory; leave it out",
             in_quotes(tensor.name));
    } else if (has_data && !holds(tensor, *literal)) {
      refuse(
          "the input {} was built in as {}, and is given another value; compile the model for that, or "
          "without --value",
          in_quotes(tensor.name), printable(*literal));
    }
  }
}

}  // namespace sureshot::runtime
