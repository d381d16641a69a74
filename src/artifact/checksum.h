#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

struct XXH3_state_s;

namespace sureshot::artifact {

/// XXH3, 64 bits, without a seed.
uint64_t checksum_of(std::span<const std::byte> bytes);

/// The same checksum, of bytes that arrive in slices.
class RunningChecksum {
 public:
  RunningChecksum();
  void add(std::span<const std::byte> slice);
  uint64_t value() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

}  // namespace sureshot::artifact
