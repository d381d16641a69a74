#include <cmath>

#include "schedule/attention_sums.h"
#include "schedule/cuda/mma_attention.h"
#include "schedule/cuda/stages.h"
#include "te/visible_keys.h"

namespace sureshot::cuda::mma_attention {
namespace {

using loop::Array;
using loop::Intrinsic;
using loop::Writer;
using te::Attention;
using te::Expr;
using Place = TileStream::Place;

constexpr int64_t kPair = Fragments::kPair;
constexpr int64_t kQuad = Fragments::kQuad;

Expr number(double value) { return te::constant(DType::F32, value); }
Expr exp(const Expr& x) { return te::apply(te::Op::Exp, {x}); }

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        form_(problem.form),
        dot_(problem.dot),
        knobs_(knobs),
        geometry_(problem, knobs),
        writer_(problem.kernel, geometry_.blocks, geometry_.threads),
        scores_(writer_.registers(DType::F32, geometry_.scores.totals(), "scores")),
        mix_(writer_.registers(DType::F32, geometry_.mix.totals(), "mix")),
        peak_(writer_.registers(DType::F32, geometry_.mix.own_rows(), "peak")),
        mass_(writer_.registers(DType::F32, geometry_.mix.own_rows(), "mass")),
        queries_(writer_, problem.kernel, geometry_.queries, "queries",
                 [this](const Expr&) { return Place{at_, query_tile_, 0}; }),
        keys_(
            writer_, problem.kernel, geometry_.keys, "keys",
            [this](const Expr& turn) { return Place{at_, turn, 0}; },
            [this](const Expr& position) { return key_at(position); }),
        values_(writer_, problem.kernel, geometry_.values, "values",
                [this](const Expr& turn) { return Place{at_, column_tile_, turn}; }) {}

  Lowered run() && {
    bind_block();
    const loop::Range seen = visible_turns();
    Stages stages(writer_, {&keys_, &values_}, knobs_.stages, seen);
    stages.fill(&queries_);
    geometry_.mix.clear(writer_, mix_);
    each_row([&](const Expr& row) {
      writer_.store(peak_, row, Attention::least_peak());
      writer_.store(mass_, row, number(0));
    });

    const AttentionSums::Slots slots{
        .each_query = [&](const Writer::Body& body) { each_row(body); },
        .each_mix = [&](const Writer::Body& body) { writer_.unrolled("i", geometry_.mix.totals(), body); },
        .query_of = [&](const Expr& slot) { return geometry_.mix.own_row_at(slot); }};
    AttentionSums(writer_, form_, {peak_, mass_, mix_}, knobs_.keys, loop::kTensorBlock)
        .write(slots, [&](const loop::Range& turns) {
          stages.run({max(turns.begin, seen.begin), min(turns.end, seen.end)}, [&](const Expr& turn) {
            multiply_keys(turn);
            each_row([&](const Expr& row) { weigh(row, turn * knobs_.keys); });
            mix_values(turn);
          });
        });
    if (problem_.queries.is_copied) writer_.call(Intrinsic::AwaitGroups, {0});  // there may have been no turn
    each_row([&](const Expr& row) { conclude(row); });
    return finish(std::move(writer_), {});
  }

 private:
  /// The last queries go first, since under a causal mask they take longest.
  void bind_block() {
    const te::Indices place = te::unflatten(
        Writer::task(), Shape{problem_.batch.size(), geometry_.query_tiles, problem_.column_tiles});
    at_ = problem_.batch.at(writer_.let("batch", place[0]));
    query_tile_ = writer_.let("query_tile", max(Expr(geometry_.query_tiles - 1) - place[1], 0));
    column_tile_ = writer_.let("column_tile", place[2]);
    first_row_ = writer_.let("warp", floor_div(Writer::thread(), kWarp)) * knobs_.rows * dot_.rows;
  }

