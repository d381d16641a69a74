// A pool of threads for short parallel steps. This folder needs only libc and pthreads, because exported
// projects embed it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "linkage.h"

#ifdef __cplusplus
extern "C" {
#endif

struct sureshot_pool;

/// As `getpid`, by which a run notices a fork, but without a system call.
SURESHOT_CORE pid_t sureshot_this_process(void);

/// Runs the tasks from `first` up to `end`. `thread` is 0 on the calling thread.
typedef void sureshot_job(const void* context, int64_t first, int64_t end, int thread);

/// `threads` counts the calling thread. The others start on first use. Returns null without memory.
SURESHOT_CORE struct sureshot_pool* sureshot_pool_create(int threads);
SURESHOT_CORE void sureshot_pool_destroy(struct sureshot_pool* pool);

/// Reserves the pool for the calling thread, or returns false if another holds it. Starts the workers if
/// this process has none, as after a fork.
SURESHOT_CORE bool sureshot_pool_try_acquire(struct sureshot_pool* pool);
SURESHOT_CORE void sureshot_pool_release(struct sureshot_pool* pool);

/// Runs each of up to 2^31 - 1 tasks once, and returns when all are done. The caller holds the pool.
SURESHOT_CORE void sureshot_pool_run(struct sureshot_pool* pool, sureshot_job* job, const void* context,
                                     int64_t tasks);

#ifdef __cplusplus
}
#endif
