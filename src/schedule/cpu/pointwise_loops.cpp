// The window and map sketches. The result's innermost axis, its channels, goes in vectors, and the one before
// it, its pixels, is unrolled:
//
//     for each tile of the task's box:
//       for each tap that is not padding:
//         totals[pixels][vectors] = combine(totals, term)
//       result = epilogue(totals)
//
// The pixels of a tile are a band, and its channels a panel. Tiles that meet padding get code of their own,
// so the others test nothing along the pixels. Where a symbol decides the pixels, bands cover only those that
// meet no padding. The others are loose: each is a tile by itself, with more channels to share its tests.

#include <algorithm>

#include "schedule/cpu/cost.h"
#include "schedule/cpu/interior.h"
#include "schedule/cpu/pointwise.h"
#include "schedule/panels.h"
#include "support/arithmetic.h"
#include "te/simplify.h"

namespace sureshot::cpu::pointwise {
namespace {

using loop::Piece;
using loop::Range;
using te::Expr;

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        form_(problem.form),
        knobs_(knobs),
        width_(problem.width(knobs)),
        grid_(problem.grid(knobs)),
        writer_(problem.kernel, grid_.tasks()),
        totals_(writer_.registers(form_.term.type(),
                                  std::max(knobs.pixels, problem.loose_panels(knobs)) * width_)),
        sum_(writer_, totals_, problem.tap_levels(), loop::block_for(form_.reducer, form_.term)) {}

  Lowered run() && {
    const std::vector<Range> box = grid_.ranges(writer_, loop::Writer::task());
    loop::nest(writer_, std::span(box).first(box.size() - 2), [&](const te::Indices& outer) {
      const te::Substitution at = te::pair_up(std::span(form_.axes).first(outer.size()), outer);
      const Range& bands = box[box.size() - 2];
      if (problem_.has_loose_pixels(knobs_)) return write_open_line(bands, box.back(), at);
      const auto along_pixels = [&](const loop::PieceBody& body) {
        loop::split(writer_, problem_.dim(problem_.pixel), knobs_.pixels, bands, loop::Rest::Singly, body,
                    interior(problem_.pixel, knobs_.pixels));
      };
      write_bands(along_pixels, box.back(), at, form_.inside);
    });

    std::map<int, te::Packing> packings;
    for (const Expr& load : problem_.packed)
      packings[load.id()] = panels_of(load).packing(problem_.kernel.program, load);
    return finish(std::move(writer_), std::move(packings));
  }

 private:
  struct Tile {
    Piece band;
    Piece panel;
    Expr inside;         // what has to be tested of its taps
    int64_t unroll = 0;  // as the knob
    int64_t panels = 1;  // that `panel` stands for
  };

  void write_bands(const std::function<void(const loop::PieceBody&)>& along_pixels, const Range& panels,
                   const te::Substitution& at, const Expr& inside) {
    const auto along_channels = [&](const loop::PieceBody& body) {
      loop::split(writer_, problem_.dim(problem_.channel), width_, panels, loop::Rest::Masked, body,
                  panel_cuts());
    };
    if (knobs_.pixels_inner) {
      along_channels([&](const Piece& panel) {
        along_pixels([&](const Piece& band) { write_tile({band, panel, inside, knobs_.unroll}, at); });
      });
    } else {
      along_pixels([&](const Piece& band) {
        along_channels([&](const Piece& panel) { write_tile({band, panel, inside, knobs_.unroll}, at); });
      });
    }
  }

