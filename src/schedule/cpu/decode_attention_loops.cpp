// The sketch for attention with few queries. Vectors run along the head, and the rows of a tile are the
// queries that share their keys. A task takes a part of the keys, for some heads that are neighbours in
// memory:
//
//     stage the queries
//     for each block of keys, while the next one's keys and values are prefetched:
//       scores[row][key] = sum over the depth, then across the lanes
//       raise the peaks; scores = exp(score(scores) - peak); add to the masses
//       mix[row][column] = mix * shrink + sum over the block
//     result = epilogue(mix / mass), or else leave the sums to the task that ends last, which merges them

#include <algorithm>
#include <cmath>
#include <ranges>

#include "schedule/cpu/decode_attention.h"
#include "support/arithmetic.h"
#include "support/cache_line.h"

namespace sureshot::cpu::decode_attention {
namespace {

using loop::Array;
using loop::Piece;
using loop::Range;
using loop::Writer;
using te::Attention;
using te::Expr;

/// For each tile of keys, each of the two products prefetches half as many of the next block.
constexpr int64_t kFetchedKeys = kTileKeys / 2;

Expr number(double value) { return te::constant(DType::F32, value); }
Expr exp(const Expr& x) { return te::apply(te::Op::Exp, {x}); }

te::Substitution with(te::Substitution at, std::initializer_list<te::Substitution::value_type> more) {
  at.insert(more);
  return at;
}

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        form_(problem.form),
        tiling_(problem, knobs),
        lanes_(problem.lanes),
        writer_(problem.kernel, tiling_.parts.tasks()),
        queries_(for_each_row(problem.depth)),
        scores_(for_each_row(round_up(tiling_.block, lanes_))),
        mix_(for_each_row(problem.columns)),
        peak_(for_each_row(1)),
        mass_(for_each_row(1)),
        shrink_(for_each_row(1)) {}

  Lowered run() && {
    tiling_.parts.write(writer_, [&](const KeyParts::Share& share) {
      enter(share.tile);
      writer_.when(is_fresh(share), [&] { stage_queries(); });
      start();
      attend(share);
      writer_.when(
          equal(share.parts, 1),
          [&] { each_true_row([&](const Row& row) { conclude(row, own_sums(row.number)); }); },
          [&] { join(share); });
    });
    return finish(std::move(writer_), {});
  }

 private:
  /// An array in scratch, with a line for each of a task's rows.
  struct Matrix {
    Expr operator()(const Expr& row, const Expr& column = 0) const { return array[row * pitch + column]; }

    Array array;
    int64_t pitch;
  };

  struct Row {
    Expr number;  // in the task
    te::Substitution at;
  };

  /// The rows of one head that are in registers together.
  struct Tile {
    Expr number;  // in the task
    Expr first_row;
    te::Substitution at;
  };

  Matrix for_each_row(int64_t pitch) {
    return {writer_.scratch(DType::F32, tiling_.task_rows() * pitch), pitch};
  }
  void set(const Matrix& matrix, const Expr& row, const Expr& column, const Expr& value) {
    writer_.store(matrix.array, row * matrix.pitch + column, value);
  }

  void enter(const Expr& tile) {
    te::Indices place = te::unflatten(tile, tiling_.counts);
    for (Expr& index : place) index = writer_.hoist(index);
    at_ = te::pair_up(problem_.outer, std::span(place).first(problem_.outer.size()));
    first_head_ = place.back() * tiling_.heads;
    heads_ = writer_.let("heads", clamp(Expr(problem_.heads()) - first_head_, 1, tiling_.heads));
  }

  te::Substitution at_head(const Expr& head) const {
    return problem_.head ? with(at_, {{*problem_.head, first_head_ + head}}) : at_;
  }

  void each_tile(const std::function<void(const Tile&)>& body) {
    writer_.loop(0, heads_, [&](const Expr& head) {
      writer_.loop(0, tiling_.row_tiles, [&](const Expr& tile) {
        const Expr number = head * tiling_.row_tiles + tile;
        body({number, number * tiling_.rows, at_head(head)});
      });
    });
  }

