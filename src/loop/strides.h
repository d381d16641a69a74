#pragma once

#include <cstdint>
#include <optional>

namespace sureshot::loop {

/// Whether a CPU loads a vector with this stride as a few whole ones, from which it shuffles the lanes.
inline bool is_near(std::optional<int64_t> stride) { return stride == -1 || (stride >= 2 && stride <= 4); }

}  // namespace sureshot::loop
