#include <algorithm>

#include "loop/long_sum.h"
#include "schedule/attention_sums.h"
#include "schedule/cpu/attention.h"
#include "schedule/panels.h"
#include "schedule/seen_keys.h"
#include "support/arithmetic.h"
#include "te/weight.h"

namespace sureshot::cpu::attention {
namespace {

using loop::Array;
using loop::Piece;
using te::Attention;
using te::Expr;

Expr zero() { return te::constant(DType::F32, 0); }

/// Of the tasks, along each of the batch axes and the queries.
Shape task_counts(const Problem& problem, const Tiling& tiling) {
  Shape all = problem.kernel.program.extents_of(problem.form.batch);
  all.push_back(ceil_div(problem.dim(problem.form.query), tiling.tiles * tiling.width));
  return all;
}

/// An array from some element on.
struct Part {
  Expr operator[](const Expr& index) const { return array[start + index]; }

  Array array;
  Expr start;
};

/// The keys or the values. If they are staged, `block` has a row for each key.
struct Factor {
  Expr source;
  int axis;  // the depth or the column
  std::optional<Array> block;
};

class Lowering {
 public:
  Lowering(const Problem& problem, const Tiling& tiling)
      : problem_(problem),
        form_(problem.form),
        tiling_(tiling),
        width_(tiling.width),
        block_(std::min(tiling.block, loop::kProductBlock / tiling.rows * tiling.rows)),
        writer_(problem.kernel, element_count(task_counts(problem, tiling))),
        staged_(for_each_tile(problem.extent(form_.depth))),
        scores_(writer_.scratch(DType::F32, room_for_keys() * width_)),
        mix_(for_each_tile(problem.extent(form_.column))),
        peak_(for_each_tile(1)),
        mass_(for_each_tile(1)),
        shrink_(writer_.scratch(DType::F32, width_)),
        sums_(writer_, form_, {peak_, mass_, mix_}, block_),
        keys_(factor(form_.keys, form_.depth, tiling.stages_keys)),
        values_(factor(form_.values, form_.column, tiling.stages_values)),
        seen_(writer_, form_, problem.mask) {}

  Lowered run() && {
    const Shape counts = task_counts(problem_, tiling_);
    te::Indices place = te::unflatten(loop::Writer::task(), counts);
    for (Expr& index : place) index = writer_.hoist(index);
    at_ = te::pair_up(form_.batch, std::span(place).first(form_.batch.size()));
    const Expr number = problem_.mask.hides_keys() ? balanced(place.back(), counts.back()) : place.back();

    if (tiling_.tiles > 1) {
      attend_to_several(number * tiling_.tiles);
    } else {
      loop::split(
          writer_, problem_.dim(form_.query), width_, {number, number + 1}, loop::Rest::Masked,
          [&](const Piece& tile) { tile.count == tile.size ? attend(tile, 1) : attend_to_rest(tile); });
    }
    return finish(std::move(writer_), std::move(packings_));
  }

 private:
  Array for_each_tile(int64_t lines) { return writer_.scratch(DType::F32, tiling_.tiles * lines * width_); }

  Factor factor(const Expr& source, int axis, bool is_staged) {
    if (!is_staged) return {source, axis};
    return {source, axis, writer_.scratch(DType::F32, room_for_keys() * staged_pitch(problem_.extent(axis)))};
  }

  bool has_fixed_blocks() const {
    return problem_.dim(form_.key).is_constant() && !problem_.mask.hides_keys();
  }

  /// Where only a run counts the keys of a block, the last tile of them is whole.
  int64_t room_for_keys() const {
    return has_fixed_blocks() ? std::min(block_, problem_.dim(form_.key).value()) : block_;
  }

  /// Under a causal mask later queries take longer, and a thread takes a stretch of the tasks. So they come
  /// from the two ends in turn.
  Expr balanced(const Expr& task, const Dim& count) {
    const Expr step = floor_div(task, 2);
    return writer_.let("place", select(equal(mod(task, 2), 0), max(Expr(count - 1) - step, 0), step));
  }

  /// The whole tiles from `first` on, and then a shorter last one if it is among them.
  void attend_to_several(const Expr& first) {
    const Expr queries = problem_.dim(form_.query);
    const Expr whole = floor_div(queries, width_);
    const Expr tiles = writer_.let("tiles", clamp(whole - first, 0, tiling_.tiles));
    writer_.when(tiles > 0, [&] { attend({first, first * width_, width_, tiles * width_}, tiles); });
    const Expr left = writer_.let("left", mod(queries, width_));
    writer_.when(left > 0 && tiles < tiling_.tiles, [&] {
      const Piece rest{whole, whole * width_, left.as_integer().value_or(width_), left};
      rest.count == rest.size ? attend(rest, 1) : attend_to_rest(rest);
    });
  }

