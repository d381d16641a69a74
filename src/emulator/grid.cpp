#include "emulator/grid.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstring>
#include <deque>
#include <future>
#include <numeric>
#include <random>

#include "emulator/banks.h"
#include "emulator/races.h"

namespace sureshot::emulator {
namespace {

using boost::context::fiber;

constexpr unsigned kWarp = 32;
constexpr unsigned kCopyBytes = 16;

/// Runs blocks one after another, on one thread of the host.
class Multiprocessor final : public Block {
 public:
  Multiprocessor(const Grid& launch, const Memory& memory, const std::function<void(Block&)>& body,
                 unsigned seed)
      : memory_(memory),
        overlapped_(launch.overlapped),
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
    for (Thread& each : threads_) {
      each.copies.clear();
      each.is_early = traced && overlapped_;
    }
    std::memset(shared, kPoison, shared_bytes);
    std::shuffle(warps_.begin(), warps_.end(), random_);
    do {
      // Each warp runs as far ahead of the others as it can.
      lane_order_ = random_() % kWarp;
      std::reverse(warps_.begin(), warps_.end());
      for (const unsigned warp : warps_) {
        while (run_warp(warp).is_for_warp()) continue;
        bank_conflicts += banks_.count_and_clear();
      }
      has_votes_ =
          std::any_of(threads_.begin(), threads_.end(), [](const Thread& each) { return each.offered != 0; });
      races_.pass_barrier();
    } while (common_place(0, size.x).kind == Place::Barrier);
    // The launch after this one would not come after the one before.
    if (std::all_of(threads_.begin(), threads_.end(), [](const Thread& each) { return each.is_early; }))
      fail("missing wait: the block ends, and has not waited for " + overlapped_.value().name);
  }

  bool barrier(int line, bool vote) override {
    threads_[thread.x].offered = vote ? 1 : 0;
    wait({Place::Barrier, line});
    return has_votes_;
  }

  unsigned long long exchange(int line, unsigned long long value, unsigned source) override {
    require_whole_warp();
    threads_[thread.x].offered = value;
    wait({Place::Exchange, line});
    return exchanged_.at(source);
  }

  void together(int line, void* own, void (*act)(void* const* lanes)) override {
    require_whole_warp();
    brought_[thread.x % kWarp] = own;
    act_ = act;
    wait({Place::Together, line});
  }

  void start_copy(int line, void* to, const void* from) override {
    Thread& own = threads_[thread.x];
    own.copies.push_back({to, from, own.groups});
    std::memset(to, kPoison, kCopyBytes);
    if (!is_traced) return;
    touch(line, to, kCopyBytes, /*writes=*/true);
    races_.set_awaited(offset_of(to), kCopyBytes, true);
  }

  void end_group() override { ++threads_[thread.x].groups; }

  void await_groups(unsigned pending) override {
    Thread& own = threads_[thread.x];
    for (; !own.copies.empty() && own.copies.front().group + pending < own.groups; own.copies.pop_front()) {
      const Copy& copy = own.copies.front();
      copy.from != nullptr ? std::memcpy(copy.to, copy.from, kCopyBytes)
                           : std::memset(copy.to, 0, kCopyBytes);
      if (!is_traced) continue;
      races_.set_awaited(offset_of(copy.to), kCopyBytes, false);
      touch(0, copy.to, kCopyBytes, /*writes=*/true);
    }
  }

  void touch(int line, const void* address, unsigned bytes, bool writes) override {
    if (const auto race = races_.touch(static_cast<int>(thread.x), offset_of(address), bytes, writes))
      fail(*race);
    if (line != 0) banks_.note(thread.x % kWarp, line, offset_of(address), bytes);
  }

  void await_previous() override { threads_[thread.x].is_early = is_early = false; }

  void release_next() override {
    if (is_early)
      fail("missing wait: it lets the next launch start, and has not waited for " + overlapped_.value().name);
  }

  void touch_early(const void* address, unsigned bytes, bool writes) override {
    const Operation& previous = overlapped_.value();
    for (Access other : previous.accesses) {
      // An operand of an open size is declared as vast, but ends with its allocation at the latest.
      other.bytes = std::min(other.bytes, static_cast<size_t>(room_at(other.address)));
      if ((writes || other.writes) && first_shared(other, {address, bytes}) != nullptr)
        fail("missing wait: it touches an operand of " + previous.name + ", which may still be running");
    }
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

  int64_t bank_conflicts = 0;  ///< in the blocks that it has traced

 private:
  /// Where a thread waits.
  struct Place {
    enum Kind : uint8_t { End, Barrier, Exchange, Together } kind = End;
    int line = 0;

    bool is_for_warp() const { return kind == Exchange || kind == Together; }
    std::string text() const { return kind == End ? "has ended" : "waits at line " + std::to_string(line); }
  };

  struct Copy {
    void* to;
    const void* from;
    uint64_t group;
  };

  struct Thread {
    fiber context;
    Place place;
    unsigned long long offered = 0;
    std::deque<Copy> copies;  ///< that are under way, the oldest first
    uint64_t groups = 0;      ///< that it has ended
    bool is_early = false;
  };

  struct alignas(128) Line {
    std::array<unsigned char, 128> bytes;
  };

  size_t offset_of(const void* address) const { return static_cast<const unsigned char*>(address) - shared; }

  void require_whole_warp() const {
    if (thread.x / kWarp * kWarp + kWarp > size.x) fail("divergent warp: it has fewer than 32 threads");
  }

  void wait(const Place& place) {
    threads_[thread.x].place = place;
    scheduler_ = std::move(scheduler_).resume();
  }

  Place run_warp(unsigned warp) {
    const unsigned end = std::min(size.x, (warp + 1) * kWarp);
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      thread.x = warp * kWarp + (lane ^ lane_order_);
      if (thread.x >= end) continue;
      is_early = threads_[thread.x].is_early;
      fiber& context = threads_[thread.x].context;
      context = std::move(context).resume();
      if (fault_) std::rethrow_exception(fault_);
    }
    const Place place = common_place(warp * kWarp, end);
    if (place.kind == Place::Together) act_(brought_.data());
    for (unsigned i = warp * kWarp; i < end && place.kind == Place::Exchange; ++i)
      exchanged_[i % kWarp] = threads_[i].offered;
    return place;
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
  const std::optional<Operation>& overlapped_;
  std::map<const void*, long long> rooms_;
  std::vector<Line> lines_;
  fiber scheduler_;
  std::vector<Thread> threads_;
  std::vector<unsigned> warps_;
  std::minstd_rand random_;
  unsigned lane_order_ = 0;
  bool has_votes_ = false;
  std::array<unsigned long long, kWarp> exchanged_{};
  std::array<void*, kWarp> brought_{};
  void (*act_)(void* const* lanes) = nullptr;
  Races races_{0};
  Banks banks_;
  std::exception_ptr fault_;
};

}  // namespace

int64_t run_grid(const Grid& grid, const Memory& memory, const std::function<void(Block&)>& thread) {
  static std::atomic<unsigned> launches = 0;
  const unsigned seed = ++launches;
  std::vector<unsigned> order(grid.blocks);
  std::iota(order.begin(), order.end(), 0);
  if (seed % 2 == 0) std::reverse(order.begin(), order.end());

  // One traced block goes before all others, and checks the operands for them. The other goes after all.
  Multiprocessor own(grid, memory, thread, seed);
  own.run(order.front(), true);
  if (grid.blocks == 1) return own.bank_conflicts;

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
  return own.bank_conflicts;
}

}  // namespace sureshot::emulator
