// What Debian 12's static libraries use of glibc beyond 2.28, for the wheels. None of it is exported.

#include <stddef.h>
#include <stdint.h>
#include <sys/random.h>

// 0 means that there may be threads, which is always safe.
char __libc_single_threaded = 0;

// LLVM asks only for its reports of where time and memory went.
struct mallinfo2 {
  size_t fields[10];
};
struct mallinfo2 mallinfo2(void) { return (struct mallinfo2){0}; }

// For the names of temporary files. LLVM tries another name if one is taken.
uint32_t arc4random(void) {
  uint32_t number = 0;
  return getrandom(&number, sizeof number, 0) == sizeof number ? number : 0;
}
