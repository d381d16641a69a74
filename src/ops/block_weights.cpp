#include "ops/block_weights.h"

#include <climits>

#include "graph/constant.h"
#include "ops/gather.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// Each code, as an int32.
Builder::Element code_of(const Packed& codes) {
  require_type(codes.bytes, DType::U8);
  const int64_t per_byte = codes_per_byte(codes.bits);
  const Dim size = ceil_div(element_count(codes.shape), per_byte);
  codes.bytes.builder().require_equal(
      element_count(codes.bytes.shape()), size,
      fmt::format("{} integers of {} bits take {} bytes, but are given as {}", to_string(codes.shape),
                  codes.bits, to_string(size), to_string(codes.bytes.shape())));
  return [=, bytes = reshape(codes.bytes, {size})](const te::Indices& at) {
    const auto number = [](int64_t value) { return te::constant(DType::I32, static_cast<double>(value)); };
    const Expr position = te::flat_index(at, codes.shape);
    Expr code = te::cast(DType::I32, bytes({floor_div(position, per_byte)}));
    if (per_byte > 1) {
      const Expr shift = te::cast(DType::I32, mod(position, per_byte) * codes.bits);
      code = te::apply(te::Op::ShiftRight, {code, shift}) & number((1 << codes.bits) - 1);
    }
    const Expr sign = number(1 << (codes.bits - 1));
    return codes.is_signed ? (code ^ sign) - sign : code;
  };
}

void require_scales(const Tensor& scales, const Shape& shape, int axis, int64_t block) {
  if (block < 1) refuse("the size of a block must be positive, but is {}", block);
  require_float(scales);
  require_shape(scales, with_axis(shape, axis, ceil_div(shape[axis], block)));
}

Builder::Element weight_of(const BlockWeights& weights) {
  require_scales(weights.scales, weights.codes.shape, weights.axis, weights.block);
  require_number(weights.zeros);
  require_broadcasts_to(weights.zeros, weights.scales.shape());
  return [=, code = code_of(weights.codes)](const te::Indices& at) {
    const te::Indices block = with_axis(at, weights.axis, floor_div(at[weights.axis], weights.block));
    const DType type = weights.scales.type();
    return (te::cast(type, code(at)) - te::cast(type, broadcast_load(weights.zeros, block))) *
           weights.scales(block);
  };
}

}  // namespace

int64_t codes_per_byte(int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8) refuse("bits = {} is not supported; 2, 4 and 8 are", bits);
  return CHAR_BIT / bits;
}

Tensor unpack(const Packed& codes) {
  const Builder::Element code = code_of(codes);
  return codes.bytes.builder().compute(codes.shape, [&](const te::Indices& at) {
    return te::cast(codes.is_signed ? DType::I8 : DType::U8, code(at));
  });
}

Tensor unpack_now(const Packed& codes) {
  const Tensor later = unpack(codes);
  Builder& builder = later.builder();
  const Value& source = builder.graph()[codes.bytes.id()];
  if (source.constant() == nullptr) return later;

  const Bytes packed = plain_bytes(source);
  const int64_t per_byte = codes_per_byte(codes.bits);
  const int sign = codes.is_signed ? 1 << (codes.bits - 1) : 0;
  const auto fill = [&](std::span<std::byte> all) {
    for (int64_t i = 0; i < std::ssize(all); ++i) {
      const int code = std::to_integer<int>(packed.data()[i / per_byte]) >> i % per_byte * codes.bits &
                       ((1 << codes.bits) - 1);
      all[i] = static_cast<std::byte>((code ^ sign) - sign);
    }
  };
  return builder.constant(later.type(), codes.shape,
                          make_bytes(element_count(codes.shape).value(), Held::Long, fill));
}

Tensor unpack_rows(const Packed& codes) {
  const int64_t per_byte = codes_per_byte(codes.bits);
  const int last = resolve_axis(-1, static_cast<int>(codes.shape.size()));
  Packed padded = codes;
  padded.shape[last] = ceil_div(codes.shape[last], per_byte) * per_byte;
  return slice(unpack_now(padded), {{last, 0, codes.shape[last]}});
}

Tensor decode(const BlockWeights& weights) {
  return weights.scales.builder().compute(weights.codes.shape, weight_of(weights));
}

Tensor gather_decoded(const BlockWeights& weights, const Tensor& indices, int axis) {
  const Builder::Element weight = weight_of(weights);
  Shape shape = weights.codes.shape;
  require_indices(indices);
  const Dim extent = shape[axis];
  const Shape listed = indices.shape();
  indices.builder().require_at_most(
      lesser(element_count(listed), 1), extent,
      fmt::format("no index is in range for axis {} of {}", axis, to_string(shape)));
  shape.insert(shape.erase(shape.begin() + axis), listed.begin(), listed.end());
  return indices.builder().compute(shape, [&](te::Indices at) {
    const auto first = at.begin() + axis;
    const auto last = first + indices.rank();
    const Expr position = position_of(indices(te::Indices(first, last)), extent);
    at.insert(at.erase(first, last), position);
    return weight(at);
  });
}

Tensor decode_levels(const Tensor& bytes, const Dim& count, std::span<const float, 16> levels,
                     const Tensor& scales, int64_t block) {
  require_scales(scales, {count}, 0, block);
  Builder& builder = bytes.builder();
  const Builder::Element code = code_of({bytes, {ceil_div(count, 2), 2}});
  const Tensor table =
      builder.constant(DType::F32, {std::ssize(levels)}, Bytes(std::vector(levels.begin(), levels.end())));
  return builder.compute({count}, [&](const te::Indices& at) {
    const Expr level = te::cast(DType::I64, code({floor_div(at[0], 2), 1 - mod(at[0], 2)}));
    return te::cast(scales.type(), table({te::checked(level, table.dim(0))})) *
           scales({floor_div(at[0], block)});
  });
}

}  // namespace sureshot::ops
