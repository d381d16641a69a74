#include "loop/long_sum.h"
#include "schedule/cuda/contraction.h"

namespace sureshot::cuda::contraction {
namespace {

using loop::Array;
using loop::Intrinsic;
using loop::Range;
using loop::Writer;
using te::Expr;

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        knobs_(knobs),
        geometry_(problem, knobs),
        writer_(problem.kernel, geometry_.tiles * knobs.splits, geometry_.threads),
        totals_(writer_.registers(problem.total_type(), geometry_.totals, "totals")),
        left_(declare(geometry_.left, problem.left, "left")),
        right_(declare(geometry_.right, problem.right, "right")) {}

  Lowered run() && {
    bind_block();
    accumulate();
    geometry_.splits.join(writer_, totals_, split_, [&] { write_result(); });

    std::map<int, te::Packing> packings;
    if (problem_.packed) packings[problem_.packed->operand] = problem_.packed->packing;
    return finish(std::move(writer_), std::move(packings));
  }

 private:
  /// A factor on its way to the block's threads.
  struct Stream {
    const FactorTile& tile;
    Array held;
    Array shared;
    Expr along_lines;

    /// An element of one of the buffers.
    Expr at(const Expr& buffer, const Expr& line, const Expr& step) const {
      return shared[buffer * tile.layout().elements() + tile.layout().address(line, step)];
    }
  };

  Stream declare(const FactorTile& tile, const Factor& factor, const std::string& name) {
    const int64_t buffers = knobs_.double_buffer ? 2 : 1;
    return {tile,
            writer_.registers(factor.fetched.type(), tile.runs_per_thread() * tile.run(), name + "_fetched"),
            writer_.scratch(tile.layout().type, buffers * tile.layout().elements(), name + "_tile")};
  }

  /// Neighbouring blocks share their columns, so each weight comes from memory once.
  void bind_block() {
    const te::Indices place = te::unflatten(
        Writer::task(),
        Shape{problem_.outer.size(), geometry_.column_tiles, geometry_.row_tiles, knobs_.splits});
    outer_ = problem_.outer.at(writer_.let("outer", place[0]));
    right_.along_lines = writer_.let("tile_column", place[1]);
    left_.along_lines = writer_.let("tile_row", place[2]);
    split_ = writer_.let("split", place[3]);

    const Expr worker = floor_div(Writer::thread(), problem_.uses_tensor_cores() ? kWarp : 1);
    worker_row_ = writer_.let("worker_row", floor_div(worker, knobs_.column_workers));
    worker_column_ = writer_.let("worker_column", mod(worker, knobs_.column_workers));
  }

  FactorTile::Place tile_at(const Stream& stream, const Expr& step) const {
    return {outer_, stream.along_lines, split_ * geometry_.steps + step};
  }

  void fetch(const Expr& step) {
    for (const Stream* s : {&left_, &right_}) s->tile.fetch(writer_, s->held, tile_at(*s, step));
  }

  void deposit(const Expr& step, const Expr& buffer) {
    for (const Stream* s : {&left_, &right_})
      s->tile.deposit(writer_, s->held, tile_at(*s, step), s->shared, buffer * s->tile.layout().elements());
    writer_.call(Intrinsic::Barrier);
  }

  /// With two buffers, each step stages the next one's tiles, and this stages those of the first.
  void stage_first(const Expr& step) {
    if (!knobs_.double_buffer) return;
    fetch(step);
    deposit(step, mod(step, 2));
  }

  /// Runs `multiply` on the tiles of some steps; it gets the buffer that holds them. No step from `end` on is
  /// staged.
  void each_step(const Range& steps, const Expr& end, const Writer::Body& multiply) {
    writer_.loop("step", steps.begin, steps.end, [&](const Expr& step) {
      if (!knobs_.double_buffer) {
        fetch(step);
        writer_.when(step > 0, [&] { writer_.call(Intrinsic::Barrier); });
        deposit(step, 0);
        return multiply(0);
      }
      // One barrier a step is enough: whoever passes it has seen every thread finish with the other buffer.
      const Expr goes_on = step + 1 < end;
      const Expr next = writer_.let("next", min(step + 1, geometry_.steps - 1));
      writer_.when(goes_on, [&] { fetch(next); });
      multiply(mod(step, 2));
      writer_.when(goes_on, [&] { deposit(next, mod(next, 2)); });
    });
  }