  void each_row(int64_t rows_of_head, const std::function<void(const Row&)>& body) {
    writer_.loop(0, heads_, [&](const Expr& head) {
      writer_.loop(0, rows_of_head, [&](const Expr& row) {
        te::Substitution at = problem_.with_row(at_head(head), row);
        for (auto& [axis, index] : at) index = writer_.hoist(index);
        body({head * tiling_.row_tiles * tiling_.rows + row, at});
      });
    });
  }
  /// With the copies that fill a head's last tile, and without.
  void each_row(const std::function<void(const Row&)>& body) {
    each_row(tiling_.row_tiles * tiling_.rows, body);
  }
  void each_true_row(const std::function<void(const Row&)>& body) { each_row(problem_.rows, body); }

  void each_lane(const Writer::Body& body) { writer_.vector(lanes_, body); }
  void each_column(const Writer::Body& body) { loop::vectorize(writer_, problem_.columns, lanes_, body); }

  /// Whether the thread is new to this tile. Otherwise it comes from the part before, which has left the
  /// queries staged and the first block fetched.
  static Expr is_fresh(const KeyParts::Share& share) {
    return Writer::is_first_task() || equal(share.part, 0);
  }

  void stage_queries() {
    each_row([&](const Row& row) {
      loop::vector_loop(writer_, problem_.depth, lanes_, [&](const Expr& step) {
        set(queries_, row.number, step, te::substitute(form_.queries, with(row.at, {{form_.depth, step}})));
      });
    });
  }

  void start() {
    each_row([&](const Row& row) {
      each_column([&](const Expr& column) { set(mix_, row.number, column, number(0)); });
      set(peak_, row.number, 0, Attention::least_peak());
      set(mass_, row.number, 0, number(0));
    });
  }

  void attend(const KeyParts::Share& share) {
    const Range visible = problem_.visible_keys(writer_, at_);
    const std::optional<Expr> doubtful = problem_.mask.doubtful_peak();
    if (!doubtful) return take_keys(share, visible);

    // Under a finite mask, a row that sees no key at all must weigh the hidden ones. So while some row's peak
    // is still doubtful, a part also takes its share of the keys before the visible ones, and then after
    // them. Those add 0 to a row that does see a key.
    const KeyParts::Share busy = share.among_busy(writer_, visible, lanes_);
    const Array is_due = writer_.registers(DType::Bool, 1);
    writer_.store(is_due, 0, te::boolean(true));
    writer_.loop(0, 3, [&](const Expr& stretch) {
      writer_.when(is_due[0], [&] {
        const auto choose = [&](const Expr& seen, const Expr& before, const Expr& after) {
          return writer_.let("edge",
                             select(equal(stretch, 0), seen, select(equal(stretch, 1), before, after)));
        };
        take_keys(busy, {choose(visible.begin, 0, max(visible.begin, visible.end)),
                         choose(visible.end, visible.begin, problem_.keys())});
        writer_.store(is_due, 0, te::boolean(false));
        each_row([&](const Row& row) {
          writer_.store(is_due, 0, is_due[0] || peak_(row.number) <= doubtful.value());
        });
      });
    });
  }

  void take_keys(const KeyParts::Share& share, const Range& keys) {
    const Range own = share.of(writer_, keys, lanes_);
    writer_.when(is_fresh(share), [&] {
      writer_.loop(0, clamp(own.end - own.begin, 0, tiling_.block) * tiling_.heads,
                   [&](const Expr& piece) { prefetch(lines_of(own.begin, piece, tiling_.heads)); });
    });
    const AttentionSums::Slots slots{
        .each_query = [&](const Writer::Body& body) { each_row([&](const Row& row) { body(row.number); }); },
        .each_mix =
            [&](const Writer::Body& body) {
              each_row([&](const Row& row) {
                loop::vector_loop(writer_, problem_.columns, lanes_,
                                  [&](const Expr& column) { body(row.number * mix_.pitch + column); });
              });
            },
        .query_of = [&](const Expr& slot) { return floor_div(slot, mix_.pitch); }};
    // A block's sum starts from zero, and is then a single term.
    const int64_t block = tiling_.block;
    AttentionSums(writer_, form_, {peak_.array, mass_.array, mix_.array}, block,
                  block * (loop::kProductBlock - block))
        .write(slots, [&](const Range& turns) {
          each_turn(writer_, own, turns, block, [&](const Expr& first, const Expr& count) {
            const Expr ahead = writer_.let("ahead", min(first + count, keys.end - count));
            multiply_keys(first, count, ahead);
            each_row([&](const Row& row) { weigh(row, first, count); });
            mix_values(first, count, ahead + writer_.hoist(floor_div(count, kTileKeys)) * kFetchedKeys);
          });
        });
  }