  loop::Range visible_turns() {
    const Expr first = query_tile_ * geometry_.queries.lines;
    const auto [begin, end] = te::visible_keys(form_, at_, first, first + (geometry_.queries.lines - 1));
    return {writer_.let("first_turn", floor_div(writer_.let("first_key", begin), knobs_.keys)),
            writer_.let("end_turn",
                        end == form_.extents[form_.key]
                            ? Expr(geometry_.turns)
                            : floor_div(writer_.let("end_key", end) + (knobs_.keys - 1), knobs_.keys))};
  }

  void each_row(const Writer::Body& body) { writer_.unrolled("row", geometry_.mix.own_rows(), body); }
  /// Writes `body` for each total that a lane has in one of its rows. It gets the slot.
  void each_in_row(const Fragments& tile, const Expr& row, const Writer::Body& body) {
    writer_.unrolled("i", tile.columns * kPair,
                     [&](const Expr& i) { body(tile.slot(row, floor_div(i, kPair), mod(i, kPair))); });
  }

  Expr query_of(const Expr& row) const {
    return query_tile_ * geometry_.queries.lines + first_row_ + Fragments::row_of(row);
  }

  /// A word of tf32 holds one weight, so a lane's two are 4 steps apart in the left factor. Its pair of
  /// scores is then made for such keys.
  bool has_adjacent_keys() const { return is_half(dot_.first); }
  /// The key of a turn whose score stands at a position of the fragments.
  Expr key_at(const Expr& position) const {
    if (has_adjacent_keys()) return position;
    const te::Indices parts = te::unflatten(position, Shape{knobs_.keys, kQuad, kPair});
    return (parts[0] * kPair + parts[2]) * kQuad + parts[1];
  }

  void multiply_keys(const Expr& turn) {
    const Fragments& tile = geometry_.scores;
    tile.clear(writer_, scores_);
    writer_.unrolled("k", geometry_.keys.depth / dot_.depth, [&](const Expr& k) {
      const Array lefts = queries_.load(0, dot_, k, first_row_, tile.rows, dot_.rows);
      tile.multiply(writer_, scores_, lefts, keys_.load(turn, dot_, k, 0, tile.columns, dot_.columns));
    });
  }

  /// Rows past the last query score it again, and store nothing.
  void score(const Expr& row, const Expr& first_key) {
    const Axes& keys = problem_.keys.matrix.lines;
    const int64_t length = has_adjacent_keys() ? keys.longest_run(kPair) : 1;
    writer_.unrolled("i", geometry_.scores.columns * kPair / length, [&](const Expr& i) {
      const Expr fragment = floor_div(i * length, kPair);
      const Expr half = mod(i * length, kPair);
      const Expr key =
          first_key + key_at(fragment * dot_.columns + Fragments::place_in_quad() * kPair + half);
      writer_.vector(length, [&](const Expr& lane) {
        const Expr slot = geometry_.scores.slot(row, fragment, half + lane);
        te::Substitution at = at_;
        at[form_.query] = min(query_of(row), problem_.extent(form_.query) - 1);
        at[form_.key] = key + lane;
        writer_.store(scores_, slot,
                      guard(key < keys.size(), form_.score_at(at, scores_[slot]), number(-INFINITY)));
      });
    });
  }

  /// Gives each lane of a quad the combination of all their values.
  void share(const Array& value, const Expr& slot,
             const std::function<Expr(const Expr&, const Expr&)>& combine) {
    const Array other = writer_.registers(DType::F32, 1, "other");
    for (int64_t distance = kQuad / 2; distance > 0; distance /= 2) {
      writer_.call(Intrinsic::ShuffleXor, {other[0], value[slot], distance});
      writer_.store(value, slot, combine(value[slot], other[0]));
    }
  }

