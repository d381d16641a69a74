#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace sureshot {

/// For data, from L1 to L3; 0 where the machine does not say.
using CacheBytes = std::array<int64_t, 3>;

/// The caches to compile for, which are the same whichever core asks and whichever the process may use. Where
/// cores differ, as on hybrid Intel and big.LITTLE, they are those of the strongest.
///
/// `cpus` is Linux's description of all cores, /sys/devices/system/cpu. `own` is what the running core says
/// of itself, if others may be like it; it stands unless the description shows that they are not.
CacheBytes choose_caches(const std::filesystem::path& cpus, const std::optional<CacheBytes>& own);

}  // namespace sureshot