  /// Loads of the cache lines in one piece of the task's keys and values. From the key `first` on, those are
  /// cut into so many `pieces` for each, in the order of their memory. Two streams are faster than one, so
  /// they alternate.
  std::vector<Expr> lines_of(const Expr& first, const Expr& piece, int64_t pieces) {
    const Expr key = writer_.hoist(floor_div(piece, pieces));
    std::multimap<int64_t, Expr> lines;
    for (const auto& [factor, axis] :
         {std::pair(form_.keys, form_.depth), std::pair(form_.values, form_.column)}) {
      const int64_t length = ceil_div(tiling_.heads * form_.extents[axis].value(), pieces);
      const te::Substitution at = with(at_head(0), {{form_.key, first + key}, {axis, 0}});
      for (const Expr& load : streams_of(form_, factor, axis)) {
        const Expr start = te::substitute(load.arg(0), at) + (piece - key * pieces) * length;
        for (int64_t offset = 0; offset < length; offset += kCacheLine / size_of(load.type()))
          lines.emplace(offset, load.with_args({start + offset}));
      }
    }
    const auto loads = std::views::values(lines);
    return {loads.begin(), loads.end()};
  }

  /// Those for one step of a loop that takes `kTileKeys` keys in so many `steps`.
  std::vector<Expr> lines_for_step(const Expr& first, const Expr& step, int64_t steps) {
    std::vector<Expr> lines;
    for (int64_t i = 0; i < kFetchedKeys; ++i)
      std::ranges::move(lines_of(first, step * kFetchedKeys + i, steps), std::back_inserter(lines));
    return lines;
  }

  /// One of so many even shares. A burst of prefetches would stall the arithmetic, and then leave memory
  /// idle.
  void prefetch(const std::vector<Expr>& lines, int64_t share = 0, int64_t shares = 1) {
    for (int64_t i = std::ssize(lines) * share / shares; i < std::ssize(lines) * (share + 1) / shares; ++i)
      writer_.prefetch(writer_.input(lines[i].id()), lines[i].arg(0));
  }

  /// A last tile of keys is filled up with copies of the last.
  void multiply_keys(const Expr& first, const Expr& count, const Expr& ahead) {
    const int64_t tiles = tiling_.heads * tiling_.row_tiles;
    loop::split(writer_, count, kTileKeys, loop::Rest::Masked, [&](const Piece& piece) {
      te::Indices keys;
      for (int64_t i = 0; i < kTileKeys; ++i)
        keys.push_back(first + piece.start + writer_.hoist(min(i, piece.count - 1)));
      each_tile([&](const Tile& tile) {
        const Array totals =
            multiply(tile, keys, lines_for_step(ahead, piece.number * tiles + tile.number, tiles));
        for (int64_t row = 0; row < tiling_.rows; ++row) {
          const Array sums = add_lanes(totals, row * kTileKeys);
          writer_.vector(kTileKeys, [&](const Expr& key) {
            set(scores_, tile.first_row + row, piece.start + key, sums[key]);
          });
        }
      });
    });
  }

  /// For each row and key, a vector whose lanes add up to their product.
  Array multiply(const Tile& tile, const te::Indices& keys, const std::vector<Expr>& lines) {
    const Array totals = zeros(tiling_.rows * kTileKeys * lanes_);
    for (int64_t start = 0; start < problem_.depth; start += lanes_) {
      prefetch(lines, start / lanes_, ceil_div(problem_.depth, lanes_));
      for (int64_t key = 0; key < kTileKeys; ++key) {
        for (int64_t row = 0; row < tiling_.rows; ++row) {
          writer_.vector(std::min(lanes_, problem_.depth - start), [&](const Expr& lane) {
            const auto at = with(tile.at, {{form_.key, keys[key]}, {form_.depth, lane + start}});
            const Expr query = queries_(tile.first_row + row, lane + start);
            const Expr slot = lane + (row * kTileKeys + key) * lanes_;
            writer_.store(totals, slot, totals[slot] + query * te::substitute(form_.keys, at));
          });
        }
      }
      writer_.fence();
    }
    return totals;
  }

  Array zeros(int64_t count) {
    const Array array = writer_.registers(DType::F32, count);
    loop::vectorize(writer_, count, lanes_, [&](const Expr& slot) { writer_.store(array, slot, number(0)); });
    return array;
  }

