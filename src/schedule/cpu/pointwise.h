#pragma once

#include "loop/grid.h"
#include "loop/long_sum.h"
#include "schedule/cpu/sketches.h"

/// What the space and the loops of the window and map sketches share.
namespace sureshot::cpu::pointwise {

struct Knobs {
  int64_t vectors;        // of a tile
  int64_t pixels;         // of a tile
  int64_t task_elements;  // of the result
  bool pixels_inner;      // tiles follow each other along the pixels, not along the channels
  int64_t unroll;         // how many of the innermost reduced axes are unrolled
  bool reuse;             // what one unrolled tap has loaded stays in registers for the next
  bool clear_panels;      // where padding lies along the vectors, panels that meet none have their own code
};

/// What follows from the kernel alone.
struct Problem {
  Problem(te::Kernel flat, te::Pointwise pointwise, Target cpu);

  const Dim& dim(int axis) const { return kernel.program.extents[axis]; }
  int64_t extent(int axis) const { return kernel.usual_extent(axis); }
  bool reduces() const { return form.reducer != te::Reducer::None; }
  int64_t width(const Knobs& knobs) const { return knobs.vectors * lanes; }
  int64_t taps(size_t innermost_axes) const {
    return kernel.usual_count(std::span(form.reduced).last(innermost_axes));
  }

  bool has_open_border() const { return !dim(pixel).is_constant() && te::depends_on(form.inside, pixel); }
  bool has_loose_pixels(const Knobs& knobs) const {
    return has_open_border() || (reduces() && !dim(pixel).is_constant() && knobs.pixels > 1);
  }
  /// How many panels the tile of a loose pixel has.
  int64_t loose_panels(const Knobs& knobs) const;
  std::vector<loop::LongSum::Level> tap_levels() const;
  /// The tiles, cut into tasks.
  loop::Grid grid(const Knobs& knobs) const;

  te::Kernel kernel;
  te::Pointwise form;
  Target target;
  int64_t lanes;
  int channel;
  int pixel = 0;
  std::vector<te::Expr> packed;  // loads of weights that do not run along the channels as they are
};

Lowered lower(const Problem& problem, const Knobs& knobs);

}  // namespace sureshot::cpu::pointwise