  /// A last tile of any length goes as tiles of one vector.
  void attend_to_rest(const Piece& rest) {
    const int64_t lanes = problem_.lanes;
    const Expr vectors = floor_div(rest.count + (lanes - 1), lanes);
    if (tiling_.tiles >= tiling_.vectors && tiling_.tiles > 1)
      return attend({rest.number, rest.start, lanes, rest.count}, writer_.let("vectors", vectors));
    writer_.loop(0, vectors, [&](const Expr& vector) {
      attend({rest.number, rest.start + vector * lanes, lanes, min(rest.count - vector * lanes, lanes)}, 1);
    });
  }

  /// `all` counts the queries of all the tiles, each of which has its size.
  void attend(const Piece& all, const Expr& tiles) {
    all_ = all;
    tiles_ = tiles;
    each_tile([&] { stage_queries(); });
    seen_.write(
        [&] {
          each_tile([&] { start(); });
          take_keys(seen_.visible({at_, all.start, all.count}));
        },
        [&](const loop::Writer::Body& body) {
          each_tile(
              [&] { writer_.loop(0, queries_.count, [&](const Expr& query) { body(own(peak_)[query]); }); });
        });
    each_tile([&] { conclude(); });
  }

  void each_tile(const std::function<void()>& body) {
    const bool are_whole = writer_.simplify(all_.count - tiles_ * all_.size) == 0;
    writer_.loop(0, tiles_, [&](const Expr& tile) {
      const Expr before = tile * all_.size;
      tile_ = tile;
      queries_ = {all_.number + tile, all_.start + before, all_.size, are_whole ? all_.size : all_.count};
      if (!are_whole && tiles_ != 1)
        queries_.count = writer_.let("queries", clamp(all_.count - before, 1, all_.size));
      body();
    });
  }

  /// The present tile's part of an array that has so many lines for each.
  Part own(const Array& array, int64_t lines = 1) const { return {array, tile_ * (lines * width_)}; }
  Part own_queries() const { return own(staged_, problem_.extent(form_.depth)); }
  Part own_mix() const { return own(mix_, problem_.extent(form_.column)); }
  void set(const Part& part, const Expr& index, const Expr& value) {
    writer_.store(part.array, part.start + index, value);
  }

  bool is_masked() const { return queries_.count != queries_.size; }

  /// Whole vectors. The lanes past the last query compute on zeros, and nothing is stored from them.
  void each_lane(const loop::Writer::Body& body) {
    loop::vectorize(writer_, round_up(queries_.size, problem_.lanes), problem_.lanes, body);
  }

  void fill(const Part& part, const Expr& line, const Expr& value) {
    each_lane([&](const Expr& lane) { set(part, line * width_ + lane, value); });
  }

  te::Substitution with(std::initializer_list<te::Substitution::value_type> more) const {
    te::Substitution at = at_;
    at.insert(more);
    return at;
  }

  void stage_queries() {
    const auto stage = [&](const Expr& query, const Expr& step) {
      const auto at = with({{form_.query, queries_.start + query}, {form_.depth, step}});
      set(own_queries(), step * width_ + query, te::substitute(form_.queries, at));
    };
    // Queries that are rotated load several times what they store, so their vectors follow the loads.
    const bool is_along_depth = te::find_all(form_.queries, te::Op::Load).size() > 1;
    writer_.loop(0, problem_.extent(form_.depth), [&](const Expr& step) {
      if (queries_.count != round_up(queries_.size, problem_.lanes)) fill(own_queries(), step, zero());
      if (!is_masked() && !is_along_depth)
        loop::vectorize(writer_, queries_, problem_.lanes, [&](const Expr& lane) { stage(lane, step); });
    });
    if (is_along_depth) {
      writer_.loop(0, queries_.count, [&](const Expr& query) {
        along(form_.depth, [&](const Expr& step) { stage(query, step); });
      });
    } else if (is_masked()) {  // single loads are faster than masked gathers
      writer_.loop(0, queries_.count, [&](const Expr& query) {
        writer_.loop(0, problem_.extent(form_.depth), [&](const Expr& step) { stage(query, step); });
      });
    }
  }

