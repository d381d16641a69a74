// A driver of CUDA `VERSION` with one GPU of `CAPABILITY`, or none if that is 0. It runs nothing, and prints
// what a test may want to know. All its other functions are generated, and just succeed.

#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kNotInitialized = 3, kNoDevice = 100 };

static pid_t started_in;

int cuInit(unsigned flags) {
  if (started_in != 0) return started_in == getpid() ? 0 : kNotInitialized;  // as in a forked child
  if (CAPABILITY == 0) return kNoDevice;
  started_in = getpid();
  if (strcmp(program_invocation_short_name, "sureshot") == 0) return 0;  // only the caller's process matters
  return dprintf(STDOUT_FILENO, "CUDA starts\n") < 0;
}

int cuDriverGetVersion(int* version) {
  *version = VERSION;
  return 0;
}

// By the values of CUdevice_attribute. Those of the clocks are left at 0.
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  static const int values[256] = {[16] = 40,
                                  [38] = 4 << 20,
                                  [39] = 1536,
                                  [75] = CAPABILITY / 10,
                                  [76] = CAPABILITY % 10,
                                  [81] = 102400,
                                  [82] = 65536,
                                  [97] = 101376,
                                  [106] = 16};
  *value = values[attribute];
  return 0;
}

int cuMemAlloc_v2(void** address, size_t bytes) { return posix_memalign(address, 256, bytes); }
int cuMemHostAlloc(void** address, size_t bytes, unsigned flags) { return cuMemAlloc_v2(address, bytes); }

// Its memory is the host's.
static int copy(void* to, const void* from, size_t bytes) { return memmove(to, from, bytes) == NULL; }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }

int cuModuleLoadData(void** module, const char* image) {
  return dprintf(STDOUT_FILENO, "loads %s\n", image) < 0;
}
