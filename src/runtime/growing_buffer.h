#pragma once

#include <deque>
#include <span>
#include <string>

#include "artifact/manifest.h"
#include "runtime/allocator.h"

namespace sureshot::runtime {

/// Memory that is made as large as it has to be. It moves when it grows, and a failure to grow leaves the
/// contents as they were.
class GrowingBuffer {
 public:
  /// The allocator outlives it. `purpose` is for the message if memory runs out.
  GrowingBuffer(const Allocator& allocator, std::string purpose)
      : allocator_(&allocator), purpose_(std::move(purpose)) {}

  /// Null until it is first given a size, be that 0. The reference stays valid, and up to date.
  void* const& data() const { return data_; }
  int64_t size() const { return size_; }
  int64_t capacity() const { return capacity_; }

  /// Makes it at least that large. Contents are kept, and then the capacity doubles.
  void grow_to(int64_t bytes) {
    if (bytes > size_ || data_ == nullptr) enlarge(bytes);
  }
  /// The same, but only these parts are kept, and it takes little more than it needs.
  void grow_to(int64_t bytes, std::span<const artifact::Slice> kept);

  /// Forgets the contents, and keeps the memory.
  void clear() { size_ = 0; }
  /// Gives the memory up.
  std::shared_ptr<void> release();

 private:
  void enlarge(int64_t bytes);
  void resize(int64_t bytes, int64_t wished_capacity, std::span<const artifact::Slice> kept);
  std::shared_ptr<std::byte> allocate(int64_t least, int64_t& capacity) const;

  const Allocator* allocator_;
  std::string purpose_;
  std::shared_ptr<std::byte> memory_;
  void* data_ = nullptr;
  int64_t size_ = 0;
  int64_t capacity_ = 0;
};

/// The growing buffers that a context keeps from run to run. Once many runs in a row have needed less than
/// half of them, they are given back, so that one large input does not hold its memory for ever.
class KeptBuffers {
 public:
  static constexpr int kRunsBeforeShrinking = 64;

  explicit KeptBuffers(Allocator allocator) : allocator_(std::move(allocator)) {}
  KeptBuffers(const KeptBuffers&) = delete;
  KeptBuffers& operator=(const KeptBuffers&) = delete;

  GrowingBuffer& add(std::string purpose) { return buffers_.emplace_back(allocator_, std::move(purpose)); }
  const std::deque<GrowingBuffer>& all() const { return buffers_; }
  int64_t capacity() const;

  /// Clears them all.
  void begin_run();

 private:
  Allocator allocator_;
  std::deque<GrowingBuffer> buffers_;
  int small_runs_ = 0;
};

}  // namespace sureshot::runtime