  void start() {
    writer_.loop(0, problem_.extent(form_.column),
                 [&](const Expr& column) { fill(own_mix(), column, zero()); });
    fill(own(peak_), 0, Attention::least_peak());
    fill(own(mass_), 0, zero());
  }

  AttentionSums::Slots slots() {
    const int64_t columns = problem_.extent(form_.column);
    const auto each_query = [this](const loop::Writer::Body& body) {
      each_tile([&] { each_lane([&](const Expr& lane) { body(own(peak_).start + lane); }); });
    };
    const auto each_mix = [this, columns](const loop::Writer::Body& body) {
      each_tile([&] {
        writer_.loop(0, columns, [&](const Expr& column) {
          each_lane([&](const Expr& lane) { body(own_mix().start + column * width_ + lane); });
        });
      });
    };
    return {each_query, each_mix, [this](const Expr& slot) { return own(peak_).start + mod(slot, width_); }};
  }

  void take_keys(const te::KeyRange& visible) {
    const Dim& keys = problem_.dim(form_.key);
    sums_.write(slots(), [&](const loop::Range& blocks) {
      if (has_fixed_blocks()) {
        return loop::split(writer_, keys, block_, blocks, loop::Rest::Singly,
                           [&](const Piece& piece) { take_block(piece.start, piece.size); });
      }
      if (!problem_.mask.hides_keys()) {
        return writer_.loop(blocks.begin, blocks.end, [&](const Expr& block) {
          take_block(block * block_, writer_.let("keys", clamp(Expr(keys) - block * block_, 1, block_)));
        });
      }
      writer_.loop(max(blocks.begin, floor_div(visible.begin, block_)),
                   min(blocks.end, floor_div(visible.end + (block_ - 1), block_)), [&](const Expr& block) {
                     within(visible, block * block_, block_,
                            [&](const Expr& first, const Expr& count) { take_block(first, count); });
                   });
    });
  }

  /// Writes `body` for those of some keys that lie in a range, if there are any.
  void within(const te::KeyRange& range, const Expr& first, const Expr& count,
              const std::function<void(const Expr& first, const Expr& count)>& body) {
    const Expr begin = writer_.let("begin", max(first, range.begin));
    const Expr end = writer_.let("end", min(first + count, range.end));
    writer_.when(begin < end, [&] { body(begin, writer_.let("keys", clamp(end - begin, 1, block_))); });
  }

  void take_block(const Expr& first, const Expr& keys) {
    first_staged_ = first;
    stage(keys_, keys);
    stage(values_, keys);
    const auto take = [&](const Expr& begin, const Expr& count) {
      multiply_keys(begin, count);
      weigh(begin, count);
      mix_values(begin, count);
    };
    each_tile([&] {
      if (tiles_ == 1 || !problem_.mask.hides_keys()) return take(first, keys);
      within(seen_.visible({at_, queries_.start, queries_.count}), first, keys, take);
    });
  }

  void stage(const Factor& factor, const Expr& keys) {
    if (!factor.block) return;
    const int64_t pitch = staged_pitch(problem_.extent(factor.axis));
    writer_.loop(0, keys, [&](const Expr& key) {
      along(factor.axis, [&](const Expr& index) {
        const auto at = with({{form_.key, first_staged_ + key}, {factor.axis, index}});
        writer_.store(factor.block.value(), key * pitch + index, te::substitute(factor.source, at));
      });
    });
  }

  /// Vectors over the depth or the columns.
  void along(int axis, const loop::Writer::Body& body) {
    constexpr int64_t kUnrolled = 8;
    each_piece(problem_.extent(axis), kUnrolled * problem_.lanes, [&](const Expr& first, int64_t size) {
      loop::vectorize(writer_, size, problem_.lanes, [&](const Expr& lane) { body(first + lane); });
    });
  }

  Expr element_of(const Factor& factor, const Expr& key, const Expr& index) const {
    if (!factor.block) return te::substitute(factor.source, with({{form_.key, key}, {factor.axis, index}}));
    return (*factor.block)[(key - first_staged_) * staged_pitch(problem_.extent(factor.axis)) + index];
  }

  void each_piece(const Expr& extent, int64_t size,
                  const std::function<void(const Expr& start, int64_t size)>& body) {
    loop::split(writer_, extent, size, loop::Rest::Singly,
                [&](const Piece& piece) { body(piece.start, piece.size); });
  }