  /// The bands begin with the interior. A line's first task also takes the pixels before them, and its last
  /// those after.
  void write_open_line(const Range& own, const Range& panels, const te::Substitution& at) {
    const Dim& pixels = problem_.dim(problem_.pixel);
    const int64_t size = knobs_.pixels;
    const Interior inner = interior_of(problem_.kernel.program, form_, problem_.pixel);
    const Expr first = writer_.let("first", inner.begin);
    const Expr bands = writer_.let("bands", floor_div(max(inner.end - first, 0), size));
    const auto along_pixels = [&](const loop::PieceBody& body) {
      writer_.loop(own.begin, min(own.end, bands),
                   [&](const Expr& band) { body({band, first + band * size, size, size}); });
    };
    write_bands(along_pixels, panels, at, inner.inside);

    const Expr from = select(equal(own.begin, 0), 0, first);
    const Expr to = select(own.end < ceil_div(pixels, size), first, Expr(pixels) - bands * size);
    writer_.loop(from, to, [&](const Expr& i) {
      write_loose(writer_.let("pixel", select(i < first, i, i + bands * size)), panels, at);
    });
  }

  void write_loose(const Expr& pixel, const Range& panels, te::Substitution at) {
    const int64_t count = problem_.loose_panels(knobs_);
    const Dim& channels = problem_.dim(problem_.channel);
    at[problem_.pixel] = pixel;
    loop::split(
        writer_, channels, count * width_, count > 1 ? Range{0, ceil_div(channels, count * width_)} : panels,
        loop::Rest::Masked,
        [&](const Piece& panel) { write_tile({{0, pixel, 1, 1}, panel, form_.inside, 0, count}, at); });
  }

  /// The first and the last panel are by themselves, so that what their lanes meet is known when compiling.
  std::vector<int64_t> panel_cuts() const {
    if (!knobs_.clear_panels || !problem_.dim(problem_.channel).is_constant()) return {};
    std::vector<int64_t> cuts = interior(problem_.channel, width_);
    cuts.insert(cuts.end(), {1, std::max<int64_t>(problem_.extent(problem_.channel) / width_ - 1, 1)});
    std::ranges::sort(cuts);
    return cuts;
  }

  /// The first piece of an axis that meets no padding, and the first after it that does.
  std::vector<int64_t> interior(int axis, int64_t size) const {
    if (!problem_.dim(axis).is_constant()) return {};
    std::vector<Expr> conditions = te::conjuncts(form_.inside);
    std::erase_if(conditions, [&](const Expr& c) { return !te::depends_on(c, axis); });
    const auto is_interior = [&](int64_t piece) {
      te::Ranges ranges = te::ranges_of(problem_.kernel.program.extents);
      ranges[axis] = {piece * size, (piece + 1) * size - 1};
      return te::simplify(te::conjunction(conditions), ranges) == te::boolean(true);
    };
    constexpr int64_t kWidestBorder = 64;
    const int64_t pieces = problem_.extent(axis) / size;
    int64_t begin = 0;
    int64_t end = pieces;
    while (begin < std::min(end, kWidestBorder) && !is_interior(begin)) ++begin;
    while (end > std::max(begin, pieces - kWidestBorder) && !is_interior(end - 1)) --end;
    return {begin, end};
  }

  Panels panels_of(const Expr& load) const {
    const auto used = [&](std::vector<int> axes) {
      std::erase_if(axes, [&](int axis) { return axis == problem_.channel || !te::depends_on(load, axis); });
      return axes;
    };
    return {used(form_.axes), problem_.channel, used(form_.reduced), width_};
  }

  /// Writes `body` for each vector of a tile. It gets the axes' values, and the position in the totals.
  void each_vector(const Tile& tile, te::Substitution at,
                   const std::function<void(const te::Substitution&, const Expr&)>& body, int64_t lanes) {
    for (int64_t pixel = 0; pixel < tile.band.size; ++pixel) {
      at[problem_.pixel] = tile.band.start + pixel;
      loop::vectorize(writer_, tile.panel, lanes, [&](const Expr& lane) {
        at[problem_.channel] = tile.panel.start + lane;
        body(at, lane + pixel * width_);
      });
    }
  }