  /// Leaves the sum of all the split's steps in the totals.
  void accumulate() {
    const bool tensor = problem_.uses_tensor_cores();
    loop::LongSum sum(writer_, totals_, {{{geometry_.steps * knobs_.depth, knobs_.depth}}},
                      tensor ? loop::kTensorBlock : loop::block_for(te::Reducer::Sum, problem_.form.term));
    if (!tensor) {
      clear_totals();
      stage_first(0);
    }
    sum.write([&](const Writer::Body& body) { writer_.unrolled("i", geometry_.totals, body); },
              [&] {
                sum.each_block(0, {0, geometry_.steps}, [&](const Range& steps) {
                  if (!tensor) return add_to_registers(steps);
                  sum_in_fragments(steps);
                  // The next block's tiles go where these totals have passed through.
                  if (sum.has_blocks()) writer_.call(Intrinsic::Barrier);
                });
              });
  }

  /// A thread's lines come in runs that are spread over the tile, so that a warp reads adjacent ones.
  static Expr line_of(const Expr& run, int64_t length, const Expr& worker, int64_t workers) {
    return (run * workers + worker) * length;
  }
  int64_t row_run() const { return std::min<int64_t>(knobs_.rows, 4); }

  void add_to_registers(const Range& steps) {
    const Array lefts = writer_.registers(problem_.total_type(), knobs_.rows, "lefts");
    const Array rights = writer_.registers(problem_.total_type(), knobs_.columns, "rights");
    each_step(steps, geometry_.steps, [&](const Expr& buffer) {
      writer_.unrolled("k", knobs_.depth, [&](const Expr& k) {
        const auto read = [&](const Array& to, const Stream& from, int64_t count, int64_t length,
                              const Expr& worker, int64_t workers) {
          writer_.unrolled("i", count / length, [&](const Expr& run) {
            writer_.vector(length, [&](const Expr& lane) {
              writer_.store(to, run * length + lane,
                            from.at(buffer, line_of(run, length, worker, workers) + lane, k));
            });
          });
        };
        read(lefts, left_, knobs_.rows, row_run(), worker_row_, knobs_.row_workers);
        read(rights, right_, knobs_.columns, geometry_.total_run, worker_column_, knobs_.column_workers);
        each_unit([&](const Expr& row, const Expr& column, const Expr& slot) {
          writer_.store(totals_, slot, totals_[slot] + lefts[row] * rights[column]);
        });
      });
    });
  }

  void sum_in_fragments(const Range& steps) {
    using Place = loop::Buffer::Place;
    const DType type = problem_.staged_type();
    const int64_t fragment_depth = type == DType::F16 ? 16 : 8;
    const Array lefts =
        writer_.fragments(Place::LeftFragments, type, knobs_.rows, "lefts", left_.tile.layout().depth_outer);
    const Array rights = writer_.fragments(Place::RightFragments, type, knobs_.columns, "rights",
                                           right_.tile.layout().depth_outer);
    const Array sums =
        writer_.fragments(Place::TotalFragments, type, knobs_.rows * knobs_.columns, "sums", false);
    const auto row_of = [&](const Expr& row) { return (worker_row_ * knobs_.rows + row) * kFragment; };
    const auto column_of = [&](const Expr& column) {
      return (worker_column_ * knobs_.columns + column) * kFragment;
    };

    each_unit([&](const Expr&, const Expr&, const Expr& slot) {
      writer_.call(Intrinsic::ClearFragment, {sums[slot]});
    });
    stage_first(steps.begin);
    each_step(steps, steps.end, [&](const Expr& buffer) {
      writer_.unrolled("k", knobs_.depth / fragment_depth, [&](const Expr& k) {
        const auto read = [&](const Expr& fragment, const Stream& from, const Expr& line) {
          writer_.call(Intrinsic::LoadFragment,
                       {fragment, from.at(buffer, line, k * fragment_depth), from.tile.layout().pitch});
        };
        writer_.unrolled("i", knobs_.rows, [&](const Expr& i) { read(lefts[i], left_, row_of(i)); });
        writer_.unrolled("i", knobs_.columns, [&](const Expr& i) { read(rights[i], right_, column_of(i)); });
        each_unit([&](const Expr& row, const Expr& column, const Expr& slot) {
          writer_.call(Intrinsic::MultiplyFragments, {sums[slot], lefts[row], rights[column]});
        });
      });
    });

    // Which thread holds which element of a fragment is not specified, so the totals pass through shared
    // memory.
    writer_.call(Intrinsic::Barrier);
    writer_.reuse_scratch();
    const int64_t pitch = geometry_.total_pitch;
    const Array tile = writer_.scratch(DType::F32, geometry_.rows * pitch, "total_tile");
    each_unit([&](const Expr& row, const Expr& column, const Expr& slot) {
      writer_.call(Intrinsic::StoreFragment,
                   {sums[slot], tile[row_of(row) * pitch + column_of(column)], pitch});
    });
    writer_.call(Intrinsic::Barrier);
    each_total([&](const Expr& run, const Expr& lane, const Expr& slot) {
      const auto [row, column] = place_of(run);
      writer_.store(totals_, slot, tile[row * pitch + column + lane]);
    });
  }

