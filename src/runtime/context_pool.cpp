#include "runtime/context_pool.h"

#include <deque>

#include "runtime/core/pool.h"
#include "runtime/sweeper.h"

namespace sureshot::runtime {

using Clock = Sweeper::Clock;

/// What one process has. A fork copies it with locks that are held by threads which are not there, so a child
/// leaves it alone and starts another.
class ContextPool::Stock {
 public:
  Stock(int most, int kept) : free_places_(most), kept_(kept) { idle_.reserve(most); }

  bool is_inherited() const { return process_ != sureshot_this_process(); }

  /// Waits for a place, and gives the context that ran last, which is the warmest; or null if none is idle.
  std::unique_ptr<Context> enter() {
    std::unique_lock lock(mutex_);
    if (free_places_ > 0) {
      --free_places_;
    } else {
      Waiter waiter;
      waiters_.push_back(&waiter);
      waiter.called.wait(lock, [&] { return waiter.has_place; });
    }
    if (idle_.empty()) return nullptr;
    std::unique_ptr<Context> context = std::move(idle_.back().context);
    idle_.pop_back();
    return context;
  }

  void leave(std::unique_ptr<Context> context) noexcept {
    const std::scoped_lock lock(mutex_);
    if (context) idle_.push_back({std::move(context), Clock::now()});
    if (waiters_.empty()) {
      ++free_places_;
    } else {
      waiters_.front()->has_place = true;
      waiters_.front()->called.notify_one();
      waiters_.pop_front();
    }
    if (has_surplus()) sweeper_.wake();
  }

  /// One that has never run holds no pages yet.
  void add_unused(std::unique_ptr<Context> context) { idle_.push_back({std::move(context), Clock::now()}); }

 private:
  struct Idle {
    std::unique_ptr<Context> context;
    Clock::time_point since;
  };
  struct Waiter {
    std::condition_variable called;
    bool has_place = false;
  };

  bool has_surplus() const {
    return std::ssize(idle_) > kept_ ||
           (!idle_.empty() && idle_.front().context->grown_bytes() >= kLargeArena);
  }

  bool sweep(Clock::time_point unused_since) {
    while (has_surplus() && idle_.front().since <= unused_since) idle_.erase(idle_.begin());
    return has_surplus();
  }

  const pid_t process_ = sureshot_this_process();
  std::mutex mutex_;
  int free_places_;
  int kept_;
  std::vector<Idle> idle_;  // the longest idle first
  std::deque<Waiter*> waiters_;
  Sweeper sweeper_{mutex_, [this](Clock::time_point unused_since) { return sweep(unused_since); }};
};

ContextPool::ContextPool(const Engine& engine, int most, int kept)
    : engine_(engine), most_(most), kept_(kept) {
  auto first = std::make_unique<Stock>(most, kept);
  first->add_unused(engine.make_context());
  stock_ = first.release();
}

ContextPool::~ContextPool() {
  if (!stock_.load()->is_inherited()) delete stock_.load();
}

ContextPool::Stock& ContextPool::stock() {
  Stock* present = stock_;
  if (!present->is_inherited()) return *present;
  auto own = std::make_unique<Stock>(most_, kept_);
  return stock_.compare_exchange_strong(present, own.get()) ? *own.release() : *present;
}

ContextPool::Lease ContextPool::borrow() {
  Stock& own = stock();
  std::unique_ptr<Context> context = own.enter();
  try {
    if (!context) context = engine_.make_context();
  } catch (...) {
    own.leave(nullptr);
    throw;
  }
  return {context.release(), [&own](Context* used) { own.leave(std::unique_ptr<Context>(used)); }};
}

}  // namespace sureshot::runtime
