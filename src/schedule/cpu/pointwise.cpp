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
#include <cmath>

#include "loop/grid.h"
#include "loop/long_sum.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/interior.h"
#include "schedule/cpu/sketches.h"
#include "schedule/knob_space.h"
#include "schedule/panels.h"
#include "support/arithmetic.h"
#include "te/narrow.h"
#include "te/simplify.h"

namespace sureshot::cpu {
namespace {

using loop::Piece;
using loop::Range;
using te::Expr;

struct Knobs {
  int64_t vectors;        // of a tile
  int64_t pixels;         // of a tile
  int64_t task_elements;  // of the result
  bool pixels_inner;      // tiles follow each other along the pixels, not along the channels
  int64_t unroll;         // how many of the innermost reduced axes are unrolled
  bool reuse;             // what one unrolled tap has loaded stays in registers for the next
  bool clear_panels;      // where padding lies along the vectors, panels that meet none have their own code
};

/// As many as float32 has, or more if a kernel computes nothing so wide, as a pool of bytes does.
int64_t lanes_for(const te::Kernel& kernel, const te::Pointwise& form, const Target& target) {
  const int64_t widest =
      std::max({te::widest_in(form.term), te::widest_in(form.epilogue), size_of(kernel.output.type)});
  const bool is_contiguous =
      kernel.output.strides.back() == 1 &&
      cost_of(form.term, form.axes.back()).gathers + cost_of(form.epilogue, form.axes.back()).gathers == 0;
  const bool is_plain_window =
      form.reducer != te::Reducer::None && is_contiguous && kernel.output.type != DType::Bool;
  return is_plain_window ? std::max(target.vector_bytes / widest, lanes_of(target)) : lanes_of(target);
}

/// What follows from the kernel alone.
struct Problem {
  Problem(te::Kernel flat, te::Pointwise pointwise, Target cpu)
      : kernel(std::move(flat)),
        form(std::move(pointwise)),
        target(std::move(cpu)),
        lanes(lanes_for(kernel, form, target)),
        channel(form.axes.back()) {
    // A result with one axis gets a second of extent 1, so that there always are pixels.
    if (form.axes.size() == 1) {
      form.axes.insert(form.axes.begin(), static_cast<int>(kernel.program.extents.size()));
      kernel.program.extents.emplace_back(1);
    }
    pixel = form.axes[form.axes.size() - 2];
    packed = weights_across(kernel, form, channel);
  }

  const Dim& dim(int axis) const { return kernel.program.extents[axis]; }
  int64_t extent(int axis) const { return kernel.usual_extent(axis); }
  bool reduces() const { return form.reducer != te::Reducer::None; }
  int64_t width(const Knobs& knobs) const { return knobs.vectors * lanes; }

  bool has_open_border() const { return !dim(pixel).is_constant() && te::depends_on(form.inside, pixel); }
  bool has_loose_pixels(const Knobs& knobs) const {
    return has_open_border() || (reduces() && !dim(pixel).is_constant() && knobs.pixels > 1);
  }
  /// How many panels the tile of a loose pixel has.
  int64_t loose_panels(const Knobs& knobs) const {
    constexpr int64_t kVectors = 8;  // enough totals to hide the latency of adding to one
    if (!has_loose_pixels(knobs) || !dim(channel).is_constant()) return 1;
    return std::clamp(kVectors / knobs.vectors, int64_t{1}, 2 * knobs.pixels);
  }

  int64_t taps(size_t innermost_axes) const {
    return kernel.usual_count(std::span(form.reduced).last(innermost_axes));
  }

  std::vector<loop::LongSum::Level> tap_levels() const {
    std::vector<loop::LongSum::Level> levels;
    for (const int axis : form.reduced) levels.push_back({dim(axis)});
    return levels;
  }

  /// The tiles, cut into tasks.
  loop::Grid grid(const Knobs& knobs) const {
    Shape tiles = kernel.program.extents_of(form.axes);
    tiles.back() = ceil_div(dim(channel), width(knobs));
    tiles[tiles.size() - 2] = ceil_div(dim(pixel), knobs.pixels);
    const int64_t points = knobs.task_elements / (knobs.pixels * std::min(width(knobs), extent(channel)));
    return {kernel, tiles, loose_panels(knobs) > 1 ? std::max(points, tiles.back().value()) : points};
  }

  te::Kernel kernel;
  te::Pointwise form;
  Target target;
  int64_t lanes;
  int channel;
  int pixel = 0;
  std::vector<Expr> packed;  // loads of weights that do not run along the channels as they are
};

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

/// For one vector.
struct Costs {
  VectorCost term;
  VectorCost epilogue;