  /// The sums across each of four vectors, from the one numbered `first` on. Lanes meet within their own 128
  /// bits for as long as they can, since shuffles are cheap there.
  Array add_lanes(const Array& vectors, int64_t first) {
    const auto add_neighbours = [&](const Array& from, int64_t pair, const Array& to, int64_t vector) {
      each_lane([&](const Expr& lane) {
        const Expr slot =
            (pair + mod(floor_div(lane, 2), 2)) * lanes_ + floor_div(lane, 4) * 4 + mod(lane, 2) * 2;
        writer_.store(to, vector * lanes_ + lane, from[slot] + from[slot + 1]);
      });
    };
    const Array pairs = writer_.registers(DType::F32, 2 * lanes_);
    const Array sums = writer_.registers(DType::F32, lanes_);
    add_neighbours(vectors, first, pairs, 0);
    add_neighbours(vectors, first + 2, pairs, 1);
    add_neighbours(pairs, 0, sums, 0);
    return fold(sums, kTileKeys, std::plus());
  }

  /// Combines the halves of a vector, until so many lanes are left.
  Array fold(Array vector, int64_t left, const std::function<Expr(const Expr&, const Expr&)>& combine) {
    for (int64_t half = lanes_ / 2; half >= left; half /= 2) {
      const Array folded = writer_.registers(DType::F32, half);
      writer_.vector(half, [&](const Expr& lane) {
        writer_.store(folded, lane, combine(vector[lane], vector[lane + half]));
      });
      vector = folded;
    }
    return vector;
  }

  /// Turns a row's products into scores, and gives the highest so far. Lanes past the last key get -inf.
  Expr score(const Row& row, const Expr& first, const Expr& count) {
    const Array highest = writer_.registers(DType::F32, lanes_);
    each_lane([&](const Expr& lane) { writer_.store(highest, lane, peak_(row.number)); });
    loop::split(writer_, count, lanes_, loop::Rest::Masked, [&](const Piece& keys) {
      const Array scores = writer_.registers(DType::F32, lanes_);
      each_lane([&](const Expr& lane) { writer_.store(scores, lane, number(-INFINITY)); });
      loop::vectorize(writer_, keys, lanes_, [&](const Expr& lane) {
        const Expr key = keys.start + lane;
        writer_.store(scores, lane,
                      form_.score_at(with(row.at, {{form_.key, first + key}}), scores_(row.number, key)));
      });
      each_lane([&](const Expr& lane) {
        set(scores_, row.number, keys.start + lane, scores[lane]);
        writer_.store(highest, lane, Attention::higher(highest[lane], scores[lane]));
      });
    });
    return fold(highest, 1, Attention::higher)[0];
  }

  void weigh(const Row& row, const Expr& first, const Expr& count) {
    const Expr peak = score(row, first, count);
    const Array mass = zeros(lanes_);
    writer_.loop(0, floor_div(count + (lanes_ - 1), lanes_), [&](const Expr& vector) {
      each_lane([&](const Expr& lane) {
        const Expr weight = exp(scores_(row.number, vector * lanes_ + lane) - peak);
        writer_.store(mass, lane, mass[lane] + weight);
        set(scores_, row.number, vector * lanes_ + lane, form_.mixed(weight));
      });
    });
    const Array shrink = writer_.registers(DType::F32, 1);
    writer_.store(shrink, 0, exp(peak_(row.number) - peak));
    set(mass_, row.number, 0, fold(mass, 1, std::plus())[0] + mass_(row.number) * shrink[0]);
    set(shrink_, row.number, 0, form_.mixed(shrink[0]));
    set(peak_, row.number, 0, peak);
  }

  void mix_values(const Expr& first, const Expr& count, const Expr& ahead) {
    const int64_t passes = tiling_.heads * tiling_.row_tiles * tiling_.column_tiles;
    const Expr steps = writer_.hoist(floor_div(count, kTileKeys));  // of a pass
    each_tile([&](const Tile& tile) {
      const auto take_pass = [&](const Piece& columns) {
        const Array totals = zeros(tiling_.rows * round_up(columns.size, lanes_));
        const Expr step = writer_.hoist((tile.number * tiling_.column_tiles + columns.number) * steps);
        loop::split(writer_, count, kTileKeys, loop::Rest::Singly, [&](const Piece& keys) {
          const auto lines = keys.size == kTileKeys ? lines_for_step(ahead, step + keys.number, passes)
                                                    : std::vector<Expr>();
          for (int64_t i = 0; i < keys.size; ++i) {
            prefetch(lines, i, keys.size);
            add_value(totals, tile, columns, first, keys.start + i);
          }
        });
        each_total(columns, [&](int64_t i, const Expr& column, const Expr& slot) {
          const Expr row = tile.first_row + i;
          set(mix_, row, column, totals[slot] + mix_(row, column) * shrink_(row));
        });
      };
      loop::split(writer_, problem_.columns, tiling_.tile_columns, loop::Rest::Singly, take_pass);
    });
  }

