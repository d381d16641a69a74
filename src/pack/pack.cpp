#include "pack/pack.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "graph/constant.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/half.h"

namespace sureshot {
namespace {

using Axis = te::Packing::Axis;

constexpr int64_t kSliceBytes = 1 << 20;
constexpr int64_t kTile = 8;  // lanes a multiple of 4 KiB apart share a cache set, which holds no more

/// Calls `visit` with the offset of each point of the axes, in row-major order.
template <typename Visit>
void each_offset(std::span<const Axis> axes, int64_t offset, const Visit& visit) {
  if (axes.empty()) return visit(offset);
  for (int64_t i = 0; i < axes.front().extent; ++i)
    each_offset(axes.subspan(1), offset + i * axes.front().stride, visit);
}

/// Looks up the factor of an element. Lanes stay with one factor for long runs, so each keeps its own cursor.
class ScaleCursor {
 public:
  float factor_at(int64_t offset, int64_t run, std::span<const float> factors) {
    if (offset < begin_ || offset >= end_) {
      begin_ = offset - offset % run;
      end_ = begin_ + run;
      factor_ = factors[offset / run % factors.size()];
    }
    return factor_;
  }

 private:
  int64_t begin_ = 0;
  int64_t end_ = 0;
  float factor_ = 1;
};

/// With a `Source` of 8 or 16 bits for another `Element`, `decode` gives the number that a pattern stands
/// for.
template <typename Element, typename Source = Element, typename Decode = std::identity>
void pack_as(const Value& value, const te::Packing& packing, const SliceSink& sink, Decode decode = {}) {
  const Constant& constant = *value.constant();
  const int64_t run = constant.scale ? row_major_strides(value.shape)[constant.scale->axis].value() : 0;
  std::vector<ScaleCursor> cursors(constant.scale ? packing.width : 0);
  const auto element_at = [&](int64_t first, int64_t lane) {
    const int64_t offset = first + lane * packing.columns.stride;
    Source stored;
    std::memcpy(&stored, constant.bytes.data() + offset * sizeof stored, sizeof stored);
    auto element = decode(stored);
    if constexpr (std::is_same_v<decltype(element), float>) {
      if (constant.scale) element *= cursors[lane].factor_at(offset, run, constant.scale->factors);
    }
    return static_cast<Element>(element);
  };

  const int64_t most_lines =
      packing.group *
      std::max<int64_t>(kSliceBytes / sizeof(Element) / std::max<int64_t>(packing.width * packing.group, 1),
                        1);
  std::vector<Element> slice(std::min(packing.elements(), most_lines * packing.width));
  // A line is one step of the depth, across a panel. The lines of a group are interleaved.
  std::vector<std::optional<int64_t>> firsts;  // of the slice's lines, in the constant; none for padding
  const auto flush = [&](int64_t lanes) {
    if (firsts.empty()) return;
    // A transpose goes tile by tile, so that both sides use whole cache lines.
    const int64_t lines = std::ssize(firsts);
    const int64_t tile_lanes = packing.columns.stride == 1 ? lanes : kTile;
    for (int64_t corner = 0; corner < lanes; corner += tile_lanes) {
      const int64_t end = std::min(corner + tile_lanes, lanes);
      for (int64_t line = 0; line < lines; ++line) {
        const int64_t group = packing.group;
        const std::optional<int64_t> first = firsts[line];
        Element* const to = &slice[line / group * group * packing.width + line % group];
        for (int64_t lane = corner; lane < end; ++lane)
          to[lane * group] = first ? element_at(*first, lane) : Element();
        for (int64_t lane = lanes; end == lanes && lane < packing.width; ++lane) to[lane * group] = Element();
      }
    }
    sink(std::as_bytes(std::span(slice).first(lines * packing.width)));
    firsts.clear();
  };

  int64_t lanes = 0;  // of the slice's lines
  std::vector<Axis> outer_depth = packing.depth;
  const Axis last = outer_depth.empty() ? Axis() : outer_depth.back();
  if (!outer_depth.empty()) outer_depth.pop_back();
  each_offset(packing.outer, packing.offset, [&](int64_t corner) {
    for (int64_t column = 0; column < packing.columns.extent; column += packing.width) {
      const int64_t wanted = std::min(packing.width, packing.columns.extent - column);
      each_offset(outer_depth, corner + column * packing.columns.stride, [&](int64_t first) {
        for (int64_t step = 0, steps = round_up(last.extent, packing.group); step < steps; ++step) {
          if (wanted != lanes || std::ssize(firsts) == most_lines) flush(std::exchange(lanes, wanted));
          firsts.push_back(step < last.extent ? std::optional(first + step * last.stride) : std::nullopt);
        }
      });
    }
  });
  flush(lanes);
}

template <typename Element>
void convert_to(const Value& value, const te::Packing& packing, const SliceSink& sink) {
  const DType stored = value.constant()->stored.value_or(value.type);
  if (stored == DType::F32) return pack_as<Element, float>(value, packing, sink);
  const auto decode = [values = values_of_patterns(stored)](size_t pattern) { return values[pattern]; };
  size_of(stored) == 1 ? pack_as<Element, uint8_t>(value, packing, sink, decode)
                       : pack_as<Element, uint16_t>(value, packing, sink, decode);
}

}  // namespace

int64_t packed_bytes(const Value& constant, const std::optional<te::Packing>& packing) {
  return (packing ? packing->elements() : element_count(constant.shape).value()) * size_of(constant.type);
}

void pack(const Value& constant, const std::optional<te::Packing>& packing, const SliceSink& sink) {
  const Constant& source = *constant.constant();
  if (!source.is_dense())
    return pack({constant.type, constant.shape, {}, Constant{plain_bytes(constant)}}, packing, sink);
  if (!packing && source.is_plain()) return sink(source.bytes.span());

  const te::Packing layout =
      packing.value_or(te::Packing{.columns = {element_count(constant.shape).value(), 1}});
  if (constant.type == DType::F32) return convert_to<float>(constant, layout, sink);
  if (source.stored) {
    switch (constant.type) {
      case DType::F16: return convert_to<Half>(constant, layout, sink);
      case DType::BF16: return convert_to<Bfloat>(constant, layout, sink);
      case DType::I32: return convert_to<int32_t>(constant, layout, sink);
      default: bug("a constant of {} is stored as {}", name_of(constant.type), name_of(*source.stored));
    }
  }
  switch (size_of(constant.type)) {
    case 1: return pack_as<uint8_t>(constant, layout, sink);
    case 2: return pack_as<uint16_t>(constant, layout, sink);
    case 4: return pack_as<uint32_t>(constant, layout, sink);
    default: return pack_as<uint64_t>(constant, layout, sink);
  }
}

}  // namespace sureshot
