#pragma once

#include <span>

#include "graph/builder.h"

namespace sureshot::ops {

/// How a convolution's or a pool's window slides along one spatial axis.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim pad_before;
  Dim pad_after;
  /// Adds a last position that hangs over the padded end, if it starts before the padding does.
  bool round_up = false;
};

/// The elements from the first tap to the last.
Dim span_of(const Window& window);
/// The elements, less the pads, that so many positions cover.
Dim swept_by(const Window& window, const Dim& positions);

/// Which end gets the larger half of an odd padding.
enum class OddPad : uint8_t { Before, After };

/// Pads a window so that it takes `ceil(extent / stride)` positions.
Window pad_same(Window window, const Dim& extent, OddPad odd);

/// The geometry of windows that slide over the spatial axes of an [N, C, spatial...] tensor. It requires each
/// to fit at least once.
class Sliding {
 public:
  Sliding(const Tensor& x, std::vector<Window> windows);
  Sliding(Builder& builder, Dim batch, Shape extents, std::vector<Window> windows);

  /// [N, channels, positions...].
  Shape result_shape(const Dim& channels) const;
  const Shape& positions() const { return positions_; }
  /// The windows' sizes.
  Shape taps() const;

  /// The element of `x`, in `channel`, under one tap of the window for the result's element `at`.
  te::Indices source(const te::Indices& at, const te::Expr& channel, std::span<const te::Expr> tap) const;

  /// Whether a tap of the window at a spatial position lies in `x`, or in `x` and its padding.
  te::Expr inside(std::span<const te::Expr> position, std::span<const te::Expr> tap, bool with_padding) const;
  /// Whether every tap does, at every position.
  bool stays_inside(bool with_padding) const;

  /// `term` where the tap lies in `x`, and elsewhere what the reducer ignores.
  te::Expr guarded(const te::Indices& at, std::span<const te::Expr> tap, te::Reducer reducer,
                   const te::Expr& term) const;

 private:
  te::Expr coordinate(size_t axis, const te::Expr& position, const te::Expr& tap) const;

  std::vector<Window> windows_;
  Dim batch_;
  Shape extents_;
  Shape positions_;
};

}  // namespace sureshot::ops
