#include <sys/wait.h>

#include <atomic>
#include <cfenv>
#include <climits>
#include <future>
#include <latch>
#include <random>
#include <thread>

#include "runtime/core/cpu_count.h"
#include "runtime/core/steps.h"
#include "tests/support/files.h"

namespace sureshot::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;

using Pool = std::unique_ptr<sureshot_pool, decltype(&sureshot_pool_destroy)>;
Pool make_pool(int threads) { return {sureshot_pool_create(threads), sureshot_pool_destroy}; }

/// A program whose kernels are closures.
class Program {
 public:
  struct Call {
    int64_t first, end;
    int thread;
    int32_t* status;
  };
  using Body = std::function<void(const Call&)>;

  void add(int64_t step, int64_t tasks, Body body, int32_t expected_ns = 0) {
    auto& closure = closures_.emplace_back(std::make_unique<Closure>(Closure{std::move(body)}));
    closure->buffers = {&closure->body, scratch_.data()};
    launches_.push_back({.kernel = call_body,
                         .buffers = closure->buffers.data(),
                         .tasks = tasks,
                         .step = step,
                         .expected_ns = expected_ns});
  }

  int64_t run(const Pool& pool, int64_t* nanoseconds = nullptr) {
    const sureshot_program program{launches_.data(), std::ssize(launches_), nullptr, scratch_.data(), 1};
    return sureshot_run_steps(&program, pool.get(), nanoseconds);
  }

 private:
  struct Closure {
    Body body;
    std::array<void*, 2> buffers;
  };

  static void call_body(void* const* buffers, const int64_t*, int64_t first, int64_t end, void* scratch,
                        int32_t* status) {
    const auto thread = static_cast<int>(static_cast<char*>(scratch) - static_cast<char*>(buffers[1]));
    (*static_cast<Body*>(buffers[0]))({first, end, thread, status});
  }

  std::array<char, 16> scratch_{};  // a byte for each thread, by which a kernel knows its own
  std::vector<std::unique_ptr<Closure>> closures_;
  std::vector<sureshot_launch> launches_;
};

/// Runs `action` once on each of the pool's threads: it returns only if they all take part.
void on_every_thread(const Pool& pool, int threads, const std::function<void(int)>& action) {
  std::latch all_arrived(threads);
  Program program;
  program.add(0, threads, [&](const Program::Call& call) {
    all_arrived.arrive_and_wait();
    action(call.thread);
  });
  program.run(pool);
}

TEST(Steps, RunEveryTaskOnceAndAfterTheStepBefore) {
  std::mt19937 random(1);
  std::vector<std::vector<int>> counts(200);  // plain, so that a sanitizer sees a missing order
  std::atomic<bool> in_order = true;
  Program program;
  for (size_t i = 0; i < counts.size(); ++i) {
    counts[i].resize(random() % 40);
    const size_t step = i / 3;
    program.add(step, std::ssize(counts[i]), [&, i, step](const Program::Call& call) {
      for (int64_t task = call.first; task < call.end; ++task) {
        const int runs = ++counts[i].at(task);
        for (size_t before = step > 0 ? step * 3 - 3 : 0; before < step * 3; ++before) {
          if (!counts[before].empty() && counts[before].back() != runs) in_order = false;
        }
      }
    });
  }
  for (const int threads : {1, 2, 3, 8}) {
    const Pool pool = make_pool(threads);
    for (int run = 0; run < 25; ++run) ASSERT_EQ(program.run(pool), -1);
  }
  EXPECT_THAT(counts, Each(Each(100)));
  EXPECT_TRUE(in_order);
}

TEST(Steps, OneThreadMakesOneCall) {
  std::vector<std::pair<int64_t, int64_t>> calls;
  Program program;
  for (const int64_t tasks : {1000, 0, 3}) {
    program.add(0, tasks, [&](const Program::Call& call) { calls.emplace_back(call.first, call.end); });
  }
  program.run(make_pool(1));
  EXPECT_THAT(calls, ElementsAre(std::pair(0, 1000), std::pair(0, 3)));
}

TEST(Steps, ABriefOneIsNotShared) {
  std::vector<int64_t> sizes;
  const auto note = [&](const Program::Call& call) { sizes.push_back(call.end - call.first); };
  Program program;
  program.add(0, 100, note, 200);
  program.add(0, 0, note, 1'000'000);
  program.add(0, 50, note, 200);
  // These are brief only by themselves, and would wait for each other in vain on one thread.
  std::latch both_arrived(2);
  for (int i = 0; i < 2; ++i)
    program.add(1, 1, [&](const Program::Call&) { both_arrived.arrive_and_wait(); }, 1000);
  program.run(make_pool(2));
  EXPECT_THAT(sizes, ElementsAre(100, 50));
}

TEST(Steps, AStatusEndsTheRunAndNotTheNext) {
  bool fail = true;
  int reached_end = 0;
  Program program;
  program.add(0, 4, [](const Program::Call&) {});
  program.add(1, 1, [&](const Program::Call& call) {
    if (fail) *call.status = 1;
  });
  program.add(1, 1, [&](const Program::Call& call) {
    if (fail) *call.status = 1;
  });
  program.add(2, 1, [&](const Program::Call&) { ++reached_end; });
  const Pool pool = make_pool(2);
  EXPECT_EQ(program.run(pool), 1);
  EXPECT_EQ(reached_end, 0);
  fail = false;
  EXPECT_EQ(program.run(pool), -1);
  EXPECT_EQ(reached_end, 1);
}

