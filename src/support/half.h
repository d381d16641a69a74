#pragma once

namespace sureshot {

/// IEEE's 16-bit float. Conversions to it round to the nearest, and overflow to infinity.
#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

}  // namespace sureshot
