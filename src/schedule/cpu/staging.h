#pragma once

#include <optional>
#include <vector>

#include "loop/split.h"
#include "te/forms.h"

namespace sureshot::cpu {

/// How a box of a contraction's left factor is computed into scratch, so that its prologue runs once and the
/// inner loops meet no padding.
///
/// Where a row axis and a reduced axis act only through `row * stride + tap * dilation`, they share one
/// dimension, and the copy is the box with its halo. Any other axis gets a dimension of its own.
class Staging {
 public:
  Staging(const te::Program& program, const te::Contraction& form);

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

  Layout layout_for(const std::vector<int64_t>& box) const;

  /// Writes the loops that fill `copy` for the rows in `box`. `batch` gives the batch axes.
  void fill(loop::Writer& writer, const Layout& layout, const loop::Array& copy,
            const std::vector<loop::Range>& box, const te::Substitution& batch, int64_t lanes) const;

  /// The position in the copy for rows counted from the box's corner, and the reduced axes in `taps`.
  static te::Expr address(const Layout& layout, const te::Indices& rows, const te::Substitution& taps);
  static int64_t elements(const Layout& layout);

 private:
  int64_t source_stride(int axis) const;
  std::optional<Dimension> window(int row, int tap) const;

  Shape extents_;
  te::Contraction form_;
  std::vector<Dimension> windows_;
  std::vector<Dimension> singles_;
};

}  // namespace sureshot::cpu