  /// `to[row] = from(to[row]) + sum over steps of factor(row, step) * lines[step]`, for each of `rows`. If
  /// only a run knows those, a last tile is filled up with copies of the last row.
  void multiply(const Part& to, const Expr& rows,
                const std::function<Expr(const Expr& old, const Expr& lane)>& from, const Part& lines,
                const Expr& steps, const std::function<Expr(const Expr& row, const Expr& step)>& factor) {
    loop::split(writer_, rows, tiling_.rows, loop::Rest::Masked, [&](const Piece& tile) {
      const Expr& first = tile.start;
      const int64_t count = tile.size;
      te::Indices sources;
      for (int64_t row = 0; row < count; ++row)
        sources.push_back(first + (tile.count == count ? row : writer_.hoist(min(row, tile.count - 1))));
      const Array totals = writer_.registers(DType::F32, count * width_);
      const auto each_total = [&](const std::function<void(int64_t, const Expr&, const Expr&)>& body) {
        for (int64_t row = 0; row < count; ++row)
          each_lane([&](const Expr& lane) { body(row, lane, lane + row * width_); });
      };
      each_total([&](int64_t, const Expr& lane, const Expr& slot) {
        writer_.store(totals, slot, from(to[first * width_ + slot], lane));
      });
      const auto each_slot = [&](const loop::Writer::Body& body) {
        each_total([&](int64_t, const Expr&, const Expr& slot) { body(slot); });
      };
      const auto take_steps = [&](const Piece& piece) {
        for (int64_t i = 0; i < piece.size; ++i) {
          const Expr step = piece.start + i;
          each_total([&](int64_t row, const Expr& lane, const Expr& slot) {
            writer_.store(totals, slot,
                          totals[slot] + factor(sources[row], step) * lines[step * width_ + lane]);
          });
          writer_.fence();
        }
      };
      loop::LongSum sum(writer_, totals, {{{steps.as_integer().value_or(block_), tiling_.unroll}}},
                        loop::kProductBlock);
      sum.write(each_slot, [&] {
        sum.each_block(0, {0, floor_div(steps, tiling_.unroll) + 1}, [&](const loop::Range& turns) {
          loop::split(writer_, steps, tiling_.unroll, turns, loop::Rest::Singly, take_steps);
        });
      });
      each_slot([&](const Expr& slot) { set(to, first * width_ + slot, totals[slot]); });
    });
  }

  void multiply_keys(const Expr& first, const Expr& keys) {
    multiply(
        {scores_}, keys, [](const Expr&, const Expr&) { return zero(); }, own_queries(),
        problem_.extent(form_.depth),
        [&](const Expr& key, const Expr& step) { return element_of(keys_, first + key, step); });
  }

  void mix_values(const Expr& first, const Expr& keys) {
    multiply(
        own_mix(), problem_.extent(form_.column),
        [&](const Expr& old, const Expr& lane) { return old * shrink_[lane]; }, {scores_}, keys,
        [&](const Expr& column, const Expr& key) { return element_of(values_, first + key, column); });
  }

  Expr score_of(const Expr& formula, const Expr& key, const Expr& lane, const Expr& product) {
    const te::Substitution at = with({{form_.query, queries_.start + lane}, {form_.key, key}});
    std::map<int, Expr> addresses;
    for (const Expr& bias : problem_.biases) {
      Panels panels{.column = form_.query, .width = width_};
      for (const int axis : te::variables_in(bias)) {
        if (axis != form_.query) (axis == form_.key ? panels.depth : panels.outer).push_back(axis);
      }
      packings_[bias.id()] = panels.packing({form_.extents}, bias);
      addresses[bias.id()] = panels.address({form_.extents}, at, queries_.number, lane);
    }
    return te::rewrite(te::Pointwise{.epilogue = formula}.finish(at, product), [&](const Expr& node) {
      const bool is_bias = node.op() == te::Op::Load && addresses.contains(node.id());
      return is_bias ? node.with_args({addresses.at(node.id())}) : node;
    });
  }

  /// Turns a key's products into scores. A mask is applied in registers, since masked stores are slow.
  void score(const Expr& formula, const Expr& first, const Expr& key) {
    const Array home = is_masked() ? writer_.registers(DType::F32, width_) : scores_;
    const Expr start = is_masked() ? 0 : key * width_;
    each_lane([&](const Expr& lane) { writer_.store(home, start + lane, scores_[key * width_ + lane]); });
    loop::vectorize(writer_, queries_, problem_.lanes, [&](const Expr& lane) {
      writer_.store(home, start + lane, score_of(formula, first + key, lane, home[start + lane]));
    });
    each_lane([&](const Expr& lane) { writer_.store(scores_, key * width_ + lane, home[start + lane]); });
  }

