#include "te/scalar.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/half.h"

namespace sureshot::te {
namespace {

static_assert(std::endian::native == std::endian::little, "integers are copied by their low bytes");

constexpr double kInfinity = std::numeric_limits<double>::infinity();

int64_t wrap(DType type, int64_t value) {
  if (type == DType::Bool) return value != 0 ? 1 : 0;
  const int64_t unused_bits = 64 - 8 * size_of(type);
  const uint64_t shifted = static_cast<uint64_t>(value) << unused_bits;
  return is_signed(type) ? static_cast<int64_t>(shifted) >> unused_bits
                         : static_cast<int64_t>(shifted >> unused_bits);
}

/// Converts in one step, since going through double would round twice.
template <typename Float>
Float integer_as(const Scalar& scalar) {
  return scalar.type == DType::U64 ? static_cast<Float>(static_cast<uint64_t>(scalar.integer))
                                   : static_cast<Float>(scalar.integer);
}

template <typename T>
T read_as(const std::byte* address, size_t size = sizeof(T)) {
  T value{};
  std::memcpy(&value, address, size);
  return value;
}

}  // namespace

Scalar Scalar::of_integer(DType type, int64_t value) {
  return is_float(type) ? Scalar{DType::I64, value}.cast(type) : Scalar{type, wrap(type, value)};
}

Scalar Scalar::of_real(DType type, double value) {
  if (type == DType::F16) return {type, 0, static_cast<Half>(value)};
  if (type == DType::BF16) return {type, 0, Bfloat(static_cast<float>(value))};
  if (is_float(type)) return {type, 0, type == DType::F32 ? static_cast<float>(value) : value};
  if (type == DType::Bool) return {type, value != 0 ? 1 : 0};
  if (std::isnan(value)) return {type};
  if (value <= integer_as<double>(lowest(type))) return lowest(type);
  if (value >= integer_as<double>(highest(type))) return highest(type);
  return {type, value < 0 ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<uint64_t>(value))};
}

Scalar Scalar::lowest(DType type) {
  if (is_float(type)) return {type, 0, -kInfinity};
  return {type, is_signed(type) ? ~highest(type).integer : 0};
}

Scalar Scalar::highest(DType type) {
  if (is_float(type)) return {type, 0, kInfinity};
  return of_integer(type, is_signed(type) ? INT64_MAX >> (64 - 8 * size_of(type)) : -1);
}

Scalar Scalar::read(DType type, const std::byte* address) {
  if (type == DType::F16) return {type, 0, read_as<Half>(address)};
  if (type == DType::BF16) return {type, 0, read_as<Bfloat>(address)};
  if (type == DType::F32) return {type, 0, read_as<float>(address)};
  if (type == DType::F64) return {type, 0, read_as<double>(address)};
  return of_integer(type, read_as<int64_t>(address, size_of(type)));
}

void Scalar::write(std::byte* address) const {
  const auto put = [&](auto value) { std::memcpy(address, &value, size_of(type)); };
  switch (type) {
    case DType::F16: return put(static_cast<Half>(real));
    case DType::BF16: return put(Bfloat(static_cast<float>(real)));
    case DType::F32: return put(static_cast<float>(real));
    case DType::F64: return put(real);
    default: return put(integer);
  }
}

Scalar Scalar::cast(DType to) const {
  if (is_float(type)) return of_real(to, real);
  if (to == DType::F32) return {to, 0, integer_as<float>(*this)};
  if (is_float(to)) return of_real(to, integer_as<double>(*this));
  return of_integer(to, integer);
}

Scalar Scalar::reinterpret(DType to) const {
  std::array<std::byte, sizeof(int64_t)> bytes{};
  write(bytes.data());
  return read(to, bytes.data());
}

std::string to_string(const Scalar& scalar) {
  switch (scalar.type) {
    case DType::Bool: return scalar.integer != 0 ? "true" : "false";
    case DType::BF16:
    case DType::F16: return fmt::format("{}h", static_cast<float>(scalar.real));
    case DType::F32: return fmt::format("{}f", static_cast<float>(scalar.real));
    case DType::F64: return fmt::format("{}d", scalar.real);
    case DType::U64: return std::to_string(static_cast<uint64_t>(scalar.integer));
    default: return std::to_string(scalar.integer);
  }
}

}  // namespace sureshot::te
