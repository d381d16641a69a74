// The attention sketch. A task takes a tile of queries, which lie along the vectors. So the softmax needs no
// reduction across lanes, and keys and values are broadcast from where they are, with no copy:
//
//     stage the queries as [depth][query]
//     for each block of keys:
//       scores[key][query] = score(sum over the depth)            a few keys at a time, in registers
//       raise the peaks; scores = exp(scores - peak); add to the masses
//       mix[column][query] = mix * shrink + sum over the block    a few columns at a time, in registers
//     result = epilogue(mix / mass)

#include <algorithm>

#include "loop/long_sum.h"
#include "schedule/attention_sums.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/sketches.h"
#include "schedule/knob_space.h"
#include "schedule/panels.h"
#include "support/arithmetic.h"

namespace sureshot::cpu {
namespace {

using loop::Array;
using loop::Piece;
using te::Attention;
using te::Expr;

struct Knobs {
  int64_t vectors;      // of queries
  int64_t rows;         // keys, or columns, whose totals are in registers together
  int64_t block_tiles;  // of `rows` keys each
  int64_t unroll;

  int64_t block() const { return rows * block_tiles; }
};

struct Problem {
  Problem(te::Kernel flat, Attention attention, Target cpu)
      : kernel(std::move(flat)), form(std::move(attention)), target(std::move(cpu)), lanes(lanes_of(target)) {
    const Expr elsewhere = te::cast(DType::F32, form.epilogue) + form.queries + form.keys + form.values;
    biases = weights_across(kernel, {.term = form.score, .epilogue = elsewhere}, form.query);
  }

  const Dim& dim(int axis) const { return form.extents[axis]; }
  int64_t extent(int axis) const { return kernel.usual_value(dim(axis)); }
  int64_t tiles(const Knobs& knobs) const { return ceil_div(extent(form.query), knobs.vectors * lanes); }
  int64_t batches() const { return kernel.usual_count(form.batch); }
  /// Of the tasks, along each of the batch axes and the queries.
  Shape counts(const Knobs& knobs) const {
    Shape all = kernel.program.extents_of(form.batch);
    all.push_back(ceil_div(dim(form.query), knobs.vectors * lanes));
    return all;
  }

  te::Kernel kernel;
  Attention form;
  Target target;
  int64_t lanes;
  std::vector<Expr> biases;  // constants in the score, which are packed with the queries innermost
};

Expr zero() { return te::constant(DType::F32, 0); }

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        form_(problem.form),
        knobs_(knobs),
        width_(knobs.vectors * problem.lanes),
        block_(std::min(knobs.block(), loop::kProductBlock / knobs.rows * knobs.rows)),
        writer_(problem.kernel, element_count(problem.counts(knobs))),
        staged_(writer_.scratch(DType::F32, problem.extent(form_.depth) * width_)),
        scores_(writer_.scratch(DType::F32, room_for_keys() * width_)),
        mix_(writer_.scratch(DType::F32, problem.extent(form_.column) * width_)),
        peak_(writer_.scratch(DType::F32, width_)),
        mass_(writer_.scratch(DType::F32, width_)),
        shrink_(writer_.scratch(DType::F32, width_)),
        sums_(writer_, form_, {peak_, mass_, mix_}, block_) {}

  Lowered run() && {
    te::Indices place = te::unflatten(loop::Writer::task(), problem_.counts(knobs_));
    for (Expr& index : place) index = writer_.hoist(index);
    at_ = te::pair_up(form_.batch, std::span(place).first(form_.batch.size()));

    loop::split(writer_, problem_.dim(form_.query), width_, {place.back(), place.back() + 1},
                loop::Rest::Masked, [&](const Piece& tile) {
                  if (tile.count == tile.size) return attend(tile);
                  // A last tile of any length goes a vector at a time.
                  const int64_t lanes = problem_.lanes;
                  writer_.loop(0, floor_div(tile.count + (lanes - 1), lanes), [&](const Expr& vector) {
                    attend({tile.number, tile.start + vector * lanes, lanes,
                            min(tile.count - vector * lanes, lanes)});
                  });
                });
    return finish(std::move(writer_), std::move(packings_));
  }

 private:
  /// Where a symbol decides the keys, the last tile of them is whole.
  int64_t room_for_keys() const {
    const Dim& keys = problem_.dim(form_.key);
    return keys.is_constant() ? std::min(block_, keys.value()) : block_;
  }

  bool is_masked() const { return queries_.count != queries_.size; }

