#include "support/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

#include "support/progress.h"
#include "support/room.h"

namespace sureshot {
namespace {

size_t allowed_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                             : std::thread::hardware_concurrency();
}

/// If the system has no thread to give, the others do its share. Each maps a stack and a heap of its own, and
/// the C library ends the process if it then has no memory for its thread-local data.
bool start(std::vector<std::jthread>& threads, const std::function<void()>& work) {
  constexpr size_t kThreadBytes = 128 << 20;
  if (!has_room((threads.size() + 2) * kThreadBytes)) return false;
  try {
    threads.emplace_back(work);
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace

void parallel_for(size_t count, const std::function<void(size_t)>& work) {
  constexpr size_t kMostThreads = 16;
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> errors(count);
  const auto drain = [&](bool reports) {
    for (size_t i = next++; i < count; i = next++) {
      if (reports) report_progress(i, count);
      try {
        const Watching nobody({});
        work(i);
      } catch (...) {
        errors[i] = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    const size_t wanted = std::min({count, kMostThreads, allowed_cores()});
    try {
      while (threads.size() + 1 < wanted && start(threads, [&] { drain(false); })) continue;
      drain(true);
    } catch (...) {
      next = count;
      throw;
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace sureshot