  /// Where a symbol decides the channels, each panel is asked whether it meets their padding.
  void write_tile(const Tile& tile, const te::Substitution& outer) {
    if (!knobs_.clear_panels || problem_.dim(problem_.channel).is_constant()) return write_sums(tile, outer);
    te::Pointwise form = form_;
    form.inside = tile.inside;
    const Interior inner = interior_of(problem_.kernel.program, form, problem_.channel);
    Tile clear = tile;
    clear.inside = inner.inside;
    writer_.when(
        inner.begin <= tile.panel.start && tile.panel.start + tile.panel.count <= inner.end,
        [&] { write_sums(clear, outer); }, [&] { write_sums(tile, outer); });
  }

  void write_sums(const Tile& tile, const te::Substitution& outer) {
    if (problem_.reduces()) {
      const auto each_slot = [&](const loop::Writer::Body& body) {
        each_vector(
            tile, outer, [&](const te::Substitution&, const Expr& slot) { body(slot); }, problem_.lanes);
      };
      each_slot([&](const Expr& slot) {
        writer_.store(totals_, slot, te::identity_of(form_.reducer, totals_.type));
      });
      sum_.write(each_slot, [&] { write_taps(tile, outer, 0, te::conjuncts(tile.inside)); });
    }
    const te::Operand& output = problem_.kernel.output;
    const Expr address = output.address(te::as_indices(problem_.kernel.program.stages.back().axes));
    each_vector(
        tile, outer,
        [&](const te::Substitution& at, const Expr& slot) {
          writer_.store(writer_.output(), te::substitute(address, at), form_.finish(at, totals_[slot]));
        },
        std::max(epilogue_lanes(problem_.kernel, problem_.target), problem_.lanes));
  }

  /// The loops over the reduced axes from `level` on. Each condition is tested as soon as it can be.
  void write_taps(const Tile& tile, te::Substitution at, size_t level, std::vector<Expr> conditions) {
    const auto later = std::ranges::stable_partition(conditions, [&](const Expr& condition) {
      return std::ranges::all_of(te::variables_in(condition), [&](int axis) { return at.contains(axis); });
    });
    const Expr now = te::substitute(te::conjunction({conditions.begin(), later.begin()}), at);
    conditions.erase(conditions.begin(), later.begin());

    writer_.when(now, [&] {
      if (level == form_.reduced.size()) return write_terms(tile, at, te::conjunction(conditions));
      const int axis = form_.reduced[level];
      const auto tap = [&](const Expr& value) {
        at[axis] = value;
        write_taps(tile, at, level + 1, conditions);
      };
      sum_.each_block(level, {0, problem_.dim(axis)}, [&](const Range& taps) {
        if (level + tile.unroll < form_.reduced.size()) return writer_.loop(taps.begin, taps.end, tap);
        for (int64_t value = 0; value < problem_.extent(axis); ++value) tap(value);
      });
    });
  }

  void write_terms(const Tile& tile, const te::Substitution& taps, const Expr& inside) {
    each_vector(
        tile, taps,
        [&](const te::Substitution& at, const Expr& slot) {
          Expr term = te::substitute(form_.term, at);
          for (const Expr& load : problem_.packed) {
            const Expr lane = at.at(problem_.channel) - tile.panel.start;
            const Expr panel = tile.panel.number * tile.panels + floor_div(lane, width_);
            const Expr address =
                panels_of(load).address(problem_.kernel.program, at, panel, mod(lane, width_));
            term = te::rewrite(term, [&](const Expr& node) {
              return node.op() == te::Op::Load && node.id() == load.id() ? node.with_args({address}) : node;
            });
          }
          const Expr total = totals_[slot];
          writer_.store(totals_, slot,
                        guard(te::substitute(inside, at), te::combine(form_.reducer, total, term), total));
        },
        problem_.lanes);
    if (!knobs_.reuse) writer_.fence();
  }

  const Problem& problem_;
  const te::Pointwise& form_;
  Knobs knobs_;
  int64_t width_;
  loop::Grid grid_;
  loop::Writer writer_;
  loop::Array totals_;
  loop::LongSum sum_;
};

}  // namespace

Lowered lower(const Problem& problem, const Knobs& knobs) { return Lowering(problem, knobs).run(); }

}  // namespace sureshot::cpu::pointwise
