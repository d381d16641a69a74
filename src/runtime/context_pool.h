#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "runtime/engine.h"

namespace sureshot::runtime {

/// Lends each run a context. They are made as they are needed, and go when they have been idle for a while.
class ContextPool {
 public:
  using Lease = std::unique_ptr<Context, std::function<void(Context*)>>;

  /// Freeing an arena makes the next run pay for its pages again, which is worth it only from this size on.
  static constexpr int64_t kLargeArena = 32 << 20;

  /// It makes one at once. There are never more than `most`, and `kept` of them stay however idle they are,
  /// unless open sizes have made them large.
  ContextPool(const Engine& engine, int most, int kept);
  ContextPool(const ContextPool&) = delete;
  ContextPool& operator=(const ContextPool&) = delete;
  ~ContextPool();

  /// Those that have to wait are served in their order.
  Lease borrow();

 private:
  class Stock;

  Stock& stock();

  const Engine& engine_;
  int most_;
  int kept_;
  std::atomic<Stock*> stock_;
};

}  // namespace sureshot::runtime
