#pragma once

#include <map>
#include <optional>
#include <vector>

#include "loop/split.h"
#include "schedule/cpu/factors.h"

namespace sureshot::cpu {

/// The part of a contraction's depth that is staged: the values of each reduced axis.
using Taps = std::map<int, loop::Range>;

/// The same place, with its reduced axes counted from the first of `taps`.
te::Substitution counted_from(const Taps& taps, te::Substitution at);

/// How a box of a contraction's left factor is computed into scratch, so that its prologue runs once and the
/// inner loops meet no padding.
///
/// Where a row axis and a reduced axis act only through `row * stride + tap * dilation`, they share one
/// dimension, and the copy is the box with its halo. Any other axis gets a dimension of its own.
///
/// The copy has the type that the dot instruction takes. If that takes groups of steps, the innermost reduced
/// axis runs along memory, and zeros fill its last group.
class Staging {
 public:
  /// With `may_overrun`, the right factor is 0 in the rest of a last group, which may then hold anything.
  Staging(const te::Program& program, const te::Contraction& form, const Factors& factors, bool may_overrun,
          const Target& target);

  /// One dimension of the copy: `row * row_step + tap * tap_step`, where either axis may be absent.
  struct Dimension {
    std::optional<int> row;  ///< a position in the form's rows
    std::optional<int> tap;  ///< an axis
    int64_t row_step = 1;
    int64_t tap_step = 1;
    int64_t source_stride = 0;
    int64_t extent = 0;
    int64_t stride = 0;
  };

  /// Outermost first, in the order of the source's memory.
  using Layout = std::vector<Dimension>;

  /// For so many values of each row axis, and of each reduced axis.
  Layout layout_for(const std::vector<int64_t>& box, const std::map<int, int64_t>& taps) const;

  loop::Array allocate(loop::Writer& writer, const Layout& layout) const;
  /// Writes the loops that fill `copy` for the rows in `box`. `batch` gives the batch axes.
  void fill(loop::Writer& writer, const Layout& layout, const loop::Array& copy,
            const std::vector<loop::Range>& box, const Taps& taps, const te::Substitution& batch) const;
  /// How many elements it copies at once.
  /// That along which a copy's vectors mostly run.
  int likely_axis() const;
  int64_t lanes() const { return lanes_; }

  /// The position in the copy for rows and taps that are counted from the first that it holds.
  static te::Expr address(const Layout& layout, const te::Indices& rows, const te::Substitution& taps);
  static int64_t elements(const Layout& layout);

 private:
  int64_t source_stride(int axis) const;
  std::optional<Dimension> window(int row, int tap) const;

  bool is_grouped(const Dimension& dimension) const { return group_ > 1 && dimension.tap == innermost_; }

  Shape extents_;
  std::vector<int> rows_;
  int innermost_;
  int64_t group_;
  int64_t overrun_;  // the most elements by which a last group passes the innermost axis
  bool may_overrun_;
  int64_t lanes_;
  // The factor is `guard(inside_, value_, padding_)`.
  te::Expr inside_;
  te::Expr value_;
  te::Expr padding_;
  std::vector<Dimension> windows_;
  std::vector<Dimension> singles_;
};

}  // namespace sureshot::cpu
