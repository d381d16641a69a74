#include <stddef.h>
#include <stdint.h>

enum { LINE = 64, AHEAD = 1024 };
typedef uint64_t HalfLine __attribute__((vector_size(LINE / 2), aligned(1)));

/* Reads the bytes as `streams` equal parts, side by side. Its result keeps the loads alive. */
uint64_t read_all(const char* bytes, size_t size, size_t streams) {
  const size_t part = size / streams / LINE * LINE;
  HalfLine seen = {0};
  for (size_t at = 0; at < part; at += LINE) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const char* line = bytes + stream * part + at;
      __builtin_prefetch(line + AHEAD);
      seen |= *(const HalfLine*)line | *(const HalfLine*)(line + LINE / 2);
    }
  }
  return seen[0] | seen[1] | seen[2] | seen[3];
}
