#include "tuner/trial.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "pack/pack.h"
#include "support/cache_line.h"
#include "support/error.h"
#include "te/forms.h"
#include "te/interpreter.h"
#include "te/visit.h"

namespace sureshot::tuner {
namespace {

constexpr int kUnwritten = 0x7f;  // as a float, about 3e38; as a half, a NaN

/// A number that tensor cores take as it is. So a factor that is only loaded is the same to a sketch that
/// rounds, to one that does not, and to the interpreter.
double exact_in(te::Precision precision, double real) {
  if (precision == te::Precision::Fp32) return real;
  return te::Scalar::of_real(precision == te::Precision::Bf16 ? DType::BF16 : DType::F16, real).real;
}

/// Whether numbers that the kernel has computed are rounded to bfloat16: a factor with a prologue, or
/// attention's weights.
bool rounds_coarsely(const te::Kernel& kernel) {
  if (kernel.precision != te::Precision::Bf16) return false;
  const auto is_loaded = [](const te::Expr& x) { return te::without_cast(x).op() == te::Op::Load; };
  const std::optional<te::Contraction> form = te::match_contraction(kernel);
  return !form || !is_loaded(form->left) || !is_loaded(form->right);
}

/// Floats are in [-1, 1]. Integers are 0 or 1, since they may be indices.
void fill(std::byte* data, DType type, int64_t count, te::Precision precision, std::mt19937_64& random) {
  constexpr int64_t kDistinct = 65521;  // a prime, so that no stride sees the same values again and again
  const int64_t size = size_of(type);
  for (int64_t i = 0; i < std::min(count, kDistinct); ++i) {
    const double real = std::ldexp(static_cast<double>(random() >> 11), -52) - 1;
    te::Scalar::of_real(type, is_float(type) ? exact_in(precision, real) : real > 0).write(data + i * size);
  }
  for (int64_t i = kDistinct; i < count; i += kDistinct)
    std::memcpy(data + i * size, data, std::min(kDistinct, count - i) * size);
}

int64_t byte_offset(const te::Operand& operand, std::span<const int64_t> point) {
  int64_t offset = 0;
  for (size_t i = 0; i < point.size(); ++i) offset += point[i] * operand.strides[i].value();
  return offset * size_of(operand.type);
}

}  // namespace

Trial::Trial(te::Kernel kernel) : kernel_(std::move(kernel)), is_coarse_(rounds_coarsely(kernel_)) {
  const auto allocate = [](const te::Operand& operand) {
    const size_t bytes = operand.span() * size_of(operand.type);
    return Memory{runtime::Pages(bytes), bytes};
  };
  std::mt19937_64 random(0);
  for (const te::Operand& input : kernel_.inputs)
    fill(inputs_.emplace_back(allocate(input)).pages.data(), input.type, input.span(), kernel_.precision,
         random);
  output_ = allocate(kernel_.output);
}

std::span<std::byte> Trial::operand(const Lowered& candidate, int input) {
  const auto packing = candidate.packings.find(input);
  if (packing == candidate.packings.end()) return inputs_[input].span();
  Memory& packed = packed_[*packing];
  if (packed.bytes > 0) return packed.span();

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
  return packed.span();
}

void Trial::clear_output() { std::memset(output_.pages.data(), kUnwritten, output_.bytes); }

void Trial::check(const std::string& label) {
  if (!first_result_.empty()) return check_against_first(label);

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
}

void Trial::check_against_interpreter(const std::string& label) const {
  constexpr int kElements = 200;
  std::vector<const std::byte*> inputs;
  for (const Memory& input : inputs_) inputs.push_back(input.pages.data());
  te::Interpreter interpreter(kernel_, inputs);

  std::mt19937_64 random(0);
  int64_t spare = exceptions_among(kElements);
  for (int i = 0; i < kElements; ++i) {
    // The first few are corners, and the others lie on an edge half of the time.
    std::vector<int64_t> point;
    for (const int64_t extent : values_of(kernel_.output.shape)) {
      const uint64_t choice = i < 16 ? (i >> point.size()) & 1 : random() % 4;
      point.push_back(choice == 0 ? 0 : choice == 1 ? extent - 1 : static_cast<int64_t>(random() % extent));
    }
    if (!interpreter.defines(point)) continue;
    compare(te::Scalar::read(kernel_.output.type, &first_result_[byte_offset(kernel_.output, point)]),
            interpreter.element(point), label, spare);
  }
}

void Trial::check_against_first(const std::string& label) const {
  const DType type = kernel_.output.type;
  const size_t size = size_of(type);
  int64_t spare = exceptions_among(element_count(kernel_.output.shape).value());
  for (size_t line = 0; line < output_.bytes; line += kCacheLine) {
    const size_t end = std::min(line + kCacheLine, output_.bytes);
    if (std::memcmp(output_.pages.data() + line, &first_result_[line], end - line) == 0) continue;
    for (size_t i = line; i < end; i += size)
      compare(te::Scalar::read(type, output_.pages.data() + i), te::Scalar::read(type, &first_result_[i]),
              label, spare);
  }
}

/// A sum in another order may fall on the other side of a half, and is then quantised to another step.
int64_t Trial::exceptions_among(int64_t elements) const {
  constexpr int64_t kOneIn = 50;
  const auto rounds = [](const te::Stage& stage) { return !te::find_all(stage.body, te::Op::Round).empty(); };
  return std::ranges::any_of(kernel_.program.stages, rounds) ? elements / kOneIn : 0;
}

void Trial::compare(const te::Scalar& got, const te::Scalar& expected, const std::string& label,
                    int64_t& exceptions) const {
  // Sums in another order differ by a part of their terms' size, however small they come out.
  const bool rounds = kernel_.precision != te::Precision::Fp32 || got.type == DType::F16;
  // bfloat16 has three bits fewer than half and tf32, so many a quantised result lands on the next step.
  const double tolerance = is_coarse_ ? 8e-2 : rounds ? 1e-2 : 1e-3;
  const bool is_next_step = is_coarse_ && size_of(got.type) == 1 && got.type != DType::Bool &&
                            std::abs(got.integer - expected.integer) == 1;
  const bool is_close =
      got.real == expected.real || (std::isnan(got.real) && std::isnan(expected.real)) ||
      std::abs(got.real - expected.real) <= tolerance * std::max(std::abs(expected.real), typical_size_);
  if ((!is_close || got.integer != expected.integer) && !is_next_step && exceptions-- == 0)
    bug("{} gives {} in place of {} for\n{}", label, to_string(got), to_string(expected), to_string(kernel_));
}

}  // namespace sureshot::tuner
