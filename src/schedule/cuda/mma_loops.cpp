#include "loop/long_sum.h"
#include "schedule/cuda/mma.h"
#include "schedule/cuda/stages.h"

namespace sureshot::cuda::mma {
namespace {

using loop::Array;
using loop::Writer;
using te::Expr;

constexpr int64_t kPair = Fragments::kPair;

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : product_(problem.product),
        dot_(problem.dot),
        knobs_(knobs),
        geometry_(problem, knobs),
        fragments_(geometry_.fragments),
        writer_(product_.kernel, geometry_.tiles * knobs.splits, geometry_.threads),
        totals_(writer_.registers(product_.form.total_type(), fragments_.totals(), "totals")),
        left_(writer_, product_.kernel, geometry_.left, "left",
              std::bind_front(&Lowering::tile_at, this, std::cref(tile_row_))),
        right_(writer_, product_.kernel, geometry_.right, "right",
               std::bind_front(&Lowering::tile_at, this, std::cref(tile_column_)),
               std::bind_front(&Lowering::woven_column, this)) {}

  Lowered run() && {
    bind_block();
    accumulate();
    geometry_.splits.join(writer_, totals_, split_, [&] { write_result(); });
    return finish(std::move(writer_), product_.packings);
  }

 private:
  /// Neighbouring blocks share their columns, so each weight comes from memory once.
  void bind_block() {
    const te::Indices place = te::unflatten(
        Writer::task(),
        Shape{product_.outer.size(), geometry_.column_tiles, geometry_.row_tiles, knobs_.splits});
    outer_ = product_.outer.at(writer_.let("outer", place[0]));
    tile_column_ = writer_.let("tile_column", place[1]);
    tile_row_ = writer_.let("tile_row", place[2]);
    split_ = writer_.let("split", place[3]);

    const Expr warp = floor_div(Writer::thread(), kWarp);
    first_row_ = writer_.let("warp_row", floor_div(warp, knobs_.column_warps)) * knobs_.rows * dot_.rows;
    first_column_ =
        writer_.let("warp_column", mod(warp, knobs_.column_warps)) * knobs_.columns * dot_.columns;
  }

  Expr depth_tile(const Expr& step) const { return split_ * geometry_.steps + step; }
  TileStream::Place tile_at(const Expr& along_lines, const Expr& step) const {
    return {outer_, along_lines, depth_tile(step)};
  }

  /// The column of the block's tile that stands at a position of its fragments.
  Expr woven_column(const Expr& position) const {
    const int64_t woven = geometry_.woven;
    const te::Indices parts =
        te::unflatten(position, Shape{geometry_.right.lines, woven, Fragments::kQuad, kPair});
    return ((parts[0] * Fragments::kQuad + parts[2]) * woven + parts[1]) * kPair + parts[3];
  }

  // In the whole result, of a lane's totals.
  Expr row_of(const Expr& own) const {
    return tile_row_ * geometry_.left.lines + first_row_ + Fragments::row_of(own);
  }
  Expr column_of(const Expr& fragment, const Expr& half) const {
    const Expr position = first_column_ + fragment * dot_.columns + Fragments::place_in_quad() * kPair + half;
    return tile_column_ * geometry_.right.lines + woven_column(position);
  }

  /// Leaves the sum of all the split's steps in the totals.
  void accumulate() {
    Stages stages(writer_, {&left_, &right_}, knobs_.stages, {0, geometry_.steps});
    stages.fill();
    fragments_.clear(writer_, totals_);

    const int64_t block = product_.block().value_or(1);
    loop::LongSum sum(writer_, totals_, {{{geometry_.steps * (knobs_.depth / block), knobs_.depth / block}}},
                      is_float(totals_.type) ? loop::kTensorBlock : INT64_MAX);
    sum.write([&](const Writer::Body& body) { writer_.unrolled("i", fragments_.totals(), body); },
              [&] {
                sum.each_block(0, {0, geometry_.steps}, [&](const loop::Range& steps) {
                  stages.run(steps, [&](const Expr& step) {
                    product_.block() ? add_blocks(step, block)
                                     : multiply(totals_, step, 0, knobs_.depth / dot_.depth);
                  });
                });
              });
  }

  /// Takes `count` of a step's instructions, from `first` on.
  void multiply(const Array& sums, const Expr& step, const Expr& first, int64_t count) {
    writer_.unrolled("k", count, [&](const Expr& k) {
      const Array lefts = left_.load(step, dot_, first + k, first_row_, knobs_.rows, dot_.rows);
      const Array rights = right_.load(step, dot_, first + k, first_column_, knobs_.columns, dot_.columns);
      fragments_.multiply(writer_, sums, lefts, rights);
    });
  }

  /// For a sum of two levels, whose blocks have this length.
  void add_blocks(const Expr& step, int64_t length) {
    const Array sums = writer_.registers(dot_.total, fragments_.totals(), "sums");
    writer_.unrolled("i", knobs_.depth / length, [&](const Expr& i) {
      const Expr block = writer_.let("number", depth_tile(step) * (knobs_.depth / length) + i);
      writer_.when(block * length < product_.depth.size(), [&] {
        fragments_.clear(writer_, sums);
        multiply(sums, step, i * (length / dot_.depth), length / dot_.depth);
        writer_.unrolled("row", fragments_.own_rows(), [&](const Expr& own) {
          writer_.unrolled("column", knobs_.columns * kPair, [&](const Expr& column) {
            const Expr fragment = floor_div(column, kPair);
            const Expr slot = fragments_.slot(own, fragment, mod(column, kPair));
            writer_.store(totals_, slot,
                          totals_[slot] + product_.block_term(outer_, row_of(own),
                                                              column_of(fragment, mod(column, kPair)), block,
                                                              sums[slot]));
          });
        });
      });
    });
  }

  void write_result() {
    const int64_t length = product_.columns.longest_run(geometry_.woven * kPair);
    writer_.unrolled("i", fragments_.own_rows(), [&](const Expr& own) {
      const Expr row = writer_.let("row", row_of(own));
      writer_.unrolled("j", knobs_.columns * kPair / length, [&](const Expr& j) {
        const Expr first = column_of(floor_div(j * length, kPair), mod(j * length, kPair));
        product_.finish(writer_, outer_, row, writer_.let("run", floor_div(first, length)), length,
                        [&](const Expr& lane) {
                          const Expr column = j * length + lane;
                          return totals_[fragments_.slot(own, floor_div(column, kPair), mod(column, kPair))];
                        });
      });
    });
  }

  const Product& product_;
  const DotInstruction& dot_;
  Knobs knobs_;
  Geometry geometry_;
  Fragments fragments_;
  Writer writer_;
  Array totals_;

  te::Substitution outer_;
  Expr tile_row_;
  Expr tile_column_;
  Expr split_;
  Expr first_row_;  // of the warp, in the block's tile
  Expr first_column_;
  TileStream left_;
  TileStream right_;
};

}  // namespace

Lowered lower(const Problem& problem, const Knobs& knobs) { return Lowering(problem, knobs).run(); }

}  // namespace sureshot::cuda::mma
