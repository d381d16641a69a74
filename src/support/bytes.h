#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace sureshot {

/// Read-only bytes that keep their storage alive: a vector, or part of a mapped file. Copies are cheap.
/// The bytes may lie at any alignment.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::span<const std::byte> view)
      : owner_(std::move(owner)), view_(view) {}

  template <typename T>
  explicit Bytes(std::vector<T> elements) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(elements));
    view_ = std::as_bytes(std::span(*owner));
    owner_ = std::move(owner);
  }

  const std::byte* data() const { return view_.data(); }
  size_t size() const { return view_.size(); }
  std::span<const std::byte> span() const { return view_; }
  Bytes slice(size_t offset, size_t size) const { return {owner_, view_.subspan(offset, size)}; }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> view_;
};

}  // namespace sureshot
