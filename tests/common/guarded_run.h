#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <deque>

#include "codegen/llvm/codegen.h"
#include "loop/workspace.h"
#include "pack/pack.h"
#include "runtime/core/steps.h"
#include "runtime/pages.h"
#include "schedule/space.h"
#include "support/arithmetic.h"
#include "te/interpreter.h"
#include "tests/common/random.h"

namespace sureshot::test {

/// As a float, a NaN: whatever computes with memory that it should not have read shows it.
constexpr std::byte kPoison{0xff};

/// Memory between two pages that fault when touched, right against one of them.
class GuardedBuffer {
 public:
  GuardedBuffer(std::span<const std::byte> contents, bool against_end)
      : page_(sysconf(_SC_PAGESIZE)), usable_(round_up(contents.size(), page_)) {
    mapping_ = static_cast<std::byte*>(
        mmap(nullptr, usable_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + page_, usable_, PROT_READ | PROT_WRITE);
    std::fill_n(mapping_ + page_, usable_, kPoison);
    bytes_ = {mapping_ + page_ + (against_end ? usable_ - contents.size() : 0), contents.size()};
    std::ranges::copy(contents, bytes_.begin());
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(mapping_, usable_ + 2 * page_); }

  std::span<std::byte> bytes() const { return bytes_; }
  void make_read_only() const { mprotect(mapping_ + page_, usable_, PROT_READ); }

  /// Whether the bytes between the contents and the other faulting page are as they were.
  bool is_intact() const {
    const auto poisoned = [](std::byte byte) { return byte == kPoison; };
    return std::all_of(mapping_ + page_, bytes_.data(), poisoned) &&
           std::all_of(bytes_.data() + bytes_.size(), mapping_ + page_ + usable_, poisoned);
  }

 private:
  int64_t page_;
  int64_t usable_;
  std::byte* mapping_ = nullptr;
  std::span<std::byte> bytes_;
};

inline std::vector<std::byte> poisoned(const te::Operand& operand) {
  return std::vector(operand.span() * size_of(operand.type), kPoison);
}

/// The interpreter's result. The gaps between its strides hold poison.
inline std::vector<std::byte> interpreted(const te::Kernel& kernel, const std::vector<Bytes>& inputs) {
  std::vector<const std::byte*> addresses;
  for (const Bytes& input : inputs) addresses.push_back(input.data());
  std::vector<std::byte> result = poisoned(kernel.output);
  te::interpret(kernel, addresses, result.data());
  return result;
}

inline std::vector<std::byte> packed_input(const te::Kernel& kernel, const Lowered& lowered,
                                           const std::vector<Bytes>& inputs, int i) {
  const auto packing = lowered.packings.contains(i) ? std::optional(lowered.packings.at(i)) : std::nullopt;
  std::vector<std::byte> packed;
  pack({kernel.inputs[i].type, kernel.inputs[i].shape, {}, Constant{inputs[i]}}, packing,
       [&](std::span<const std::byte> slice) { packed.insert(packed.end(), slice.begin(), slice.end()); });
  return packed;
}

/// Whether generated code returns without touching a faulting page.
template <typename Call>
bool survives(const Call& call) {
  static sigjmp_buf escape;
  const auto previous = std::signal(SIGSEGV, [](int) { siglongjmp(escape, 1); });
  const bool faulted = sigsetjmp(escape, 1) != 0;
  if (!faulted) call();
  std::signal(SIGSEGV, previous);
  return !faulted;
}

struct Outcome {
  std::vector<std::byte> result;
  bool stayed_inside = false;
  int32_t status = 0;
};

/// Runs generated code on guarded buffers as threads might: in ranges of tasks, out of order, each with
/// scratch that holds nothing. If it has `symbols`, the kernel is fixed at those.
inline Outcome run_guarded(const te::Kernel& kernel, const Lowered& lowered, const Target& target,
                           const std::vector<Bytes>& inputs, Random& random,
                           std::span<const int64_t> symbols = {}) {
  std::deque<GuardedBuffer> buffers;
  for (int i = 0; i < inputs.size(); ++i) {
    buffers.emplace_back(packed_input(kernel, lowered, inputs, i), random.one_in(2)).make_read_only();
  }
  const GuardedBuffer& output = buffers.emplace_back(poisoned(kernel.output), random.one_in(2));
  const GuardedBuffer& workspace = buffers.emplace_back(
      std::vector(loop::workspace_bytes(lowered.function), kPoison), /*against_end=*/true);
  std::vector<void*> addresses;
  for (const GuardedBuffer& buffer : buffers) addresses.push_back(buffer.bytes().data());

  const runtime::Pages code =
      runtime::Pages::executable(codegen::compile(std::span(&lowered.function, 1), target).code);
  Outcome outcome{.stayed_inside = true};
  for (int64_t end = lowered.function.tasks.evaluate(symbols); end > 0;) {
    const int64_t begin = random.between(0, end - 1);
    const GuardedBuffer scratch(std::vector(lowered.function.scratch_bytes, kPoison), random.one_in(2));
    outcome.stayed_inside &= survives([&] {
      reinterpret_cast<sureshot_kernel*>(code.data())(addresses.data(), symbols.data(), begin, end,
                                                      scratch.bytes().data(), &outcome.status);
    });
    end = begin;
    outcome.stayed_inside &= scratch.is_intact();
  }
  outcome.stayed_inside &= output.is_intact() && workspace.is_intact();
  outcome.result.assign(output.bytes().begin(), output.bytes().end());
  return outcome;
}

}  // namespace sureshot::test
