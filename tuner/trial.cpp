#include "tuner/trial.h"

#include <sys/mman.h>

#include <cmath>
#include <cstring>
#include <random>

#include "pack/pack.h"
#include "runtime/core/steps.h"
#include "support/error.h"
#include "te/interpreter.h"

namespace sureshot::tuner {
namespace {

constexpr size_t kCacheLine = 64;
constexpr int kUnwritten = 0x7f;  // as a float, about 3e38

/// Floats are in [-1, 1). Integers are 0 or 1, since they may be indices.
void fill(std::byte* data, DType type, int64_t count, std::mt19937_64& random) {
  constexpr int64_t kDistinct = 65521;  // a prime, so that no stride sees the same values again and again
  const int64_t size = size_of(type);
  for (int64_t i = 0; i < std::min(count, kDistinct); ++i) {
    const double real = std::ldexp(static_cast<double>(random() >> 11), -52) - 1;
    te::Scalar::of_real(type, is_float(type) ? real : real > 0).write(data + i * size);
  }
  for (int64_t i = kDistinct; i < count; i += kDistinct)
    std::memcpy(data + i * size, data, std::min(kDistinct, count - i) * size);
}

#if defined(__x86_64__)
__attribute__((target("clflushopt"))) void evict(std::byte* data, size_t bytes) {
  const bool is_unordered = __builtin_cpu_supports("clflushopt");
  for (size_t i = 0; i < bytes; i += kCacheLine)
    is_unordered ? __builtin_ia32_clflushopt(data + i) : __builtin_ia32_clflush(data + i);
  __builtin_ia32_mfence();
}
#else
void evict(std::byte* data, size_t bytes) {
  for (size_t i = 0; i < bytes; i += kCacheLine)
    __asm__ volatile("dc civac, %0" : : "r"(data + i) : "memory");
  __asm__ volatile("dsb ish" : : : "memory");
}
#endif

int64_t byte_offset(const te::Operand& operand, std::span<const int64_t> point) {
  int64_t offset = 0;
  for (size_t i = 0; i < point.size(); ++i) offset += point[i] * operand.strides[i].value();
  return offset * size_of(operand.type);
}

}  // namespace

Trial::Trial(te::Kernel kernel) : kernel_(std::move(kernel)) {
  const auto allocate = [](const te::Operand& operand) {
    const size_t bytes = operand.span() * size_of(operand.type);
    return Memory{runtime::Pages(bytes), bytes};
  };
  std::mt19937_64 random(0);
  for (const te::Operand& input : kernel_.inputs)
    fill(inputs_.emplace_back(allocate(input)).pages.data(), input.type, input.span(), random);
  output_ = allocate(kernel_.output);
}

const Trial::Memory& Trial::operand(const Lowered& candidate, int input) {
  const auto packing = candidate.packings.find(input);
  if (packing == candidate.packings.end()) return inputs_[input];
  Memory& packed = packed_[*packing];
  if (packed.bytes > 0) return packed;

  const te::Operand& source = kernel_.inputs[input];
  const Value value{source.type,
                    {source.span()},
                    {},
                    Constant{Bytes(nullptr, {inputs_[input].pages.data(), inputs_[input].bytes})}};
  const size_t bytes = packed_bytes(value, packing->second);
  packed.pages = runtime::Pages(bytes);
  madvise(packed.pages.data(), bytes, MADV_NOHUGEPAGE);  // as in a mapped artifact
  pack(value, packing->second, [&](std::span<const std::byte> slice) {
    std::memcpy(packed.pages.data() + packed.bytes, slice.data(), slice.size());
    packed.bytes += slice.size();
  });
  return packed;
}

double Trial::run(const Lowered& candidate, const std::byte* code) {
  if (const size_t needed = candidate.function.scratch_bytes; needed > scratch_.bytes) {
    scratch_ = {runtime::Pages(needed), needed};
    std::memset(scratch_.pages.data(), 0, needed);
  }
  std::vector<void*> buffers;
  for (int i = 0; i < kernel_.inputs.size(); ++i) {
    const Memory& memory = operand(candidate, i);
    if (kernel_.inputs[i].constant) evict(memory.pages.data(), memory.bytes);
    buffers.push_back(memory.pages.data());
  }
  buffers.push_back(output_.pages.data());

  sureshot_launch launch{reinterpret_cast<sureshot_kernel*>(const_cast<std::byte*>(code)), buffers.data(),
                         candidate.function.tasks};
  const sureshot_program program{&launch, 1, nullptr, reinterpret_cast<char*>(scratch_.pages.data())};
  int64_t nanoseconds = 0;
  if (sureshot_run_steps(&program, nullptr, &nanoseconds) >= 0)
    refuse("the kernel does not accept indices of 0 and 1");
  return std::max<int64_t>(nanoseconds, 1) / 1000.0;
}

double Trial::run_and_check(const Lowered& candidate, const std::byte* code, const std::string& label) {
  std::memset(output_.pages.data(), kUnwritten, output_.bytes);
  const double microseconds = run(candidate, code);
  if (!first_result_.empty()) {
    check_against_first(label);
    return microseconds;
  }

  first_result_.assign(output_.pages.data(), output_.pages.data() + output_.bytes);
  const te::Operand& output = kernel_.output;
  const std::vector<int64_t> shape = values_of(output.shape);
  std::vector<int64_t> point(shape.size());
  do {
    const double size =
        std::abs(te::Scalar::read(output.type, &first_result_[byte_offset(output, point)]).real);
    if (size < 1e30) typical_size_ += size;
  } while (te::next_point(point, shape));
  typical_size_ /= element_count(output.shape).value();
  check_against_interpreter(label);
  return microseconds;
}

void Trial::check_against_interpreter(const std::string& label) const {
  constexpr int kElements = 200;
  std::vector<const std::byte*> inputs;
  for (const Memory& input : inputs_) inputs.push_back(input.pages.data());
  te::Interpreter interpreter(kernel_, inputs);

  std::mt19937_64 random(0);
  for (int i = 0; i < kElements; ++i) {
    // The first few are corners, and the others lie on an edge half of the time.
    std::vector<int64_t> point;
    for (const int64_t extent : values_of(kernel_.output.shape)) {
      const uint64_t choice = i < 16 ? (i >> point.size()) & 1 : random() % 4;
      point.push_back(choice == 0 ? 0 : choice == 1 ? extent - 1 : static_cast<int64_t>(random() % extent));
    }
    compare(te::Scalar::read(kernel_.output.type, &first_result_[byte_offset(kernel_.output, point)]),
            interpreter.element(point), label);
  }
}

void Trial::check_against_first(const std::string& label) const {
  const DType type = kernel_.output.type;
  const size_t size = size_of(type);
  for (size_t line = 0; line < output_.bytes; line += kCacheLine) {
    const size_t end = std::min(line + kCacheLine, output_.bytes);
    if (std::memcmp(output_.pages.data() + line, &first_result_[line], end - line) == 0) continue;
    for (size_t i = line; i < end; i += size)
      compare(te::Scalar::read(type, output_.pages.data() + i), te::Scalar::read(type, &first_result_[i]),
              label);
  }
}

void Trial::compare(const te::Scalar& got, const te::Scalar& expected, const std::string& label) const {
  // Sums in another order differ by a part of their terms' size, however small they come out.
  constexpr double kTolerance = 1e-3;
  const bool is_close =
      got.real == expected.real || (std::isnan(got.real) && std::isnan(expected.real)) ||
      std::abs(got.real - expected.real) <= kTolerance * std::max(std::abs(expected.real), typical_size_);
  if (!is_close || got.integer != expected.integer)
    bug("{} gives {} in place of {} for\n{}", label, to_string(got), to_string(expected), to_string(kernel_));
}

}  // namespace sureshot::tuner