  void attend(const Piece& queries) {
    queries_ = queries;
    const auto take_keys = [&](const Expr& first, const Expr& keys) {
      multiply_keys(first, keys);
      weigh(first, keys);
      mix_values(first, keys);
    };
    start();
    const AttentionSums::Slots slots{
        .each_query = [&](const loop::Writer::Body& body) { each_lane(body); },
        .each_mix =
            [&](const loop::Writer::Body& body) {
              writer_.loop(0, problem_.extent(form_.column), [&](const Expr& column) {
                each_lane([&](const Expr& lane) { body(column * width_ + lane); });
              });
            },
        .query_of = [&](const Expr& slot) { return mod(slot, width_); }};
    sums_.write(slots, [&](const loop::Range& blocks) {
      const Dim& keys = problem_.dim(form_.key);
      if (keys.is_constant()) {
        return loop::split(writer_, keys, block_, blocks, loop::Rest::Singly,
                           [&](const Piece& piece) { take_keys(piece.start, piece.size); });
      }
      writer_.loop(blocks.begin, blocks.end, [&](const Expr& block) {
        take_keys(block * block_, writer_.let("keys", clamp(Expr(keys) - block * block_, 1, block_)));
      });
    });
    conclude();
  }

  void each_piece(const Expr& extent, int64_t size,
                  const std::function<void(const Expr& start, int64_t size)>& body) {
    loop::split(writer_, extent, size, loop::Rest::Singly,
                [&](const Piece& piece) { body(piece.start, piece.size); });
  }

  /// Whole vectors. The lanes past the last query compute on zeros, and nothing is stored from them.
  void each_lane(const loop::Writer::Body& body) {
    loop::vectorize(writer_, round_up(queries_.size, problem_.lanes), problem_.lanes, body);
  }

  te::Substitution with(std::initializer_list<te::Substitution::value_type> more) const {
    te::Substitution at = at_;
    at.insert(more);
    return at;
  }

  void start() {
    const auto fill = [&](const Array& array, const Expr& row, const Expr& value) {
      each_lane([&](const Expr& lane) { writer_.store(array, row * width_ + lane, value); });
    };
    const auto stage = [&](const Expr& query, const Expr& step) {
      const auto at = with({{form_.query, queries_.start + query}, {form_.depth, step}});
      writer_.store(staged_, step * width_ + query, te::substitute(form_.queries, at));
    };
    writer_.loop(0, problem_.extent(form_.depth), [&](const Expr& step) {
      if (queries_.count != round_up(queries_.size, problem_.lanes)) fill(staged_, step, zero());
      if (!is_masked())
        loop::vectorize(writer_, queries_, problem_.lanes, [&](const Expr& lane) { stage(lane, step); });
    });
    if (is_masked()) {  // single loads are faster than masked gathers
      writer_.loop(0, queries_.count, [&](const Expr& query) {
        writer_.loop(0, problem_.extent(form_.depth), [&](const Expr& step) { stage(query, step); });
      });
    }
    writer_.loop(0, problem_.extent(form_.column), [&](const Expr& column) { fill(mix_, column, zero()); });
    fill(peak_, 0, Attention::least_peak());
    fill(mass_, 0, zero());
  }

  /// `to[row] = from(to[row]) + sum over steps of factor(row, step) * lines[step]`, for each of `rows`. If
  /// only a run knows those, a last tile is filled up with copies of the last row.
  void multiply(const Array& to, const Expr& rows,
                const std::function<Expr(const Expr& old, const Expr& lane)>& from, const Array& lines,
                const Expr& steps, const std::function<Expr(const Expr& row, const Expr& step)>& factor) {
    loop::split(writer_, rows, knobs_.rows, loop::Rest::Masked, [&](const Piece& tile) {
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
      loop::LongSum sum(writer_, totals, {{{steps.as_integer().value_or(block_), knobs_.unroll}}},
                        loop::kProductBlock);
      sum.write(each_slot, [&] {
        sum.each_block(0, {0, floor_div(steps, knobs_.unroll) + 1}, [&](const loop::Range& turns) {
          loop::split(writer_, steps, knobs_.unroll, turns, loop::Rest::Singly, take_steps);
        });
      });
      each_slot([&](const Expr& slot) { writer_.store(to, first * width_ + slot, totals[slot]); });
    });
  }

