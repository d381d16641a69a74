#include "emulator/grid.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstring>
#include <future>
#include <numeric>
#include <random>

#include "emulator/races.h"

namespace sureshot::emulator {
namespace {

using boost::context::fiber;

constexpr unsigned kWarp = 32;

/// Runs blocks one after another, on one thread of the host.
class Multiprocessor final : public Block {
 public:
  Multiprocessor(const Grid& launch, const Memory& memory, const std::function<void(Block&)>& body,
                 unsigned seed)
      : memory_(memory),
        lines_(launch.shared_bytes / sizeof(Line) + 1),
        threads_(launch.threads),
        random_(seed) {
    size.x = launch.threads;
    grid.x = launch.blocks;
    shared = lines_.front().bytes.data();
    shared_bytes = launch.shared_bytes;
    warps_.resize((launch.threads + kWarp - 1) / kWarp);
    std::iota(warps_.begin(), warps_.end(), 0);

    constexpr size_t kStackBytes = 96UL * 1024;
    for (Thread& each : threads_) {
      each.context = fiber(std::allocator_arg, boost::context::fixedsize_stack(kStackBytes),
                           [this, &body](fiber&& caller) -> fiber {
                             scheduler_ = std::move(caller);
                             for (;;) {
                               try {
                                 body(*this);
                               } catch (const Fault&) {
                                 fault_ = std::current_exception();
                               }
                               wait(Place{});
                             }
                           });
    }
  }

  void run(unsigned number, bool traced) {
    index.x = number;
    is_traced = traced;
    races_ = Races(traced ? shared_bytes : 0);
    std::memset(shared, kPoison, shared_bytes);
    std::shuffle(warps_.begin(), warps_.end(), random_);
    do {
      // Each warp runs as far ahead of the others as it can.
      lane_order_ = random_() % kWarp;
      std::reverse(warps_.begin(), warps_.end());
      for (const unsigned warp : warps_) {
        while (run_warp(warp).kind == Place::Exchange) continue;
      }
      has_votes_ =
          std::any_of(threads_.begin(), threads_.end(), [](const Thread& each) { return each.offered != 0; });
      races_.pass_barrier();
    } while (common_place(0, size.x).kind == Place::Barrier);
  }

  bool barrier(int line, bool vote) override {
    threads_[thread.x].offered = vote ? 1 : 0;
    wait({Place::Barrier, line});
    return has_votes_;
  }

  unsigned long long exchange(int line, unsigned long long value, unsigned source) override {
    if (thread.x / kWarp * kWarp + kWarp > size.x) fail("divergent warp: it has fewer than 32 threads");
    threads_[thread.x].offered = value;
    wait({Place::Exchange, line});
    return exchanged_.at(source);
  }

  void touch(const void* address, unsigned bytes, bool writes) override {
    const size_t offset = static_cast<const unsigned char*>(address) - shared;
    if (const auto race = races_.touch(static_cast<int>(thread.x), offset, bytes, writes)) fail(*race);
  }

  long long room_at(const void* address) override {
    const auto [entry, is_new] = rooms_.try_emplace(address);
    if (const auto allocation = is_new ? memory_.find(address, 0) : std::nullopt)
      entry->second =
          static_cast<char*>(allocation->start) + allocation->bytes - static_cast<const char*>(address);
    return entry->second;
  }

  void fault(const char* format, long long a, long long b) override {
    std::array<char, 160> text{};
    std::snprintf(text.data(), text.size(), format, a, b);
    fail(text.data());
  }

 private:
  /// Where a thread waits.
  struct Place {
    enum Kind : uint8_t { End, Barrier, Exchange } kind = End;
    int line = 0;

    std::string text() const { return kind == End ? "has ended" : "waits at line " + std::to_string(line); }
  };

  struct Thread {
    fiber context;
    Place place;
    unsigned long long offered = 0;
  };

  struct alignas(128) Line {
    std::array<unsigned char, 128> bytes;
  };

  void wait(const Place& place) {
    threads_[thread.x].place = place;
    scheduler_ = std::move(scheduler_).resume();
  }

  Place run_warp(unsigned warp) {
    const unsigned end = std::min(size.x, (warp + 1) * kWarp);
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      thread.x = warp * kWarp + (lane ^ lane_order_);
      if (thread.x >= end) continue;
      fiber& context = threads_[thread.x].context;
      context = std::move(context).resume();
      if (fault_) std::rethrow_exception(fault_);
    }
    for (unsigned i = warp * kWarp; i < end; ++i) exchanged_[i % kWarp] = threads_[i].offered;
    return common_place(warp * kWarp, end);
  }

  Place common_place(unsigned begin, unsigned end) {
    const Place first = threads_[begin].place;
    for (thread.x = begin; thread.x < end; ++thread.x) {
      const Place& place = threads_[thread.x].place;
      if (place.kind != first.kind || place.line != first.line)
        fail("divergent barrier: it " + place.text() + ", and thread " + std::to_string(begin) + " " +
             first.text());
    }
    return first;
  }

  [[noreturn]] void fail(const std::string& what) const {
    throw Fault("block " + std::to_string(index.x) + ", thread " + std::to_string(thread.x) + ": " + what);
  }

  const Memory& memory_;
  std::map<const void*, long long> rooms_;
  std::vector<Line> lines_;
  fiber scheduler_;
  std::vector<Thread> threads_;
  std::vector<unsigned> warps_;
  std::minstd_rand random_;
  unsigned lane_order_ = 0;
  bool has_votes_ = false;
  std::array<unsigned long long, kWarp> exchanged_{};
  Races races_{0};
  std::exception_ptr fault_;
};

}  // namespace

void run_grid(const Grid& grid, const Memory& memory, const std::function<void(Block&)>& thread) {
  static std::atomic<unsigned> launches = 0;
  const unsigned seed = ++launches;
  std::vector<unsigned> order(grid.blocks);
  std::iota(order.begin(), order.end(), 0);
  if (seed % 2 == 0) std::reverse(order.begin(), order.end());

  // One traced block goes before all others, and checks the operands for them. The other goes after all.
  Multiprocessor own(grid, memory, thread, seed);
  own.run(order.front(), true);
  if (grid.blocks == 1) return;

  std::shuffle(order.begin() + 1, order.end() - 1, std::minstd_rand(seed));
  std::atomic<size_t> next = 1;
  const auto drain = [&](Multiprocessor& multiprocessor) {
    for (size_t i = next++; i + 1 < order.size(); i = next++) multiprocessor.run(order[i], false);
  };
  constexpr unsigned kMostCores = 16;
  std::vector<std::future<void>> others;
  for (unsigned core = 1; core < std::min({std::thread::hardware_concurrency(), kMostCores, grid.blocks / 4});
       ++core) {
    others.push_back(std::async(std::launch::async, [&, core] {
      Multiprocessor other(grid, memory, thread, seed + core);
      drain(other);
    }));
  }
  drain(own);
  for (std::future<void>& other : others) other.get();
  own.run(order.back(), true);
}

}  // namespace sureshot::emulator
