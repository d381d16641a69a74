#include "graph/constant.h"

#include <cstring>
#include <map>
#include <mutex>

#include "support/half.h"

namespace sureshot {
namespace {

Bytes joined_bytes(const Constant::Join& join, const Shape& shape) {
  const int64_t lines = element_count(std::span(shape).first(join.axis)).value();
  std::vector<std::byte> all(element_count(shape).value() * size_of(join.parts.front().type));
  size_t start = 0;
  for (const Value& part : join.parts) {
    const Bytes bytes = plain_bytes(part);
    const size_t length = bytes.size() / lines;
    for (int64_t line = 0; line < lines; ++line)
      std::memcpy(&all[line * (all.size() / lines) + start], bytes.data() + line * length, length);
    start += length;
  }
  return Bytes(std::move(all));
}

std::vector<float> as_floats(const Bytes& bytes, DType type) {
  const size_t size = size_of(type);
  std::vector<float> elements(bytes.size() / size);
  if (type == DType::F32) {
    std::ranges::copy(bytes.span(), std::as_writable_bytes(std::span(elements)).begin());
    return elements;
  }
  const std::span<const float> values = values_of_patterns(type);
  for (size_t i = 0; i < elements.size(); ++i) {
    uint16_t pattern = 0;
    std::memcpy(&pattern, bytes.data() + i * size, size);
    elements[i] = values[pattern];
  }
  return elements;
}

}  // namespace

Bytes plain_bytes(const Value& value) {
  const auto& [stored_bytes, scale, stored, join] = std::get<Constant>(value.definition);
  const Bytes bytes = join ? joined_bytes(*join, value.shape) : stored_bytes;
  if (!scale && !stored) return bytes;

  std::vector<float> elements = as_floats(bytes, stored.value_or(value.type));
  if (scale) {
    const size_t run = row_major_strides(value.shape)[scale->axis].value();
    for (size_t i = 0; i < elements.size(); ++i)
      elements[i] *= scale->factors[i / run % scale->factors.size()];
  }
  if (value.type == DType::F16) return Bytes(std::vector<Half>(elements.begin(), elements.end()));
  if (value.type == DType::BF16) return Bytes(std::vector<Bfloat>(elements.begin(), elements.end()));
  if (value.type == DType::I32) return Bytes(std::vector<int32_t>(elements.begin(), elements.end()));
  return Bytes(std::move(elements));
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

Value join_constants(std::vector<Value> parts, int axis) {
  Value whole{parts.front().type, parts.front().shape};
  for (const Value& part : std::span(parts).subspan(1))
    whole.shape[axis] = whole.shape[axis] + part.shape[axis];
  whole.definition =
      Constant{.join = std::make_shared<const Constant::Join>(Constant::Join{axis, std::move(parts)})};
  return whole;
}

}  // namespace sureshot
