#include "runtime/growing_buffer.h"

#include <algorithm>

#include "support/failure.h"

namespace sureshot::runtime {
namespace {

/// With this much to spare, inputs that grow little by little seldom move a buffer.
int64_t with_slack(int64_t capacity) { return capacity + capacity / 8; }

}  // namespace

void GrowingBuffer::enlarge(int64_t bytes) {
  const artifact::Slice contents{0, size_};
  if (size_ == 0) return grow_to(bytes, {});
  resize(bytes, 2 * capacity_, {&contents, 1});
}

void GrowingBuffer::grow_to(int64_t bytes, std::span<const artifact::Slice> kept) {
  resize(bytes, with_slack(capacity_), kept);
}

void GrowingBuffer::resize(int64_t bytes, int64_t wished_capacity, std::span<const artifact::Slice> kept) {
  bytes = std::max(bytes, size_);
  if (bytes > capacity_ || data_ == nullptr) {
    require_possible(purpose_, bytes);
    if (kept.empty()) release();  // first, so that both need not fit
    int64_t capacity = std::max(bytes, wished_capacity);
    std::shared_ptr<std::byte> memory = allocate(bytes, capacity);
    for (const auto& [offset, size] : kept)
      allocator_->copy(memory.get() + offset, memory_.get() + offset, size);
    memory_ = std::move(memory);
    data_ = memory_.get();
    capacity_ = capacity;
  }
  size_ = bytes;
}

std::shared_ptr<std::byte> GrowingBuffer::allocate(int64_t least, int64_t& capacity) const {
  try {
    return allocator_->allocate(capacity + kMarginBytes, purpose_);
  } catch (const Failure& failure) {
    if (capacity == least || failure.kind() != Failure::Kind::OutOfMemory) throw;
  }
  return allocator_->allocate((capacity = least) + kMarginBytes, purpose_);
}

std::shared_ptr<void> GrowingBuffer::release() {
  data_ = nullptr;
  size_ = capacity_ = 0;
  return std::move(memory_);
}

int64_t KeptBuffers::capacity() const {
  int64_t sum = 0;
  for (const GrowingBuffer& buffer : buffers_) sum += buffer.capacity();
  return sum;
}

void KeptBuffers::begin_run() {
  constexpr int64_t kNegligibleBytes = 1 << 20;
  int64_t needed = 0;
  for (const GrowingBuffer& buffer : buffers_) needed += buffer.size();
  small_runs_ = capacity() > 2 * needed + kNegligibleBytes ? small_runs_ + 1 : 0;
  for (GrowingBuffer& buffer : buffers_) {
    if (small_runs_ >= kRunsBeforeShrinking) buffer.release();
    buffer.clear();
  }
}

}  // namespace sureshot::runtime
