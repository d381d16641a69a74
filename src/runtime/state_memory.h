#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace sureshot::runtime {

/// Room for one tensor of a state.
struct Region {
  std::byte* data = nullptr;
  int64_t capacity = 0;
  std::shared_ptr<void> owner;
};

/// Does the work on the memory of states, the host's or a GPU's, in order. Regions outlive it. `name` is a
/// tensor's, for the message if memory runs out.
class StateMemory {
 public:
  virtual ~StateMemory() = default;

  /// Makes room for `bytes`, be that 0, and keeps the first `kept`. A region that grows may move, and doubles
  /// if there is memory for that. A failure leaves it as it was.
  void reserve(Region& region, int64_t kept, int64_t bytes, const std::string& name) const {
    if (bytes > region.capacity || region.data == nullptr) enlarge(region, kept, bytes, name);
  }
  /// The same, but it then begins with that many zeros.
  virtual void reserve_zeros(Region& region, int64_t bytes, const std::string& name) const = 0;

  virtual void copy(std::byte* to, const std::byte* from, int64_t bytes) const = 0;
  /// Until all the work is done.
  virtual void wait() const = 0;

 private:
  void enlarge(Region& region, int64_t kept, int64_t bytes, const std::string& name) const;
  /// Sets all but its capacity, or throws a `Failure` for lack of memory.
  virtual void reallocate(Region& region, int64_t kept, int64_t bytes, const std::string& purpose) const = 0;
};

using StateMemorySource = std::function<std::unique_ptr<StateMemory>()>;

/// Each region is a mapping. So growing it copies nothing, and only what has been filled is resident.
std::unique_ptr<StateMemory> host_state_memory();

}  // namespace sureshot::runtime
