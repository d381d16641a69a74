// The few things that the core asks of the CPU and of Linux.
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)

// MXCSR: flush to zero, denormals are zero, round to nearest, no traps.
enum { KERNEL_FLOAT_MODE = 0x9fc0 };

static inline uint64_t get_float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((uint32_t)mode); }
static inline void relax(void) { __builtin_ia32_pause(); }

#elif defined(__aarch64__)

// FPCR: flush to zero, round to nearest, no traps.
enum { KERNEL_FLOAT_MODE = 1 << 24 };

static inline uint64_t get_float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
static inline void relax(void) { __asm__ volatile("isb"); }  // `yield` does nothing on most cores

#else
#error "Sureshot runs on x86-64 and AArch64"
#endif

static inline int64_t now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/// Sleeps if `*word` is `value`. May return for no reason.
static inline void futex_wait(_Atomic uint32_t* word, uint32_t value) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

static inline void futex_wake_all(_Atomic uint32_t* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
