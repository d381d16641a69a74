#include "graph/constant.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>

#include "support/error.h"
#include "support/half.h"

namespace sureshot {
namespace {

Bytes joined_bytes(const Constant::Join& join, const Shape& shape, Held held) {
  const int64_t lines = element_count(std::span(shape).first(join.axis)).value();
  return make_bytes(
      element_count(shape).value() * size_of(join.parts.front().type), held, [&](std::span<std::byte> all) {
        size_t start = 0;
        for (const Value& part : join.parts) {
          const Bytes bytes = plain_bytes(part);
          const size_t length = bytes.size() / lines;
          for (int64_t line = 0; line < lines; ++line)
            std::memcpy(&all[line * (all.size() / lines) + start], bytes.data() + line * length, length);
          start += length;
        }
      });
}

/// Copies a box out of a row-major tensor, a line at a time.
void gather(const std::byte* corner, const std::vector<int64_t>& strides, const std::vector<int64_t>& extents,
            int64_t size, std::span<std::byte> all) {
  const size_t line = extents.back() * size;
  for (size_t done = 0; done < all.size(); done += line) {
    int64_t offset = 0;
    for (int64_t axis = std::ssize(extents) - 2, rest = done / line; axis >= 0; rest /= extents[axis--])
      offset += rest % extents[axis] * strides[axis];
    std::memcpy(&all[done], corner + offset * size, line);
  }
}

/// Decodes, scales and rounds each element.
template <typename Element>
Bytes converted(const Value& value, const Bytes& bytes, Held held) {
  const std::optional<Constant::Scale>& scale = value.constant()->scale;
  const DType stored = value.constant()->stored.value_or(value.type);
  const size_t size = size_of(stored);
  const size_t count = bytes.size() / size;
  const size_t run = scale ? row_major_strides(value.shape)[scale->axis].value() : count;
  const std::span<const float> values =
      stored == DType::F32 ? std::span<const float>() : values_of_patterns(stored);
  return make_bytes(count * sizeof(Element), held, [&](std::span<std::byte> all) {
    for (size_t i = 0; i < count; ++i) {
      uint32_t pattern = 0;
      std::memcpy(&pattern, bytes.data() + i * size, size);
      float number = values.empty() ? std::bit_cast<float>(pattern) : values[pattern];
      if (scale) number *= scale->factors[i / run % scale->factors.size()];
      const auto element = static_cast<Element>(number);
      std::memcpy(&all[i * sizeof element], &element, sizeof element);
    }
  });
}

}  // namespace

Bytes plain_bytes(const Value& value, Held held) {
  const Constant& constant = *value.constant();
  const Bytes bytes =
      constant.is_dense() ? constant.bytes
      : constant.join
          ? joined_bytes(*constant.join, value.shape, held)
          : make_bytes(element_count(value.shape).value() * size_of(constant.stored.value_or(value.type)),
                       held, constant.recipe);
  if (!constant.scale && !constant.stored) return bytes;
  switch (value.type) {
    case DType::F16: return converted<Half>(value, bytes, held);
    case DType::BF16: return converted<Bfloat>(value, bytes, held);
    case DType::I32: return converted<int32_t>(value, bytes, held);
    default: return converted<float>(value, bytes, held);
  }
}

std::span<const float> values_of_patterns(DType type) {
  static std::mutex mutex;
  static std::map<DType, std::vector<float>> tables;
  const std::scoped_lock lock(mutex);
  std::vector<float>& table = tables[type];
  for (size_t pattern = table.size(); pattern < size_t{1} << 8 * size_of(type); ++pattern)
    table.push_back(
        te::Scalar::read(type, reinterpret_cast<const std::byte*>(&pattern)).cast(DType::F32).real);
  return table;
}

std::optional<DType> half_that_holds(const Value& value) {
  const Constant& constant = *value.constant();
  if (constant.scale) return std::nullopt;
  if (constant.join) {
    const std::vector<Value>& parts = constant.join->parts;
    const std::optional<DType> half = half_that_holds(parts.front());
    return std::ranges::count(parts, half, half_that_holds) == std::ssize(parts) ? half : std::nullopt;
  }
  const DType given = constant.stored.value_or(value.type);
  return is_half(given) ? std::optional(given) : std::nullopt;
}

Value with_float_type(Value value, DType type) {
  Constant& constant = std::get<Constant>(value.definition);
  if (constant.join) {
    Constant::Join join = *constant.join;
    for (Value& part : join.parts) part = with_float_type(std::move(part), type);
    constant.join = std::make_shared<const Constant::Join>(std::move(join));
  } else {
    const DType given = constant.stored.value_or(value.type);
    constant.stored = given == type && !constant.scale ? std::nullopt : std::optional(given);
  }
  value.type = type;
  return value;
}

Value join_constants(std::vector<Value> parts, int axis) {
  Value whole{parts.front().type, parts.front().shape};
  for (const Value& part : std::span(parts).subspan(1))
    whole.shape[axis] = whole.shape[axis] + part.shape[axis];
  const bool may_meet_bytes =
      std::ranges::all_of(parts, [](const Value& part) { return part.constant()->may_meet_bytes; });
  whole.definition =
      Constant{.join = std::make_shared<const Constant::Join>(Constant::Join{axis, std::move(parts)}),
               .may_meet_bytes = may_meet_bytes};
  return whole;
}

Value crop_constant(Value value, std::span<const Interval> region) {
  Constant& constant = std::get<Constant>(value.definition);
  CHECK(constant.is_dense());
  const std::vector<int64_t> strides = values_of(row_major_strides(value.shape));
  const int64_t size = size_of(constant.stored.value_or(value.type));
  int64_t offset = 0;
  for (size_t axis = 0; axis < region.size(); ++axis) {
    offset += region[axis].min * strides[axis] * size;
    value.shape[axis] = region[axis].max - region[axis].min + 1;
  }
  constant.recipe = [=, source = std::exchange(constant.bytes, {}),
                     extents = values_of(value.shape)](std::span<std::byte> all) {
    gather(source.data() + offset, strides, extents, size, all);
  };
  if (constant.scale) {
    std::vector<float>& factors = constant.scale->factors;
    const auto [first, last] = region[constant.scale->axis];
    factors = std::vector(factors.begin() + first, factors.begin() + last + 1);
  }
  return value;
}

}  // namespace sureshot