  double cycles(const Target& target) const { return cycles_of(term, target) + cycles_of(epilogue, target); }
};

/// A clear vector lies away from the ends of its line, where padding and mirrored indices are.
Costs costs_of(const Problem& problem, bool is_clear) {
  constexpr double kMaskedLoad = 3;  // the operations for it, and for the choice after it
  te::Pointwise form = problem.form;
  const int64_t middle = problem.extent(problem.channel) / 2;
  if (is_clear && problem.dim(problem.channel).is_constant()) {
    te::Ranges ranges = te::ranges_of(problem.kernel.program.extents);
    ranges[problem.channel] = {middle / 2, middle + middle / 2};
    form.epilogue = te::simplify(form.epilogue, ranges);
  }
  Costs costs{cost_of(form.term, problem.channel), cost_of(form.epilogue, problem.channel)};
  for (const Expr& load : problem.packed) {
    const VectorCost unpacked = cost_of(load, problem.channel);
    costs.term += {.loads = 1, .gathers = -1, .near = -unpacked.near, .aliased = -unpacked.aliased};
  }
  if (!is_clear && te::depends_on(form.inside, problem.channel))
    costs.term.wide += cost_of(form.inside, problem.channel).wide + kMaskedLoad;
  costs.epilogue +=
      store_cost(problem.kernel, problem.kernel.output.strides.size() - 1, lanes_of(problem.target));
  return costs;
}

class PointwiseSpace : public KnobSpace<Knobs> {
 public:
  explicit PointwiseSpace(Problem problem)
      : KnobSpace(problem.reduces() ? kWindow : kMap),
        problem_(std::move(problem)),
        footprint_(footprint_of(problem_.kernel)),
        edge_(costs_of(problem_, /*is_clear=*/false)),
        clear_(costs_of(problem_, /*is_clear=*/true)) {
    constexpr int64_t kMostUnrolledTaps = 32;
    static_assert(kMostUnrolledTaps <= loop::kPlainBlock, "an unrolled loop cannot be cut into blocks");
    std::vector<int64_t> unroll{0};
    while (unroll.size() <= problem_.form.reduced.size() &&
           problem_.dim(problem_.form.reduced.end()[-std::ssize(unroll)]).is_constant() &&
           problem_.taps(unroll.size()) <= kMostUnrolledTaps) {
      unroll.push_back(unroll.back() + 1);
    }
    const int64_t vectors = ceil_div(problem_.extent(problem_.channel), problem_.lanes);
    const int64_t pixels = problem_.extent(problem_.pixel);
    // What bands leave over goes a pixel at a time, so a line should hold several.
    set_knobs({{"vectors", &Knobs::vectors, up_to({1, 2, 3, 4, 6, 8}, vectors)},
               {"pixels", &Knobs::pixels,
                up_to({1, 2, 3, 4, 5, 6, 7, 8, 16}, problem_.has_open_border() ? pixels / 4 : pixels)},
               {"task_elements", &Knobs::task_elements,
                doublings(1024, problem_.kernel.usual_count(problem_.form.axes), 1 << 16)},
               {"pixels_inner", &Knobs::pixels_inner, optional_switch(pixels > 1 && vectors > 1)},
               {"unroll", &Knobs::unroll, unroll},
               {"reuse", &Knobs::reuse, optional_switch(unroll.size() > 1 && pixels > 1)},
               {"clear_panels", &Knobs::clear_panels,
                optional_switch(clear_.cycles(problem_.target) < edge_.cycles(problem_.target))}});
  }

  bool is_valid(const Point& point) const override {
    constexpr double kLargestTile = 600;  // in instructions, or so
    const Knobs knobs = read(point);
    const int64_t totals = knobs.pixels * knobs.vectors;
    if (knobs.reuse && (knobs.unroll == 0 || knobs.pixels == 1)) return false;
    if (totals == 1 && knobs.unroll == 0) return true;
    return totals <= problem_.target.vector_registers - (problem_.reduces() ? 2 : 0) &&
           tile_instructions(knobs) <= kLargestTile;
  }

