#include "artifact/checksum.h"

#include <xxhash.h>
#ifdef SURESHOT_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>  // redirects the calls below to the widest vectors that the CPU has
#endif

#include <new>

namespace sureshot::artifact {

uint64_t checksum_of(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

RunningChecksum::RunningChecksum() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void RunningChecksum::add(std::span<const std::byte> slice) {
  if (!slice.empty()) XXH3_64bits_update(state_.get(), slice.data(), slice.size());
}

uint64_t RunningChecksum::value() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace sureshot::artifact
