#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace sureshot::runtime {

/// Zeroed, page-aligned memory straight from the system, which costs nothing until it is touched.
class Pages {
 public:
  Pages() = default;
  /// Uses huge pages where `bytes` fills any. Throws `std::bad_alloc`.
  explicit Pages(size_t bytes);

  /// A copy of `code` that can be executed and no longer written.
  static Pages executable(std::span<const std::byte> code);

  std::byte* data() const { return data_; }

 private:
  std::shared_ptr<void> mapping_;
  std::byte* data_ = nullptr;
};

}  // namespace sureshot::runtime
