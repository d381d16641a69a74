// Each thread has a share: a contiguous range of the step's tasks, the same part of every step, so that it
// tends to read what it wrote in the last. A thread claims half of what remains from the front of its own
// share, until that is empty, and then from the back of the others'.
//
// A claim is one compare-and-swap, and a step cannot end while a claim is unreported. So whoever wins a claim
// may read the job beside it, however long it was descheduled before. There are no epochs and no barrier: a
// worker that sleeps through a step is not missed, because its share is stolen.

#define _GNU_SOURCE
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "machine.h"

enum { LINE = 128 };  // x86 fetches cache lines in pairs

// A waiting thread spins, then offers its core to others between polls, then sleeps.
enum { SPIN_NS = 50 * 1000, AWAKE_NS = 1000 * 1000, POLLS_PER_CLOCK = 32 };

enum { WORKERS_AWAKE, SOME_WORKER_ASLEEP, WORKERS_STOPPING };
static const uint32_t CALLER_ASLEEP = UINT32_C(1) << 31;

struct share {
  alignas(LINE) _Atomic uint64_t unclaimed;  // a packed range
  sureshot_job* job;
  const void* context;
  struct sureshot_pool* pool;
  pthread_t worker;
};

struct sureshot_pool {
  alignas(LINE) _Atomic uint32_t unfinished;  // tasks of this step, and CALLER_ASLEEP
  alignas(LINE) _Atomic pid_t holder;         // the process in which a thread holds the pool, or 0
  alignas(LINE) _Atomic uint32_t state;
  pid_t process;  // in which the workers live
  int capacity;
  int threads;  // fewer than the capacity if the system refused some
  struct share shares[];
};

struct range {
  uint32_t first, end;
};

static pid_t noted_process;  // 0 if forks cannot be followed

static void note_process(void) { noted_process = getpid(); }
static void follow_forks(void) {
  if (pthread_atfork(NULL, NULL, note_process) == 0) note_process();
}

pid_t sureshot_this_process(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, follow_forks);
  return noted_process != 0 ? noted_process : getpid();
}

static uint64_t pack(uint64_t first, uint64_t end) { return first << 32 | end; }
static struct range unpack(uint64_t word) { return (struct range){(uint32_t)(word >> 32), (uint32_t)word}; }

static bool has_tasks(struct share* share) {
  const struct range left = unpack(atomic_load_explicit(&share->unclaimed, memory_order_relaxed));
  return left.first < left.end;
}

static bool claim(struct share* share, bool from_front, struct range* claimed) {
  uint64_t word = atomic_load_explicit(&share->unclaimed, memory_order_relaxed);
  uint64_t rest = 0;
  do {
    const struct range left = unpack(word);
    if (left.first == left.end) return false;
    const uint32_t half = (left.end - left.first + 1) / 2;
    const uint32_t cut = from_front ? left.first + half : left.end - half;
    *claimed = from_front ? (struct range){left.first, cut} : (struct range){cut, left.end};
    rest = from_front ? pack(cut, left.end) : pack(left.first, cut);
  } while (!atomic_compare_exchange_weak(&share->unclaimed, &word, rest));
  return true;
}

/// Runs tasks until none is left to claim, and returns how many. They are reported only afterwards, or this
/// thread could be stealing from the next step before it had looked at its own share of it.
static uint32_t work(struct sureshot_pool* pool, int thread) {
  uint32_t done = 0;
  for (int i = 0; i < pool->capacity; ++i) {
    struct share* share = &pool->shares[(thread + i) % pool->capacity];
    for (struct range tasks; claim(share, i == 0, &tasks); done += tasks.end - tasks.first) {
      share->job(share->context, tasks.first, tasks.end, thread);
    }
  }
  return done;
}

struct patience {
  int64_t polls;
  int64_t start_ns;
};

/// Pauses between two polls. Returns false once it is time to sleep.
static bool keep_polling(struct patience* patience) {
  relax();
  if (++patience->polls % POLLS_PER_CLOCK != 0) return true;
  if (patience->polls == POLLS_PER_CLOCK) patience->start_ns = now_ns();
  const int64_t waited_ns = now_ns() - patience->start_ns;
  if (waited_ns > SPIN_NS) sched_yield();
  return waited_ns < AWAKE_NS;
}