  void add_value(const Array& totals, const Tile& tile, const Piece& columns, const Expr& first,
                 const Expr& key) {
    each_total(columns, [&](int64_t row, const Expr& column, const Expr& slot) {
      const auto at = with(tile.at, {{form_.key, first + key}, {form_.column, column}});
      const Expr weight = scores_(tile.first_row + row, key);
      writer_.store(totals, slot, totals[slot] + weight * te::substitute(form_.values, at));
    });
    writer_.fence();
  }

  /// Of a tile of the mix, in an order that needs only one vector of values at a time.
  void each_total(const Piece& columns,
                  const std::function<void(int64_t row, const Expr& column, const Expr& slot)>& body) {
    for (int64_t start = 0; start < columns.size; start += lanes_) {
      for (int64_t row = 0; row < tiling_.rows; ++row) {
        writer_.vector(std::min(lanes_, columns.size - start), [&](const Expr& lane) {
          body(row, columns.start + start + lane, row * round_up(columns.size, lanes_) + start + lane);
        });
      }
    }
  }

  RowSums own_sums(const Expr& row) const {
    return {peak_(row), mass_(row), [this, row](const Expr& column) { return mix_(row, column); }};
  }

  void join(const KeyParts::Share& share) {
    const Array workspace = writer_.workspace(DType::F32, tiling_.parts.room() * tiling_.part_floats, "sums");
    const auto sums_of = [&](const Expr& task, const Expr& row) -> RowSums {
      const Expr mix = task * tiling_.part_floats + row * problem_.columns;
      const Expr peak = task * tiling_.part_floats + tiling_.task_rows() * problem_.columns + row * 2;
      return {workspace[peak], workspace[peak + 1],
              [=](const Expr& column) { return workspace[mix + column]; }};
    };
    each_true_row([&](const Row& row) {
      const RowSums from = own_sums(row.number);
      const RowSums to = sums_of(Writer::task(), row.number);
      writer_.store(workspace, to.peak.arg(0), from.peak);
      writer_.store(workspace, to.mass.arg(0), from.mass);
      each_column(
          [&](const Expr& column) { writer_.store(workspace, to.mix(column).arg(0), from.mix(column)); });
    });

    const Expr tiles = element_count(tiling_.counts);
    const Array is_last = writer_.registers(DType::Bool, 1);
    writer_.call(loop::Intrinsic::Arrive, {is_last[0], writer_.counters(1)[0], tiles * share.parts});
    writer_.when(is_last[0], [&] {
      writer_.loop(0, min(tiles, tiling_.parts.room()), [&](const Expr& tile) {
        enter(tile);
        each_true_row([&](const Row& row) {
          conclude(row, merge_sums(
                            writer_, form_, share.parts,
                            [&](const Expr& part) { return sums_of(tile * share.parts + part, row.number); },
                            problem_.columns, [&](const Writer::Body& body) { each_column(body); }));
        });
      });
    });
  }

  void conclude(const Row& row, const RowSums& sums) {
    const Array factor = writer_.registers(DType::F32, 1);
    writer_.store(factor, 0, form_.normalizer(row.at, sums.peak, sums.mass));
    const Expr address = problem_.kernel.output.address(te::as_indices(form_.axes));
    each_column([&](const Expr& column) {
      const auto at = with(row.at, {{form_.column, column}});
      writer_.store(writer_.output(), te::substitute(address, at),
                    form_.finish(at, sums.mix(column) * factor[0]));
    });
  }

  const Problem& problem_;
  const Attention& form_;
  Tiling tiling_;
  int64_t lanes_;
  Writer writer_;
  Matrix queries_;
  Matrix scores_;
  Matrix mix_;
  Matrix peak_;
  Matrix mass_;
  Matrix shrink_;

  // The task's tile.
  te::Substitution at_;
  Expr first_head_;
  Expr heads_;
};

}  // namespace

Lowered lower(const Problem& problem, const Knobs& knobs) { return Lowering(problem, knobs).run(); }

}  // namespace sureshot::cpu::decode_attention