  Analysis analyze(const Point& point) const override {
    const Knobs knobs = read(point);
    const Target& target = problem_.target;
    const loop::Grid grid = problem_.grid(knobs);
    const double channels = problem_.extent(problem_.channel);
    const double pixels = problem_.extent(problem_.pixel);
    const double lanes = problem_.lanes;
    const double taps = problem_.reduces() ? problem_.taps(problem_.form.reduced.size()) : 0;
    const double totals = knobs.pixels * knobs.vectors;
    const double lines = problem_.kernel.usual_count(problem_.form.axes) / (channels * pixels);
    const double vectors = lines * pixels * std::ceil(channels / lanes);
    const double tiles =
        lines * std::ceil(pixels / knobs.pixels) * std::ceil(channels / problem_.width(knobs));

    const Costs& usual = knobs.clear_panels ? clear_ : edge_;
    const auto on_average = [&](VectorCost Costs::* part, double side_by_side) {
      return std::lerp(cycles_of(clear_.*part, target, side_by_side),
                       cycles_of(edge_.*part, target, side_by_side), edge_share(knobs));
    };
    const double tap =
        std::max(vectors / tiles * on_average(&Costs::term, 1), kLatency) + 2.0 / problem_.taps(knobs.unroll);
    const double compute =
        tiles * (taps * tap + 3) +
        vectors *
            (on_average(&Costs::epilogue, epilogue_vectors(problem_.kernel, target, knobs.vectors)) + 1) +
        grid.count() * kTaskCycles;
    // A tile narrower than a cache line fetches each line again on a later pass over the pixels.
    const double line_share = std::min(1.0, problem_.width(knobs) * sizeof(float) / 64.0);
    const double traffic = cycles_of(footprint_, target) / (knobs.pixels_inner ? line_share : 1);
    const double cycles = overlapped(compute, traffic);
    const double bytes = footprint_.inputs + footprint_.output;
    Analysis analysis{cycles / kCyclesPerMicrosecond,
                      grid.count(),
                      {{"vectors", knobs.vectors},
                       {"pixels", knobs.pixels},
                       {"pixels_inner", knobs.pixels_inner},
                       {"reuse", knobs.reuse},
                       {"totals_over_registers", totals / target.vector_registers},
                       {"tile_fill", vectors / (tiles * totals)},
                       {"tile_instructions", tile_instructions(knobs)},
                       {"strips", pixels / knobs.pixels},  // bands, by the name that predictors have stored
                       {"panels", channels / problem_.width(knobs)},
                       {"channel_vectors", channels / lanes},
                       {"lane_fill", channels / (std::ceil(channels / lanes) * lanes)},
                       {"taps", taps},
                       {"rolled_taps", taps / problem_.taps(knobs.unroll)},
                       {"unrolled_taps", problem_.taps(knobs.unroll)},
                       {"padded", problem_.form.inside != te::boolean(true)},
                       {"weighted", problem_.packed.size()},
                       {"term_operations", usual.term.operations},
                       {"epilogue_operations", usual.epilogue.operations},
                       {"loads", usual.term.loads + usual.epilogue.loads},
                       {"gathers", usual.term.gathers + usual.epilogue.gathers},
                       {"input_over_output", footprint_.inputs / footprint_.output},
                       {"constant_share", footprint_.constants / bytes},
                       {"line_over_l1", bytes / lines / target.l1_bytes},
                       {"bytes_over_l2", bytes / target.l2_bytes},
                       {"tiles_in_task", tiles / grid.count()},
                       {"traffic_over_compute", traffic / compute},
                       {"cycles", cycles},
                       {"wide_operations", usual.term.wide + usual.epilogue.wide},
                       {"edge_share", edge_share(knobs)},
                       {"aliased", usual.term.aliased + usual.epilogue.aliased}}};
    analysis.add_for_types(
        {{"lookups", usual.epilogue.lookups}, {"result_bytes", size_of(problem_.kernel.output.type)}});
    return analysis;
  }

  Lowered lower(const Point& point) const override { return Lowering(problem_, read(point)).run(); }

 private:
  /// Of the vectors, those that are not clear: at fixed sizes only a line's first and last, even within a
  /// panel.
  double edge_share(const Knobs& knobs) const {
    if (!knobs.clear_panels) return 1;
    const int64_t piece =
        problem_.dim(problem_.channel).is_constant() ? problem_.lanes : problem_.width(knobs);
    return std::min(1.0, 2.0 * piece / problem_.extent(problem_.channel));
  }

  double tile_instructions(const Knobs& knobs) const {
    constexpr double kLookupInstructions = 20;  // those for a register of bytes are shared by several vectors
    const auto size = [&](const VectorCost& cost) {
      return cost.operations + cost.loads + cost.gathers * problem_.lanes +
             cost.lookups * kLookupInstructions;
    };
    return knobs.pixels * knobs.vectors *
           (problem_.taps(knobs.unroll) * size(edge_.term) + size(edge_.epilogue));
  }

  Problem problem_;
  Footprint footprint_;
  Costs edge_;
  Costs clear_;
};

}  // namespace

std::unique_ptr<Space> pointwise_space(const te::Kernel& kernel, const te::Pointwise& form,
                                       const Target& target) {
  return std::make_unique<PointwiseSpace>(Problem(kernel, form, target));
}

}  // namespace sureshot::cpu
