#include "runtime/state_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "runtime/allocator.h"
#include "support/failure.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

class Mapping {
 public:
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (bytes_ > 0) munmap(data_, bytes_);
  }

  int64_t bytes() const { return bytes_; }

  /// Gives its new place, or null if the system refuses.
  std::byte* resize(int64_t bytes) {
    void* data = bytes_ > 0
                     ? mremap(data_, bytes_, bytes, MREMAP_MAYMOVE)
                     : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return nullptr;
    // The last huge page is resident beyond what is filled. From this size on, that is at most a sixteenth.
    constexpr int64_t kWorthHugePages = 64 << 20;
    madvise(data, bytes, bytes >= kWorthHugePages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    bytes_ = bytes;
    return static_cast<std::byte*>(data_ = data);
  }

 private:
  void* data_ = nullptr;
  int64_t bytes_ = 0;
};

class HostMemory : public StateMemory {
 public:
  /// A new mapping is zeros without being touched.
  void reserve_zeros(Region& region, int64_t bytes, const std::string& name) const override {
    reserve(region = {}, 0, bytes, name);
  }
  void copy(std::byte* to, const std::byte* from, int64_t bytes) const override {
    std::memcpy(to, from, bytes);
  }
  void wait() const override {}

 private:
  void reallocate(Region& region, int64_t /*kept*/, int64_t bytes,
                  const std::string& purpose) const override {
    if (!region.owner) region.owner = std::make_shared<Mapping>();
    Mapping& mapping = *static_cast<Mapping*>(region.owner.get());
    require_available(purpose, bytes - mapping.bytes());
    std::byte* data = mapping.resize(bytes);
    if (data == nullptr) refuse_memory(purpose, bytes, "the system does not grant that");
    region.data = data;
  }
};

}  // namespace

void StateMemory::enlarge(Region& region, int64_t kept, int64_t bytes, const std::string& name) const {
  const std::string purpose = "the state's " + in_quotes(name);
  require_possible(purpose, bytes);
  int64_t capacity = std::max(bytes, 2 * region.capacity);
  try {
    reallocate(region, kept, capacity + kMarginBytes, purpose);
  } catch (const Failure& failure) {
    if (capacity == bytes || failure.kind() != Failure::Kind::OutOfMemory) throw;
    reallocate(region, kept, (capacity = bytes) + kMarginBytes, purpose);
  }
  region.capacity = capacity;
}

std::unique_ptr<StateMemory> host_state_memory() { return std::make_unique<HostMemory>(); }

}  // namespace sureshot::runtime