  /// Writes `body` for each unit of a worker. It gets the row, the column, and their number.
  void each_unit(const std::function<void(const Expr&, const Expr&, const Expr&)>& body) {
    writer_.unrolled("row", knobs_.rows, [&](const Expr& row) {
      writer_.unrolled("column", knobs_.columns,
                       [&](const Expr& column) { body(row, column, row * knobs_.columns + column); });
    });
  }

  /// Writes `body` for each of a thread's totals. It gets the run's number, the lane, and the slot.
  void each_total(const std::function<void(const Expr&, const Expr&, const Expr&)>& body) {
    writer_.unrolled("i", geometry_.totals / geometry_.total_run, [&](const Expr& run) {
      writer_.vector(geometry_.total_run,
                     [&](const Expr& lane) { body(run, lane, run * geometry_.total_run + lane); });
    });
  }

  void clear_totals() {
    writer_.unrolled("i", geometry_.totals, [&](const Expr& slot) {
      writer_.store(totals_, slot, te::constant(problem_.total_type(), 0));
    });
  }

  /// The row and the first column, in the block's tile, of a run of a thread's totals.
  std::pair<Expr, Expr> place_of(const Expr& run) const {
    const int64_t length = geometry_.total_run;
    if (problem_.uses_tensor_cores()) {
      const Expr number = run * geometry_.threads + Writer::thread();
      return {floor_div(number, geometry_.columns / length),
              mod(number, geometry_.columns / length) * length};
    }
    const Expr row = floor_div(run, knobs_.columns / length);
    return {
        line_of(floor_div(row, row_run()), row_run(), worker_row_, knobs_.row_workers) + mod(row, row_run()),
        line_of(mod(run, knobs_.columns / length), length, worker_column_, knobs_.column_workers)};
  }

  void write_result() {
    const int64_t length = problem_.columns.longest_run(geometry_.total_run);
    const int64_t parts = geometry_.total_run / length;
    const Expr address = problem_.kernel.output.address(te::as_indices(problem_.form.axes));
    writer_.unrolled("i", geometry_.totals / length, [&](const Expr& i) {
      const auto [in_row, in_column] = place_of(floor_div(i, parts));
      const Expr row = writer_.let("row", left_.along_lines * geometry_.rows + in_row);
      const Expr run = writer_.let(
          "run", floor_div(right_.along_lines * geometry_.columns + in_column, length) + mod(i, parts));
      writer_.when(row < problem_.left.lines.size() && run < problem_.columns.runs(length), [&] {
        writer_.vector(length, [&](const Expr& lane) {
          te::Substitution at = outer_;
          at.merge(problem_.left.lines.at(row));
          at.merge(problem_.columns.at(run, length, lane));
          writer_.store(writer_.output(), te::substitute(address, at),
                        problem_.form.finish(at, totals_[i * length + lane]));
        });
      });
    });
  }

  const Problem& problem_;
  Knobs knobs_;
  Geometry geometry_;
  Writer writer_;
  Array totals_;
  Stream left_;
  Stream right_;

  te::Substitution outer_;
  Expr split_;
  Expr worker_row_;
  Expr worker_column_;
};

}  // namespace

Lowered lower(const Problem& problem, const Knobs& knobs) { return Lowering(problem, knobs).run(); }

}  // namespace sureshot::cuda::contraction