  /// Scores the keys, and raises the peaks to them. Those that the whole tile sees are not compared.
  void score_keys(const Expr& first, const Expr& keys, const Array& peak) {
    const auto take = [&](const Expr& formula, const Expr& begin, const Expr& end) {
      writer_.loop(begin, end, [&](const Expr& key) {
        score(formula, first, key);
        each_lane([&](const Expr& lane) {
          writer_.store(peak, lane, Attention::higher(peak[lane], scores_[key * width_ + lane]));
        });
      });
    };
    if (!problem_.mask.hides_keys()) return take(form_.score, 0, keys);
    const te::KeyRange clear = seen_.clear({at_, queries_.start, queries_.count});
    const Expr begin = clear.begin == 0 ? 0 : writer_.let("first_clear", clamp(clear.begin - first, 0, keys));
    const Expr end = writer_.let("end_clear", clamp(clear.end - first, begin, keys));
    take(form_.score, 0, begin);
    take(problem_.mask.clear_score(), begin, end);
    take(form_.score, end, keys);
  }

  void weigh(const Expr& first, const Expr& keys) {
    const Array peak = writer_.registers(DType::F32, width_);
    const Array mass = writer_.registers(DType::F32, width_);
    const auto exp = [](const Expr& x) { return te::apply(te::Op::Exp, {x}); };
    // The shorter exponential would serve any schedule, but would outdate the timings of these.
    const bool is_as_recorded = tiling_.tiles == 1 && !problem_.mask.hides_keys();
    each_lane([&](const Expr& lane) { writer_.store(peak, lane, own(peak_)[lane]); });
    score_keys(first, keys, peak);
    each_lane([&](const Expr& lane) {
      writer_.store(shrink_, lane, exp(own(peak_)[lane] - peak[lane]));
      set(own(peak_), lane, peak[lane]);
      writer_.store(mass, lane, own(mass_)[lane] * shrink_[lane]);
      writer_.store(shrink_, lane, form_.mixed(shrink_[lane]));
    });
    writer_.loop(0, keys, [&](const Expr& key) {
      each_lane([&](const Expr& lane) {
        const Expr below = scores_[key * width_ + lane] - peak[lane];
        const Expr weight = is_as_recorded ? exp(below) : te::exp_below_zero(below);
        writer_.store(mass, lane, mass[lane] + weight);
        writer_.store(scores_, key * width_ + lane, form_.mixed(weight));
      });
    });
    each_lane([&](const Expr& lane) { set(own(mass_), lane, mass[lane]); });
  }

  void conclude() {
    const Part mass = own(mass_);
    each_lane([&](const Expr& lane) {
      const auto at = with({{form_.query, queries_.start + min(lane, queries_.count - 1)}});
      set(mass, lane, form_.normalizer(at, own(peak_)[lane], mass[lane]));
    });
    const Expr address = problem_.kernel.output.address(te::as_indices(form_.axes));
    writer_.loop(0, queries_.count, [&](const Expr& query) {
      each_piece(problem_.extent(form_.column), problem_.lanes, [&](const Expr& first, int64_t columns) {
        writer_.vector(columns, [&](const Expr& lane) {
          const auto at = with({{form_.query, queries_.start + query}, {form_.column, first + lane}});
          writer_.store(writer_.output(), te::substitute(address, at),
                        form_.finish(at, own_mix()[(first + lane) * width_ + query] * mass[query]));
        });
      });
    });
  }

  const Problem& problem_;
  const Attention& form_;
  Tiling tiling_;
  int64_t width_;
  int64_t block_;  // of keys: no more than a sum may take in a row
  loop::Writer writer_;
  std::map<int, te::Packing> packings_;
  Array staged_;
  Array scores_;
  Array mix_;
  Array peak_;
  Array mass_;
  Array shrink_;
  AttentionSums sums_;
  Factor keys_;
  Factor values_;
  SeenKeys seen_;

  // The task.
  te::Substitution at_;
  Piece all_;
  Expr tiles_;
  Expr first_staged_;  // of the keys

  // The tile.
  Expr tile_;
  Piece queries_;
};

}  // namespace

Lowered lower(const Problem& problem, const Tiling& tiling) { return Lowering(problem, tiling).run(); }

}  // namespace sureshot::cpu::attention
