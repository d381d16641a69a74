#include "runtime/seed.h"

#include <sys/random.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "support/error.h"

namespace sureshot::runtime {
namespace {

// SplitMix64 (Steele, Lea and Flood, 2014): a counter with an odd stride, and a hash of it.
constexpr uint64_t kStride = 0x9e3779b97f4a7c15;

uint64_t mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

std::atomic<bool> is_seeded = false;
std::atomic<uint64_t> counter = 0;

}  // namespace

uint64_t next_seed() {
  if (is_seeded) return mix(counter += kStride);
  uint64_t seed = 0;
  if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
    refuse("the system gives no random numbers ({}); set a seed", std::strerror(errno));
  return seed;
}

void set_seed(uint64_t seed) {
  counter = mix(seed);
  is_seeded = true;
}

}  // namespace sureshot::runtime