  /// Turns a row's products into weights.
  void weigh(const Expr& row, const Expr& first_key) {
    const Array shrink = writer_.registers(DType::F32, 1, "shrink");
    writer_.store(shrink, 0, peak_[row]);
    score(row, first_key);
    each_in_row(geometry_.scores, row, [&](const Expr& slot) {
      writer_.store(peak_, row, Attention::higher(peak_[row], scores_[slot]));
    });
    share(peak_, row, Attention::higher);

    writer_.store(shrink, 0, exp(shrink[0] - peak_[row]));
    writer_.store(mass_, row, mass_[row] * shrink[0]);
    each_in_row(geometry_.mix, row,
                [&](const Expr& slot) { writer_.store(mix_, slot, mix_[slot] * form_.mixed(shrink[0])); });
    each_in_row(geometry_.scores, row, [&](const Expr& slot) {
      writer_.store(scores_, slot, exp(scores_[slot] - peak_[row]));
      writer_.store(mass_, row, mass_[row] + scores_[slot]);
    });
  }

  /// A lane's words of the left factor, for the instruction with this number along the keys.
  Array weights_for(const Expr& instruction) {
    const int64_t halves = dot_.rows / kMatrixLines;
    const Shape matrices{knobs_.rows, dot_.depth / problem_.values.chunk(), halves};
    const Array words = writer_.registers(DType::U32, element_count(matrices).value(), "weights");
    writer_.unrolled("i", element_count(matrices).value(), [&](const Expr& i) {
      const te::Indices place = te::unflatten(i, matrices);
      const auto weight = [&](const Expr& fragment, const Expr& half) {
        return te::cast(
            dot_.first,
            form_.mixed(scores_[geometry_.scores.slot(place[0] * halves + place[2], fragment, half)]));
      };
      const Expr fragment = instruction * matrices[1] + place[1];
      writer_.call(Intrinsic::Pack, has_adjacent_keys()
                                        ? std::vector{words[i], weight(fragment, 0), weight(fragment, 1)}
                                        : std::vector{words[i], weight(instruction, place[1])});
    });
    return words;
  }

  void mix_values(const Expr& turn) {
    const Fragments& tile = geometry_.mix;
    writer_.unrolled("k", knobs_.keys / dot_.depth, [&](const Expr& k) {
      const Array lefts = weights_for(k);
      tile.multiply(writer_, mix_, lefts, values_.load(turn, dot_, k, 0, tile.columns, dot_.columns));
    });
  }

  void conclude(const Expr& row) {
    share(mass_, row, std::plus());
    te::Substitution in_range = at_;
    in_range[form_.query] = min(query_of(row), problem_.extent(form_.query) - 1);
    writer_.store(mass_, row, form_.normalizer(in_range, peak_[row], mass_[row]));
    const Axes& columns = problem_.values.matrix.lines;
    const int64_t length = columns.longest_run(kPair);
    const Expr address = problem_.kernel.output.address(te::as_indices(form_.axes));
    const Expr query = writer_.let("query", query_of(row));
    writer_.unrolled("i", geometry_.mix.columns * kPair / length, [&](const Expr& i) {
      const Expr fragment = floor_div(i * length, kPair);
      const Expr half = mod(i * length, kPair);
      const Expr column = column_tile_ * geometry_.values.lines + fragment * dot_.columns +
                          Fragments::place_in_quad() * kPair + half;
      writer_.when(query < problem_.extent(form_.query) && column < columns.size(), [&] {
        writer_.vector(length, [&](const Expr& lane) {
          te::Substitution at = at_;
          at.insert({{form_.query, query}, {form_.column, column + lane}});
          writer_.store(writer_.output(), te::substitute(address, at),
                        form_.finish(at, mix_[geometry_.mix.slot(row, fragment, half + lane)] * mass_[row]));
        });
      });
    });
  }

  const Problem& problem_;
  const Attention& form_;
  const DotInstruction& dot_;
  Knobs knobs_;
  Geometry geometry_;
  Writer writer_;
  Array scores_;
  Array mix_;
  Array peak_;
  Array mass_;  // of this lane's keys, until the end

  te::Substitution at_;
  Expr query_tile_;
  Expr column_tile_;
  Expr first_row_;  // of the warp, in the block's tile
  TileStream queries_;
  TileStream keys_;
  TileStream values_;
};

}  // namespace

Lowered lower(const Problem& problem, const Knobs& knobs) { return Lowering(problem, knobs).run(); }

}  // namespace sureshot::cuda::mma_attention
