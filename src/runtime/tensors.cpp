#include "runtime/tensors.h"

#include <algorithm>
#include <cstring>

#include "support/error.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

std::span<const int64_t> shape_of(const sureshot_tensor& tensor) { return {tensor.shape, tensor.rank}; }

std::string type_of(const sureshot_tensor& tensor) { return describe_type(tensor.dtype, shape_of(tensor)); }

/// Such as `the model's inputs are "x" (float32 [1, 3]), "y" (int64 [])`.
std::string list_of(std::string_view role, std::span<const sureshot_tensor> tensors) {
  if (tensors.empty()) return fmt::format("the model has no {}s", role);
  std::string text = fmt::format("the model's {}{}", role, tensors.size() == 1 ? " is" : "s are");
  for (const sureshot_tensor& tensor : tensors) {
    text += fmt::format(" {} ({}),", in_quotes(tensor.name), type_of(tensor));
  }
  text.pop_back();
  return text;
}

void check_tensor(std::string_view role, const sureshot_tensor& expected, const sureshot_tensor& given) {
  if (std::strcmp(given.dtype, expected.dtype) != 0) {
    refuse("the {} {} has the wrong type: it is {}, and the model's is {}", role, in_quotes(given.name),
           type_of(given), type_of(expected));
  }
  if (!std::ranges::equal(shape_of(given), shape_of(expected))) {
    refuse("the {} {} has the wrong shape: it is {}, and the model was compiled for {}", role,
           in_quotes(given.name), type_of(given), type_of(expected));
  }
  if (expected.bytes == 0) return;
  if (given.data == nullptr) refuse("the {} {} has no data", role, in_quotes(given.name));
  if (given.bytes < expected.bytes) {
    refuse("the {} {} has {} bytes, and needs {}", role, in_quotes(given.name), given.bytes, expected.bytes);
  }
  const int64_t alignment = size_of(dtype_named(expected.dtype).value_or(DType::U8));
  if (reinterpret_cast<uintptr_t>(given.data) % alignment != 0) {
    refuse("the data of the {} {} is not aligned to {} bytes", role, in_quotes(given.name), alignment);
  }
}

}  // namespace

size_t position_of(std::string_view name, std::span<const sureshot_tensor> tensors, size_t guess) {
  if (guess < tensors.size() && name == tensors[guess].name) return guess;
  const auto is_exact = [&](const sureshot_tensor& tensor) { return name == tensor.name; };
  const auto is_short_form = [&](const sureshot_tensor& tensor) {  // TensorFlow's "x" for "x:0"
    const std::string_view full = tensor.name;
    return full.starts_with(name) && full.substr(name.size()) == ":0";
  };
  auto found = std::ranges::find_if(tensors, is_exact);
  if (found == tensors.end()) found = std::ranges::find_if(tensors, is_short_form);
  return found - tensors.begin();
}

void bind_tensors(std::string_view role, std::span<const sureshot_tensor> expected,
                  std::span<const sureshot_tensor> given, std::span<Binding> buffers) {
  // Null marks a buffer that is yet to come, so empty tensors, whose data may be null, point here.
  static max_align_t nothing;

  std::ranges::fill(buffers, Binding());
  for (size_t i = 0; i < given.size(); ++i) {
    const sureshot_tensor& tensor = given[i];
    if (tensor.name == nullptr || tensor.dtype == nullptr || (tensor.rank > 0 && tensor.shape == nullptr)) {
      refuse("{} {} has a null name, type or shape", role, i);
    }
    const size_t position = position_of(tensor.name, expected, i);
    if (position == expected.size()) {
      refuse("there is no {} {}; {}", role, in_quotes(tensor.name), list_of(role, expected));
    }
    if (buffers[position].data != nullptr) refuse("the {} {} is given twice", role, in_quotes(tensor.name));
    check_tensor(role, expected[position], tensor);
    buffers[position] =
        expected[position].bytes > 0 ? Binding{tensor.data, tensor.on_gpu} : Binding{&nothing};
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    if (buffers[i].data != nullptr) continue;
    refuse("the {} {} is missing; {}", role, in_quotes(expected[i].name), list_of(role, expected));
  }
}

void check_shapes(std::string_view role, std::span<const sureshot_tensor> expected,
                  std::span<const sureshot_tensor> given) {
  std::vector without_data(expected.begin(), expected.end());
  for (sureshot_tensor& tensor : without_data) tensor.bytes = 0;
  std::vector<Binding> buffers(expected.size());
  bind_tensors(role, without_data, given, buffers);
}

}  // namespace sureshot::runtime
