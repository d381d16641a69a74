#pragma once

#include <string_view>

/// Declares `embedded_<name>()`, which gives the bytes of a file that CMake's `sureshot_embed` has built in.
#define SURESHOT_EMBEDDED(name)                          \
  extern "C" const char sureshot_##name[];               \
  extern "C" const unsigned long sureshot_##name##_size; \
  static std::string_view embedded_##name() { return {sureshot_##name, sureshot_##name##_size}; }
