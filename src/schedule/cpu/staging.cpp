#include "schedule/cpu/staging.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "support/arithmetic.h"
#include "support/cache_line.h"
#include "te/linear.h"
#include "te/simplify.h"

namespace sureshot::cpu {

using te::Expr;

te::Substitution counted_from(const Taps& taps, te::Substitution at) {
  for (const auto& [axis, range] : taps) {
    if (range.begin != 0) at[axis] = at.at(axis) - range.begin;
  }
  return at;
}

Staging::Staging(const te::Program& program, const te::Contraction& form, const Factors& factors,
                 bool may_overrun, const Target& target)
    : extents_(program.extents),
      rows_(form.rows),
      innermost_(form.reduced.back()),
      group_(factors.dot.depth),
      overrun_(extents_[innermost_].is_constant() ? floor_mod(-extents_[innermost_].value(), group_)
                                                  : group_ - 1),
      may_overrun_(may_overrun),
      lanes_(target.vector_bytes / size_of(factors.left.type())),
      inside_(form.inside),
      value_(factors.left),
      padding_(te::constant(value_.type(), 0)) {
  // Bytes are padded with their zero point.
  if (inside_ == te::boolean(true) && value_.op() == te::Op::Guard && !is_float(value_.type())) {
    inside_ = factors.left.arg(0);
    value_ = factors.left.arg(1);
    padding_ = factors.left.arg(2);
  }
  const Expr padded = guard(inside_, value_, padding_);
  for (int row = 0; row < form.rows.size(); ++row)
    singles_.push_back({.row = row, .source_stride = source_stride(form.rows[row])});
  for (const int tap : form.reduced) {
    if (!te::depends_on(padded, tap) && !is_grouped({.tap = tap})) continue;
    singles_.push_back({.tap = tap, .source_stride = source_stride(tap)});
    for (int row = 0; row < form.rows.size(); ++row) {
      const bool taken =
          std::ranges::any_of(windows_, [&](const Dimension& d) { return d.row == row || d.tap == tap; });
      if (const auto shared = taken ? std::nullopt : window(row, tap)) windows_.push_back(*shared);
    }
  }
}

int Staging::likely_axis() const {
  if (group_ > 1 || singles_.empty()) return innermost_;
  const Dimension& inner = *std::ranges::min_element(singles_, {}, &Dimension::source_stride);
  return inner.tap ? *inner.tap : rows_[inner.row.value()];
}

/// The stride in the first load that moves along the axis; a large one if that is not known.
int64_t Staging::source_stride(int axis) const {
  for (const Expr& load : te::find_all(value_, te::Op::Load)) {
    if (const int64_t stride = te::formula_stride_along(load.arg(0), axis).value_or(0).typical(); stride != 0)
      return std::abs(stride);
  }
  return INT32_MAX;
}

std::optional<Staging::Dimension> Staging::window(int row, int tap) const {
  if (!extents_[tap].is_constant()) return std::nullopt;
  const int axis = rows_[row];
  const int64_t unit = std::gcd(source_stride(axis), source_stride(tap));
  const Dimension shared{row, tap, source_stride(axis) / unit, source_stride(tap) / unit, unit};
  const bool overlaps = shared.row_step < extents_[tap].most() && shared.tap_step < extents_[axis].most();
  if (!overlaps || std::min(shared.row_step, shared.tap_step) != 1) return std::nullopt;
  if (is_grouped(shared) && (shared.tap_step != 1 || (overrun_ > 0 && !may_overrun_))) return std::nullopt;

  // `fill` moves one of the two axes and leaves the other at zero; that must give the same values.
  const Expr position = te::var(axis) * shared.row_step + te::var(tap) * shared.tap_step;
  const te::Substitution moved = shared.tap_step == 1 ? te::Substitution{{axis, 0}, {tap, position}}
                                                      : te::Substitution{{axis, position}, {tap, 0}};
  const auto is_same = [&](const Expr& expr) {
    return te::simplify(te::substitute(expr, moved), te::ranges_of(extents_)) == expr;
  };
  return is_same(value_) && is_same(inside_) && is_same(padding_) ? std::optional(shared) : std::nullopt;
}

Staging::Layout Staging::layout_for(const std::vector<int64_t>& box,
                                    const std::map<int, int64_t>& taps) const {
  const auto sized = [&](Dimension dimension) {
    const int64_t rows = dimension.row ? box[*dimension.row] : 1;
    const int64_t steps = dimension.tap ? taps.at(*dimension.tap) : 1;
    dimension.extent = (rows - 1) * dimension.row_step + (steps - 1) * dimension.tap_step + 1;
    return dimension;
  };
  Layout layout;
  for (const Dimension& shared : windows_) {
    if (sized(shared).extent < box[*shared.row] * taps.at(*shared.tap)) layout.push_back(sized(shared));
  }
  for (const Dimension& single : singles_) {
    const auto covers = [&](const Dimension& d) {
      return single.row ? d.row == single.row : d.tap == single.tap;
    };
    if (std::ranges::none_of(layout, covers)) layout.push_back(sized(single));
  }
  std::ranges::stable_sort(layout, std::greater(), [&](const Dimension& d) {
    return is_grouped(d) ? -1 : d.extent == 1 ? INT64_MAX : d.source_stride;
  });
  if (group_ > 1) layout.back().extent += overrun_;

  // Rows a multiple of 2 KiB apart would share a few cache sets.
  constexpr int64_t kAliasingBytes = 2048;
  const int64_t size = size_of(value_.type());
  int64_t stride = 1;
  for (Dimension& dimension : std::views::reverse(layout)) {
    dimension.stride = stride * size % kAliasingBytes == 0 ? stride + kCacheLine / size : stride;
    stride = dimension.stride * dimension.extent;
  }
  return layout;
}

void Staging::fill(loop::Writer& writer, const Layout& layout, const loop::Array& copy,
                   const std::vector<loop::Range>& box, const Taps& taps,
                   const te::Substitution& batch) const {
  std::vector<loop::Range> ranges;
  for (const Dimension& d : layout) {
    const Expr rows = d.row ? box[*d.row].end - box[*d.row].begin : 1;
    const Expr steps = d.tap ? taps.at(*d.tap).end - taps.at(*d.tap).begin : 1;
    ranges.push_back({0, (rows - 1) * d.row_step + (steps - 1) * d.tap_step + 1});
  }
  if (layout.empty()) return writer.store(copy, 0, te::substitute(guard(inside_, value_, padding_), batch));

  const auto move = [&](te::Substitution& at, const Dimension& d, const Expr& position) {
    const bool by_tap = d.tap && d.tap_step == 1;
    if (d.row) at[rows_[*d.row]] = box[*d.row].begin + (by_tap ? 0 : position);
    if (d.tap) at[*d.tap] = taps.at(*d.tap).begin + (by_tap ? position : 0);
  };
  loop::nest(writer, std::span(ranges).first(ranges.size() - 1), [&](const te::Indices& outer) {
    te::Substitution at = batch;
    Expr line = 0;
    for (size_t i = 0; i < outer.size(); ++i) {
      move(at, layout[i], outer[i]);
      line = line + outer[i] * layout[i].stride;
    }
    const auto write_line = [&](const Expr& value) {
      const auto write = [&](const Expr& position) {
        move(at, layout.back(), position);
        writer.store(copy, line + position, te::substitute(value, at));
      };
      if (is_fixed(extents_)) return loop::vector_loop(writer, ranges.back().end, lanes_, write);
      // Masked stores are slow. So a last vector is whole, and what it spoils is the next line, still to
      // come.
      loop::split(
          writer, max(ranges.back().end, 0), lanes_, loop::Rest::Masked, [&](const loop::Piece& piece) {
            writer.vector(piece.size, [&](const Expr& lane) {
              move(at, layout.back(), piece.start + lane);
              writer.store(copy, line + piece.start + lane,
                           guard(lane < piece.count, te::substitute(value, at), te::constant(copy.type, 0)));
            });
          });
    };

    // Padding that holds for a whole line is tested once for it.
    std::vector<Expr> conditions = te::conjuncts(inside_);
    const auto within = std::ranges::stable_partition(conditions, [&](const Expr& condition) {
      return std::ranges::all_of(te::variables_in(condition), [&](int axis) { return at.contains(axis); });
    });
    writer.when(
        te::substitute(te::conjunction({conditions.begin(), within.begin()}), at),
        [&] { write_line(guard(te::conjunction({within.begin(), within.end()}), value_, padding_)); },
        [&] { write_line(padding_); });
    for (int64_t i = 0; i < overrun_; ++i)
      writer.store(copy, line + max(ranges.back().end, 0) + i, te::constant(copy.type, 0));
  });
}

Expr Staging::address(const Layout& layout, const te::Indices& rows, const te::Substitution& taps) {
  Expr position = 0;
  for (const Dimension& d : layout) {
    if (d.row) position = position + rows[*d.row] * (d.row_step * d.stride);
    if (d.tap) position = position + taps.at(*d.tap) * (d.tap_step * d.stride);
  }
  return position;
}

loop::Array Staging::allocate(loop::Writer& writer, const Layout& layout) const {
  return writer.scratch(value_.type(), elements(layout) + (is_fixed(extents_) ? 0 : lanes_));
}

int64_t Staging::elements(const Layout& layout) {
  return layout.empty() ? 1 : layout.front().extent * layout.front().stride;
}

}  // namespace sureshot::cpu