TEST(Steps, AProfileTimesEachLaunchOfAStep) {
  Program program;
  program.add(0, 1, [](const Program::Call&) {});
  program.add(0, 1, [](const Program::Call&) { std::this_thread::sleep_for(1ms); });
  std::array<int64_t, 2> nanoseconds{-1, -1};
  program.run(make_pool(2), nanoseconds.data());
  EXPECT_THAT(nanoseconds, ElementsAre(testing::Ge(0), testing::Ge(1'000'000)));
}

TEST(Steps, FlushDenormalsAndRestoreTheCallersMode) {
  const volatile float denormal = 1e-40F;
  std::fesetround(FE_UPWARD);
  std::array<float, 3> products{1, 1, 1};
  on_every_thread(make_pool(3), 3, [&](int thread) { products.at(thread) = denormal * 1e10F; });
  EXPECT_THAT(products, Each(0.0F));
  EXPECT_GT(denormal * 1e10F, 0);
  const volatile float tiny = 1e-20F;
  EXPECT_GT(1 + tiny, 1);
  std::fesetround(FE_TONEAREST);
}

TEST(Pool, OthersStealFromAThreadThatIsHeldUp) {
  constexpr int64_t kTasks = 64;
  std::latch all_begun(kTasks);
  std::atomic<int64_t> by_worker = 0;
  Program program;
  program.add(0, kTasks, [&](const Program::Call& call) {
    all_begun.count_down(call.end - call.first);
    if (call.thread == 0) return;
    by_worker += call.end - call.first;
    all_begun.wait();
  });
  program.run(make_pool(2));
  EXPECT_LE(by_worker, kTasks / 4);
}

TEST(Pool, TheCallerIsWokenFromALongWait) {
  bool finished = false;
  on_every_thread(make_pool(2), 2, [&](int thread) {
    if (thread == 0) return;
    std::this_thread::sleep_for(20ms);
    finished = true;
  });
  EXPECT_TRUE(finished);
}

TEST(Pool, IdleWorkersSleepAndWakeAgain) {
  const Pool pool = make_pool(2);
  std::array<pid_t, 2> ids{};
  on_every_thread(pool, 2, [&](int thread) { ids.at(thread) = gettid(); });
  const auto worker_sleeps = [&] {
    return read_text(fmt::format("/proc/self/task/{}/stat", ids[1])).find(") S ") != std::string::npos;
  };
  for (int tries = 0; tries < 5000 && !worker_sleeps(); ++tries) std::this_thread::sleep_for(2ms);
  EXPECT_TRUE(worker_sleeps());
  on_every_thread(pool, 2, [&](int thread) { EXPECT_EQ(ids.at(thread), gettid()); });
}

TEST(Pool, ASecondCallerRunsAlone) {
  const Pool pool = make_pool(2);
  ASSERT_TRUE(sureshot_pool_try_acquire(pool.get()));
  std::vector<int64_t> sizes;
  Program program;
  program.add(0, 100, [&](const Program::Call& call) { sizes.push_back(call.end - call.first); });
  program.run(pool);
  EXPECT_THAT(sizes, ElementsAre(100));
  EXPECT_FALSE(sureshot_pool_try_acquire(pool.get()));
  sureshot_pool_release(pool.get());
}

TEST(Pool, AChildGetsWorkersOfItsOwnEvenIfThePoolWasHeld) {
  Pool pool = make_pool(3);
  ASSERT_TRUE(sureshot_pool_try_acquire(pool.get()));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    on_every_thread(pool, 3, [](int) {});
    pool.reset();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  sureshot_pool_release(pool.get());
}

int cgroup_cpus(const std::string& membership, const std::map<std::string, std::string>& files) {
  const TemporaryFolder folder;
  write_text(folder / "membership", membership);
  for (const auto& [name, text] : files) write_text(folder / ("mount/" + name), text);
  return sureshot_cgroup_cpus((folder / "membership").c_str(), (folder / "mount").c_str());
}

TEST(CpuCount, ReadsVersion2Quotas) {
  EXPECT_EQ(cgroup_cpus("0::/\n", {{"cpu.max", "max 100000\n"}}), INT_MAX);
  EXPECT_EQ(cgroup_cpus("0::/\n", {{"cpu.max", "250000 100000\n"}}), 2);
  EXPECT_EQ(cgroup_cpus("0::/\n", {{"cpu.max", "50000 100000\n"}}), 1);
  EXPECT_EQ(cgroup_cpus("0::/a/b\n", {{"a/cpu.max", "300 100\n"}, {"a/b/cpu.max", "800 100\n"}}), 3);
}

TEST(CpuCount, ReadsVersion1Quotas) {
  const std::string in_container = "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n0::/\n";
  EXPECT_EQ(
      cgroup_cpus(in_container, {{"cpu/cpu.cfs_quota_us", "400\n"}, {"cpu/cpu.cfs_period_us", "100\n"}}), 4);
  EXPECT_EQ(cgroup_cpus(in_container, {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100\n"}}),
            INT_MAX);
  EXPECT_EQ(cgroup_cpus("nonsense", {}), INT_MAX);
}

TEST(CpuCount, FollowsAffinity) {
  auto pinned = std::async(std::launch::async, [] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    return sureshot_usable_cpus();
  });
  EXPECT_EQ(pinned.get(), 1);
}

}  // namespace
}  // namespace sureshot::test