  void multiply_keys(const Expr& first, const Expr& keys) {
    multiply(
        scores_, keys, [](const Expr&, const Expr&) { return zero(); }, staged_, problem_.extent(form_.depth),
        [&](const Expr& key, const Expr& step) {
          return te::substitute(form_.keys, with({{form_.key, first + key}, {form_.depth, step}}));
        });
  }

  void mix_values(const Expr& first, const Expr& keys) {
    multiply(
        mix_, problem_.extent(form_.column),
        [&](const Expr& old, const Expr& lane) { return old * shrink_[lane]; }, scores_, keys,
        [&](const Expr& column, const Expr& key) {
          return te::substitute(form_.values, with({{form_.key, first + key}, {form_.column, column}}));
        });
  }

  Expr score_of(const Expr& key, const Expr& lane, const Expr& product) {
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
    return te::rewrite(form_.score_at(at, product), [&](const Expr& node) {
      const bool is_bias = node.op() == te::Op::Load && addresses.contains(node.id());
      return is_bias ? node.with_args({addresses.at(node.id())}) : node;
    });
  }

  /// Turns a key's products into scores. A mask is applied in registers, since masked stores are slow.
  void score(const Expr& first, const Expr& key) {
    const Array home = is_masked() ? writer_.registers(DType::F32, width_) : scores_;
    const Expr start = is_masked() ? 0 : key * width_;
    each_lane([&](const Expr& lane) { writer_.store(home, start + lane, scores_[key * width_ + lane]); });
    loop::vectorize(writer_, queries_, problem_.lanes, [&](const Expr& lane) {
      writer_.store(home, start + lane, score_of(first + key, lane, home[start + lane]));
    });
    each_lane([&](const Expr& lane) { writer_.store(scores_, key * width_ + lane, home[start + lane]); });
  }

  void weigh(const Expr& first, const Expr& keys) {
    const Array peak = writer_.registers(DType::F32, width_);
    const Array mass = writer_.registers(DType::F32, width_);
    const auto exp = [](const Expr& x) { return te::apply(te::Op::Exp, {x}); };
    each_lane([&](const Expr& lane) { writer_.store(peak, lane, peak_[lane]); });
    writer_.loop(0, keys, [&](const Expr& key) {
      score(first, key);
      each_lane([&](const Expr& lane) {
        writer_.store(peak, lane, Attention::higher(peak[lane], scores_[key * width_ + lane]));
      });
    });
    each_lane([&](const Expr& lane) {
      writer_.store(shrink_, lane, exp(peak_[lane] - peak[lane]));
      writer_.store(peak_, lane, peak[lane]);
      writer_.store(mass, lane, mass_[lane] * shrink_[lane]);
      writer_.store(shrink_, lane, form_.mixed(shrink_[lane]));
    });
    writer_.loop(0, keys, [&](const Expr& key) {
      each_lane([&](const Expr& lane) {
        const Expr weight = exp(scores_[key * width_ + lane] - peak[lane]);
        writer_.store(mass, lane, mass[lane] + weight);
        writer_.store(scores_, key * width_ + lane, form_.mixed(weight));
      });
    });
    each_lane([&](const Expr& lane) { writer_.store(mass_, lane, mass[lane]); });
  }

  void conclude() {
    each_lane([&](const Expr& lane) { writer_.store(mass_, lane, form_.normalizer(mass_[lane])); });
    const Expr address = problem_.kernel.output.address(te::as_indices(form_.axes));
    writer_.loop(0, queries_.count, [&](const Expr& query) {
      each_piece(problem_.extent(form_.column), problem_.lanes, [&](const Expr& first, int64_t columns) {
        writer_.vector(columns, [&](const Expr& lane) {
          const auto at = with({{form_.query, queries_.start + query}, {form_.column, first + lane}});
          writer_.store(writer_.output(), te::substitute(address, at),
                        form_.finish(at, mix_[(first + lane) * width_ + query] * mass_[query]));
        });
      });
    });
  }

  const Problem& problem_;
  const Attention& form_;
  Knobs knobs_;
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

  // The task.
  te::Substitution at_;
  Piece queries_;
};

class AttentionSpace : public KnobSpace<Knobs> {
 public:
  explicit AttentionSpace(Problem problem)
      : KnobSpace(kAttention), problem_(std::move(problem)), footprint_(footprint_of(problem_.kernel)) {
    const Attention& form = problem_.form;
    set_knobs({{"vectors", &Knobs::vectors,
                up_to({1, 2, 3, 4}, ceil_div(problem_.extent(form.query), problem_.lanes))},
               {"rows", &Knobs::rows, {4, 5, 6, 8, 12}},
               {"block_tiles", &Knobs::block_tiles, doublings(4, ceil_div(problem_.extent(form.key), 4), 64)},
               {"unroll", &Knobs::unroll, {1, 2, 4}}});
  }

