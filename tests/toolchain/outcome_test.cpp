#include "toolchain/api/outcome.h"

#include <gmock/gmock.h>
#include <pthread.h>

#include "support/error.h"

namespace sureshot::toolchain {
namespace {

Failure failure_of(const std::function<void()>& action) { return std::get<Failure>(attempt(action)); }

TEST(Outcome, HoldsAResultOrAFailure) {
  EXPECT_EQ(value_of(attempt([] { return 7; })), 7);
  EXPECT_EQ(failure_of([] { refuse("no"); }).kind(), Failure::Kind::Refusal);
  EXPECT_EQ(failure_of([] { throw std::bad_alloc(); }).kind(), Failure::Kind::OutOfMemory);
  EXPECT_EQ(failure_of([] { bug("oh"); }).kind(), Failure::Kind::Bug);
  EXPECT_THAT([] { value_of(attempt([] { refuse("no"); })); },
              testing::ThrowsMessage<Failure>(testing::StrEq("no")));
}

TEST(Crossing, GivesACallbacksExceptionBackAsItWas) {
  struct Interrupt {
    int signal;
  };
  const std::function<int(int)> callback = [](int x) { return x < 2 ? x + 10 : throw Interrupt{x}; };
  Crossing call;
  const auto guarded = call.guard(callback);
  std::vector<int> results;
  const auto outcome = attempt([&] {
    for (int x = 0; x < 5; ++x) results.push_back(value_of(guarded(x)));
  });
  EXPECT_THAT(results, testing::ElementsAre(10, 11));
  EXPECT_THAT([&] { call.finish(outcome); },
              testing::Throws<Interrupt>(testing::Field(&Interrupt::signal, 2)));
}

TEST(Crossing, LetsACallbackEndItsThread) {
  const auto work = [](void* result) -> void* {
    const std::function<void()> callback = [&] { pthread_exit(result); };
    Crossing call;
    attempt([&] { value_of(call.guard(callback)()); });
    return nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  int mark = 0;
  ASSERT_EQ(pthread_create(&thread, nullptr, work, &mark), 0);
  pthread_join(thread, &result);
  EXPECT_EQ(result, &mark);
}

}  // namespace
}  // namespace sureshot::toolchain
