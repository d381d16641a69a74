// The loop over a model's launches.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "pool.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Calling convention 1. A kernel runs the tasks from `first_task` up to `end_task`. It stores 1 in `*status`
/// if an index that comes from the data is out of range.
typedef void sureshot_kernel(void* const* buffers, const int64_t* symbols, int64_t first_task,
                             int64_t end_task, void* scratch, int32_t* status);

struct sureshot_launch {
  sureshot_kernel* kernel;
  void* const* buffers;
  int64_t tasks;
  int64_t step;           ///< consecutive launches of one step may run at once
  int32_t status;         ///< 0 between runs
  int32_t symbol_offset;  ///< its kernel is given the program's symbols from this one on
  int32_t expected_ns;    ///< roughly how long one thread would take over all its tasks; 0 if that is unknown
};

struct sureshot_program {
  struct sureshot_launch* launches;
  int64_t launch_count;
  const int64_t* symbols;
  char* scratch;  ///< thread t's begins at `scratch + t * scratch_stride`
  size_t scratch_stride;
};

/// Runs the steps in order, with denormals flushed to zero, and leaves the caller's floating-point mode as it
/// was. It runs alone without a pool, or if another caller holds it, as both would lose by sharing the cores.
/// It also keeps to itself a step that is expected to be over before another thread could help.
///
/// `nanoseconds`, unless null, receives each launch's time; the launches of a step then run one by one.
/// Returns -1, or the index of the launch whose status ended the run.
SURESHOT_CORE int64_t sureshot_run_steps(const struct sureshot_program* program, struct sureshot_pool* pool,
                                         int64_t* nanoseconds);

/// The same in parts, for a run of many programs, such as the trips of a loop. The caller's turn with the
/// pool, and the kernels' floating-point mode, last through all of them.
struct sureshot_turn {
  struct sureshot_pool* pool;  ///< null if it runs alone
  uint64_t callers_mode;
};

SURESHOT_CORE struct sureshot_turn sureshot_begin_turn(struct sureshot_pool* pool);
SURESHOT_CORE int64_t sureshot_run_in_turn(const struct sureshot_turn* turn,
                                           const struct sureshot_program* program, int64_t* nanoseconds);
SURESHOT_CORE void sureshot_end_turn(const struct sureshot_turn* turn);

#ifdef __cplusplus
}
#endif