/// Returns false when the pool stops. A worker that falls asleep just as a step begins misses only that one.
static bool await_tasks(struct sureshot_pool* pool, struct share* share) {
  struct patience patience = {0, 0};
  while (!has_tasks(share)) {
    if (atomic_load_explicit(&pool->state, memory_order_relaxed) == WORKERS_STOPPING) return false;
    if (keep_polling(&patience)) continue;
    uint32_t awake = WORKERS_AWAKE;
    atomic_compare_exchange_strong(&pool->state, &awake, SOME_WORKER_ASLEEP);
    if (!has_tasks(share)) futex_wait(&pool->state, SOME_WORKER_ASLEEP);
    patience = (struct patience){0, 0};
  }
  return true;
}

static void* worker_main(void* argument) {
  struct share* share = argument;
  struct sureshot_pool* pool = share->pool;
  set_float_mode(KERNEL_FLOAT_MODE);
  while (await_tasks(pool, share)) {
    const uint32_t done = work(pool, (int)(share - pool->shares));
    if (done > 0 && atomic_fetch_sub(&pool->unfinished, done) == (done | CALLER_ASLEEP)) {
      futex_wake_all(&pool->unfinished);
    }
  }
  return NULL;
}

/// The caller's own `done` tasks stay in the count, which saves it a write to a contended line.
static void await_workers(struct sureshot_pool* pool, uint32_t done) {
  struct patience patience = {0, 0};
  do {
    if (atomic_load(&pool->unfinished) == done) return;
  } while (keep_polling(&patience));

  atomic_fetch_add(&pool->unfinished, CALLER_ASLEEP - done);
  for (uint32_t word; (word = atomic_load(&pool->unfinished)) != CALLER_ASLEEP;) {
    futex_wait(&pool->unfinished, word);
  }
}

static void start_workers(struct sureshot_pool* pool) {
  // A fork may have copied the pool in the middle of a step.
  atomic_store(&pool->state, WORKERS_AWAKE);
  for (int i = 0; i < pool->capacity; ++i) atomic_store(&pool->shares[i].unclaimed, 0);

  // Workers inherit the mask, and so leave the host program's signals to its own threads.
  sigset_t all;
  sigset_t callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  for (pool->threads = 1; pool->threads < pool->capacity; ++pool->threads) {
    struct share* share = &pool->shares[pool->threads];
    if (pthread_create(&share->worker, NULL, worker_main, share) != 0) break;
    pthread_setname_np(share->worker, "sureshot");
  }
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

struct sureshot_pool* sureshot_pool_create(int threads) {
  const size_t bytes = sizeof(struct sureshot_pool) + threads * sizeof(struct share);
  struct sureshot_pool* pool = aligned_alloc(LINE, bytes);
  if (pool == NULL) return NULL;
  memset(pool, 0, bytes);
  pool->capacity = threads;
  for (int i = 0; i < threads; ++i) pool->shares[i].pool = pool;
  return pool;
}

void sureshot_pool_destroy(struct sureshot_pool* pool) {
  if (pool != NULL && pool->process == sureshot_this_process()) {
    atomic_store(&pool->state, WORKERS_STOPPING);
    futex_wake_all(&pool->state);
    for (int i = 1; i < pool->threads; ++i) pthread_join(pool->shares[i].worker, NULL);
  }
  free(pool);
}

bool sureshot_pool_try_acquire(struct sureshot_pool* pool) {
  // A holder in another process was left behind by a fork, and holds nothing here.
  const pid_t process = sureshot_this_process();
  if (atomic_exchange(&pool->holder, process) == process) return false;
  if (pool->process != process) {
    start_workers(pool);
    pool->process = process;
  }
  return true;
}

void sureshot_pool_release(struct sureshot_pool* pool) { atomic_store(&pool->holder, 0); }

void sureshot_pool_run(struct sureshot_pool* pool, sureshot_job* job, const void* context, int64_t tasks) {
  const int64_t threads = tasks < pool->threads ? tasks : pool->threads;
  if (threads <= 1) {
    if (tasks > 0) job(context, 0, tasks, 0);
    return;
  }

  atomic_store_explicit(&pool->unfinished, (uint32_t)tasks, memory_order_relaxed);
  for (int64_t i = threads - 1; i >= 0; --i) {
    // Rounding up gives an odd task to the caller, which starts first.
    const int64_t first = (tasks * i + threads - 1) / threads;
    const int64_t end = (tasks * (i + 1) + threads - 1) / threads;
    struct share* share = &pool->shares[i];
    share->job = job;
    share->context = context;
    atomic_store_explicit(&share->unclaimed, pack(first, end), memory_order_release);
  }
  if (atomic_load(&pool->state) == SOME_WORKER_ASLEEP) {
    atomic_store(&pool->state, WORKERS_AWAKE);
    futex_wake_all(&pool->state);
  }
  await_workers(pool, work(pool, 0));
}
