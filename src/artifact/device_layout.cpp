#include "artifact/device_layout.h"

#include <algorithm>

#include "artifact/state.h"
#include "support/arithmetic.h"

namespace sureshot::artifact {

DeviceLayout::DeviceLayout(const Manifest& manifest) {
  const auto take = [&](int64_t size) {
    constexpr int64_t kAlignment = 256;
    return std::exchange(bytes, checked_add(bytes, checked_mul(ceil_div(size, kAlignment), kAlignment)));
  };
  const bool has_checks = std::ranges::any_of(manifest.kernels, [](const Kernel& kernel) {
    return std::ranges::count(kernel.buffers, Space::Status, &Buffer::space) > 0;
  });
  status_bytes = has_checks ? kStatusBytes * std::ssize(manifest.kernels) : 0;

  take(fixed_arena_bytes(manifest));
  status = take(status_bytes);
  counters = take(manifest.cuda.value().counters_bytes);
  arena_end = bytes;
  symbols = take(kSymbolBytes * std::ssize(manifest.symbols));
  for (const Tensor& tensor : callers_inputs(manifest)) inputs.push_back(take(byte_size(tensor)));
  for (const Tensor& tensor : callers_outputs(manifest)) outputs.push_back(take(byte_size(tensor)));
}

int64_t DeviceLayout::offset_of(const Buffer& buffer) const {
  switch (buffer.space) {
    case Space::Input: return inputs[buffer.index] + buffer.offset;
    case Space::Output: return outputs[buffer.index] + buffer.offset;
    case Space::Status: return status + buffer.offset;
    case Space::Counters: return counters + buffer.offset;
    case Space::Symbols: return symbols + buffer.offset;
    default: return buffer.offset;
  }
}

int64_t device_bytes(const Manifest& manifest) {
  const int64_t resident = manifest.cuda.value().uploads.empty() ? manifest.weights_bytes : 0;
  const int64_t open_arena = manifest.arena_bytes - fixed_arena_bytes(manifest);
  return checked_add(DeviceLayout(manifest).bytes, checked_add(resident, open_arena));
}

}  // namespace sureshot::artifact
