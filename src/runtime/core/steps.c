#define _GNU_SOURCE
#include "steps.h"

#include "machine.h"

// Handing a step over and moving its data between cores costs about half of this.
enum { LEAST_SHARED_NS = 1500 };

/// The tasks of a step are those of its launches, end to end.
struct step {
  const struct sureshot_program* program;
  struct sureshot_launch* launches;
  int64_t launch_count;
  int64_t tasks;
  int64_t expected_ns;
};

static struct step step_at(const struct sureshot_program* program, int64_t first, int64_t most_launches) {
  struct step step = {program, &program->launches[first], 0, 0, 0};
  while (step.launch_count < most_launches && step.launches[step.launch_count].step == step.launches->step) {
    const struct sureshot_launch* launch = &step.launches[step.launch_count++];
    step.tasks += launch->tasks;
    if (launch->tasks > 0)
      step.expected_ns += launch->expected_ns > 0 ? launch->expected_ns : LEAST_SHARED_NS;
  }
  return step;
}

static void run_tasks(const void* context, int64_t first, int64_t end, int thread) {
  const struct step* step = context;
  const struct sureshot_program* program = step->program;
  void* scratch = program->scratch + thread * program->scratch_stride;
  for (struct sureshot_launch* launch = step->launches; end > 0; ++launch) {
    const int64_t from = first > 0 ? first : 0;
    const int64_t to = end < launch->tasks ? end : launch->tasks;
    const int64_t* symbols = program->symbols == NULL ? NULL : program->symbols + launch->symbol_offset;
    if (from < to) launch->kernel(launch->buffers, symbols, from, to, scratch, &launch->status);
    first -= launch->tasks;
    end -= launch->tasks;
  }
}

/// Clears the step's status words, and returns the index in the program of the first that was set, or -1.
static int64_t take_failure(const struct step* step) {
  int64_t failed = -1;
  for (int64_t i = step->launch_count - 1; i >= 0; --i) {
    if (step->launches[i].status == 0) continue;
    step->launches[i].status = 0;
    failed = &step->launches[i] - step->program->launches;
  }
  return failed;
}

struct sureshot_turn sureshot_begin_turn(struct sureshot_pool* pool) {
  const bool has_pool = pool != NULL && sureshot_pool_try_acquire(pool);
  const struct sureshot_turn turn = {has_pool ? pool : NULL, get_float_mode()};
  set_float_mode(KERNEL_FLOAT_MODE);
  return turn;
}

void sureshot_end_turn(const struct sureshot_turn* turn) {
  set_float_mode(turn->callers_mode);
  if (turn->pool != NULL) sureshot_pool_release(turn->pool);
}

int64_t sureshot_run_in_turn(const struct sureshot_turn* turn, const struct sureshot_program* program,
                             int64_t* nanoseconds) {
  int64_t failed = -1;
  for (int64_t next = 0; next < program->launch_count && failed < 0;) {
    const struct step step = step_at(program, next, nanoseconds ? 1 : program->launch_count - next);
    const int64_t start_ns = nanoseconds ? now_ns() : 0;
    if (turn->pool != NULL && step.expected_ns >= LEAST_SHARED_NS) {
      sureshot_pool_run(turn->pool, run_tasks, &step, step.tasks);
    } else {
      run_tasks(&step, 0, step.tasks, 0);
    }
    if (nanoseconds) nanoseconds[next] = now_ns() - start_ns;
    failed = take_failure(&step);
    next += step.launch_count;
  }
  return failed;
}

int64_t sureshot_run_steps(const struct sureshot_program* program, struct sureshot_pool* pool,
                           int64_t* nanoseconds) {
  const struct sureshot_turn turn = sureshot_begin_turn(pool);
  const int64_t failed = sureshot_run_in_turn(&turn, program, nanoseconds);
  sureshot_end_turn(&turn);
  return failed;
}