  bool is_valid(const Point& point) const override {
    const Knobs knobs = read(point);
    const bool is_smallest = knobs.vectors == 1 && knobs.block_tiles == values_of("block_tiles").front();
    return (knobs.rows + 1) * knobs.vectors < problem_.target.vector_registers &&
           (is_smallest || scratch_bytes(knobs) <= limits().scratch_bytes);
  }

  Analysis analyze(const Point& point) const override {
    const Knobs knobs = read(point);
    const Attention& form = problem_.form;
    const Target& target = problem_.target;
    const int64_t keys = problem_.extent(form.key);
    const int64_t depth = problem_.extent(form.depth);
    const int64_t columns = problem_.extent(form.column);
    const double blocks = ceil_div(keys, knobs.block());
    const int64_t tasks = problem_.batches() * problem_.tiles(knobs);
    const double vectors = problem_.batches() * ceil_div(problem_.extent(form.query), problem_.lanes);
    const double in_tile = vectors / tasks;

    // Cycles for one vector of queries.
    const double products = product_cycles(knobs, in_tile, keys, depth, form.keys) +
                            product_cycles(knobs, in_tile, columns, keys, form.values);
    VectorCost score = cost_of(form.score, form.query);
    score.gathers -= problem_.biases.size();
    const double softmax =
        keys * (cycles_of(score, target) + kWeightCycles) + blocks * (columns + kWeightCycles);
    const double transposing = (depth + columns) * problem_.lanes;
    const double streamed = static_cast<double>(keys) * (depth + columns) * sizeof(float);
    const double compute = vectors * (products + softmax + transposing) + tasks * kTaskCycles;
    const double traffic = cycles_of(footprint_, target) + tasks * reload_cycles(streamed, streamed, target);
    const double cycles = overlapped(compute, traffic);
    return {cycles / kCyclesPerMicrosecond,
            tasks,
            {{"vectors", in_tile},
             {"rows", knobs.rows},
             {"totals_over_registers", in_tile * knobs.rows / target.vector_registers},
             {"unroll", knobs.unroll},
             {"block", std::min(knobs.block(), keys)},
             {"blocks", blocks},
             {"depth", depth},
             {"last_columns", (columns - 1) % knobs.rows + 1},
             {"lane_fill", problem_.batches() * problem_.extent(form.query) / (vectors * problem_.lanes)},
             {"gathers", score.gathers},
             {"score_operations", score.operations},
             {"softmax_over_products", softmax / products},
             {"transposing_over_products", transposing / products},
             {"scratch_over_l1", static_cast<double>(scratch_bytes(knobs)) / target.l1_bytes},
             {"streamed_over_l2", streamed / target.l2_bytes},
             {"traffic_over_compute", traffic / compute},
             {"cycles", cycles}}};
  }

  Lowered lower(const Point& point) const override { return Lowering(problem_, read(point)).run(); }

 private:
  static constexpr double kWeightCycles = 10;  // a maximum, an exponential and a sum

  /// For one of a tile's `vectors` of queries: bound by the multiply-adds, by the loads, or by their latency.
  double product_cycles(const Knobs& knobs, double vectors, int64_t rows, double steps,
                        const Expr& factor) const {
    const double tiles = ceil_div(rows, knobs.rows);
    const double operations = rows * (1 + cost_of(factor, problem_.form.query).operations / vectors);
    const double loads = rows / vectors + tiles;
    const double waits = tiles * kLatency * kOperationsPerCycle / vectors;
    return steps * std::max({operations, loads, waits}) / kOperationsPerCycle;
  }

  int64_t scratch_bytes(const Knobs& knobs) const {
    const Attention& form = problem_.form;
    const int64_t lines = problem_.extent(form.depth) +
                          std::min(knobs.block(), problem_.dim(form.key).most()) +
                          problem_.extent(form.column) + 3;
    return lines * knobs.vectors * problem_.target.vector_bytes;
  }

  Problem problem_;
  Footprint footprint_;
};

}  // namespace

std::unique_ptr<Space> attention_space(const te::Kernel& kernel, const te::Attention& form,
                                       const Target& target) {
  return std::make_unique<AttentionSpace>(Problem(kernel, form, target));
}

}  // namespace sureshot::cpu
