// The attention sketch. A block takes a tile of queries, and a group of threads within a warp takes a few of
// them. The group's members share out first the keys, then the columns:
//
//     stage the queries in shared memory
//     for each block of keys, unless the mask hides it from the whole tile:
//       stage its keys and values
//       scores = score(sum over the depth), in registers; shuffles give each query's peak
//       weights = exp(scores - peak), through shared memory
//       mix = mix * shrink + sum over the block of weights * values, in registers
//     result = epilogue(mix / mass)

#include <cmath>

#include "loop/long_sum.h"
#include "schedule/attention_sums.h"
#include "schedule/cuda/axes.h"
#include "schedule/cuda/sketches.h"
#include "schedule/cuda/work.h"
#include "schedule/footprint.h"
#include "schedule/knob_space.h"
#include "schedule/seen_keys.h"
#include "support/arithmetic.h"

namespace sureshot::cuda {
namespace {

using loop::Array;
using loop::Intrinsic;
using loop::Writer;
using te::Attention;
using te::Expr;

constexpr int64_t kRun = kAccessBytes / sizeof(float);

struct Problem {
  const Dim& extent(int axis) const { return form.extents[axis]; }

  te::Kernel kernel;
  Attention form;
  Gpu gpu;
  te::PositionMask mask{form, /*takes_finite=*/true};
};

struct Knobs {
  int64_t group;    // threads that share queries
  int64_t threads;  // of a block
  int64_t rows;     // a group's queries
  int64_t keys;     // a thread's, in one turn
};

/// The knobs, and the sizes that follow. Lines in shared memory are whole runs, and one more against bank
/// conflicts.
struct Tiling : Knobs {
  Tiling(const Problem& problem, const Knobs& knobs)
      : Knobs(knobs),
        tile(threads / group * rows),
        block(group * keys),
        depth(round_up(problem.extent(problem.form.depth).value(), kRun)),
        columns(ceil_div(problem.extent(problem.form.column).value(), group)),
        tiles(ceil_div(problem.extent(problem.form.query), tile)),
        blocks(tiles * Axes(problem.kernel, problem.form.batch).size()),
        turns(ceil_div(problem.extent(problem.form.key), block)) {}

  int64_t shared_elements() const {
    return (tile + block) * (depth + kRun) + block * columns * group + tile * (block + kRun);
  }

  int64_t tile;   // a block's queries
  int64_t block;  // of keys
  int64_t depth;
  int64_t columns;  // a thread's
  Dim tiles;
  Dim blocks;
  Dim turns;
};

Expr number(double value) { return te::constant(DType::F32, value); }

class Lowering {
 public:
  Lowering(const Problem& problem, const Tiling& tiling)
      : problem_(problem),
        form_(problem.form),
        tiling_(tiling),
        writer_(problem.kernel, tiling.blocks, tiling.threads),
        queries_(shared(tiling.tile, tiling.depth + kRun, "queries")),
        keys_(shared(tiling.block, tiling.depth + kRun, "keys")),
        values_(shared(tiling.block, tiling.columns * tiling.group, "values")),
        weights_(shared(tiling.tile, tiling.block + kRun, "weights")),
        scores_(registers(tiling.rows, tiling.keys, "scores")),
        mix_(registers(tiling.rows, tiling.columns, "mix")),
        peak_(writer_.registers(DType::F32, tiling.rows, "peak")),
        mass_(writer_.registers(DType::F32, tiling.rows, "mass")) {}

  Lowered run() && {
    const Axes batch(problem_.kernel, form_.batch);
    at_ = batch.at(writer_.let("batch", floor_div(Writer::task(), tiling_.tiles)));
    first_query_ = writer_.let("first_query", mod(Writer::task(), tiling_.tiles) * tiling_.tile);
    first_row_ = writer_.let("first_row", floor_div(Writer::thread(), tiling_.group) * tiling_.rows);
    member_ = writer_.let("member", mod(Writer::thread(), tiling_.group));

    stage(queries_, form_.queries, form_.query, first_query_, form_.depth, tiling_.depth);
    SeenKeys seen(writer_, form_, problem_.mask);
    const Expr queries = clamp(Expr(problem_.extent(form_.query)) - first_query_, 1, tiling_.tile);
    seen.write([&] { attend(seen.visible({at_, first_query_, queries})); },
               [&](const Writer::Body& body) { each_peak(body); });
    each_row([&](const Expr& row) { conclude(row); });
    return finish(std::move(writer_), {});
  }

 private:
  struct Matrix {
    Expr operator()(const Expr& row, const Expr& column) const { return array[row * pitch + column]; }

    Array array;
    int64_t rows;
    int64_t pitch;
  };

  Matrix shared(int64_t rows, int64_t pitch, std::string name) {
    return {writer_.scratch(DType::F32, rows * pitch, std::move(name)), rows, pitch};
  }
  Matrix registers(int64_t rows, int64_t pitch, std::string name) {
    return {writer_.registers(DType::F32, rows * pitch, std::move(name)), rows, pitch};
  }
  void set(const Matrix& matrix, const Expr& row, const Expr& column, const Expr& value) {
    writer_.store(matrix.array, row * matrix.pitch + column, value);
  }

  void each_row(const Writer::Body& body) { writer_.unrolled("row", tiling_.rows, body); }
  void each_key(const Writer::Body& body) { writer_.unrolled("key", tiling_.keys, body); }
  void each_column(const Writer::Body& body) { writer_.unrolled("column", tiling_.columns, body); }
  /// The members of a group take neighbouring keys, or columns.
  Expr own(const Expr& number) const { return number * tiling_.group + member_; }

  /// `to[i, j] = source` where `outer` is `first + i` and `inner` is `j`, or zero past either's end.
  void stage(const Matrix& to, const Expr& source, int outer, const Expr& first, int inner, int64_t width) {
    const int64_t run = problem_.extent(inner).value() % kRun == 0 ? kRun : 1;
    const int64_t runs = to.rows * width / run;
    writer_.repeat("i", ceil_div(runs, tiling_.threads), [&](const Expr& turn) {
      const Expr piece = writer_.let("piece", turn * tiling_.threads + Writer::thread());
      const Expr row = writer_.let("line", floor_div(piece, width / run));
      const Expr start = writer_.let("start", mod(piece, width / run)) * run;
      const auto write = [&](const Expr& value) {
        writer_.vector(run, [&](const Expr& lane) {
          te::Substitution at = at_;
          at.insert({{outer, first + row}, {inner, start + lane}});
          set(to, row, start + lane, te::substitute(value, at));
        });
      };
      writer_.when(piece < runs, [&] {
        writer_.when(
            first + row < problem_.extent(outer) && start < problem_.extent(inner), [&] { write(source); },
            [&] { write(number(0)); });
      });
    });
  }

  /// A run from each of some lines in shared memory.
  Matrix fetch(const Matrix& from, int64_t count, const std::function<Expr(const Expr&)>& line,
               const Expr& run, std::string name) {
    const Matrix runs = registers(count, kRun, std::move(name));
    writer_.unrolled("i", count, [&](const Expr& i) {
      writer_.vector(kRun, [&](const Expr& lane) { set(runs, i, lane, from(line(i), run * kRun + lane)); });
    });
    return runs;
  }
  Matrix fetch_rows(const Matrix& from, const Expr& run, std::string name) {
    return fetch(from, tiling_.rows, [&](const Expr& row) { return first_row_ + row; }, run, std::move(name));
  }

  loop::Range turns_within(const loop::Range& turns, const te::KeyRange& keys) const {
    return {max(turns.begin, floor_div(keys.begin, tiling_.block)),
            min(turns.end, floor_div(keys.end + (tiling_.block - 1), tiling_.block))};
  }

  void attend(const te::KeyRange& visible) {
    each_row([&](const Expr& row) {
      writer_.store(peak_, row, Attention::least_peak());
      writer_.store(mass_, row, number(0));
      each_column([&](const Expr& column) { set(mix_, row, column, number(0)); });
    });
    const AttentionSums::Slots slots{
        .each_query = [&](const Writer::Body& body) { each_row(body); },
        .each_mix =
            [&](const Writer::Body& body) { writer_.unrolled("i", tiling_.rows * tiling_.columns, body); },
        .query_of = [&](const Expr& slot) { return floor_div(slot, tiling_.columns); }};
    AttentionSums(writer_, form_, {peak_, mass_, mix_.array}, tiling_.block)
        .write(slots, [&](const loop::Range& turns) {
          const auto [begin, end] = problem_.mask.hides_keys() ? turns_within(turns, visible) : turns;
          writer_.loop("turn", begin, end, [&](const Expr& turn) { take_keys(turn * tiling_.block); });
        });
  }

  /// Of the whole block, whose threads have to agree. The peaks pass through the place of the weights.
  void each_peak(const Writer::Body& body) {
    writer_.call(Intrinsic::Barrier);
    writer_.when(equal(member_, 0),
                 [&] { each_row([&](const Expr& row) { set(weights_, first_row_ + row, 0, peak_[row]); }); });
    writer_.call(Intrinsic::Barrier);
    writer_.repeat("row", tiling_.tile, [&](const Expr& row) { body(weights_(row, 0)); });
    writer_.call(Intrinsic::Barrier);
  }

  void take_keys(const Expr& first) {
    stage(keys_, form_.keys, form_.key, first, form_.depth, tiling_.depth);
    stage(values_, form_.values, form_.key, first, form_.column, values_.pitch);
    writer_.call(Intrinsic::Barrier);
    multiply_keys();
    each_row([&](const Expr& row) { weigh(row, first); });
    writer_.call(Intrinsic::Barrier);
    mix_values();
    if (tiling_.turns != 1) writer_.call(Intrinsic::Barrier);
  }

  void multiply_keys() {
    const auto each_score = [&](const Writer::Body& body) {
      writer_.unrolled("i", tiling_.rows * tiling_.keys, body);
    };
    each_score([&](const Expr& slot) { writer_.store(scores_.array, slot, number(0)); });
    loop::LongSum sum(writer_, scores_.array, {{{tiling_.depth, kRun}}}, loop::kProductBlock);
    sum.write(each_score, [&] {
      sum.each_block(0, {0, tiling_.depth / kRun}, [&](const loop::Range& runs) { add_products(runs); });
    });
  }

  void add_products(const loop::Range& runs) {
    writer_.loop("run", runs.begin, runs.end, [&](const Expr& run) {
      const Matrix left = fetch_rows(queries_, run, "left");
      const Matrix right =
          fetch(keys_, tiling_.keys, [&](const Expr& key) { return own(key); }, run, "right");
      writer_.unrolled("step", kRun, [&](const Expr& step) {
        each_row([&](const Expr& row) {
          each_key([&](const Expr& key) {
            set(scores_, row, key, scores_(row, key) + left(row, step) * right(key, step));
          });
        });
      });
    });
  }

  /// Gives each member of the group the combination of all their values.
  void share(const Array& value, const Expr& slot,
             const std::function<Expr(const Expr&, const Expr&)>& combine) {
    const Array other = writer_.registers(DType::F32, 1, "other");
    for (int64_t distance = tiling_.group / 2; distance > 0; distance /= 2) {
      writer_.call(Intrinsic::ShuffleXor, {other[0], value[slot], distance});
      writer_.store(value, slot, combine(value[slot], other[0]));
    }
  }

  /// Rows past the last query score it again, and store nothing.
  void weigh(const Expr& row, const Expr& first_key) {
    const auto exp = [](const Expr& x) { return te::apply(te::Op::Exp, {x}); };
    const Array shrink = writer_.registers(DType::F32, 1, "shrink");
    writer_.store(shrink, 0, peak_[row]);
    each_key([&](const Expr& key) {
      te::Substitution at = at_;
      at[form_.query] = min(first_query_ + first_row_ + row, problem_.extent(form_.query) - 1);
      at[form_.key] = first_key + own(key);
      set(scores_, row, key,
          guard(at[form_.key] < problem_.extent(form_.key), form_.score_at(at, scores_(row, key)),
                number(-INFINITY)));
      writer_.store(peak_, row, Attention::higher(peak_[row], scores_(row, key)));
    });
    share(peak_, row, Attention::higher);
    writer_.store(shrink, 0, exp(shrink[0] - peak_[row]));
    writer_.store(mass_, row, mass_[row] * shrink[0]);
    each_column(
        [&](const Expr& column) { set(mix_, row, column, mix_(row, column) * form_.mixed(shrink[0])); });
    each_key([&](const Expr& key) {
      set(scores_, row, key, exp(scores_(row, key) - peak_[row]));
      writer_.store(mass_, row, mass_[row] + scores_(row, key));
      set(weights_, first_row_ + row, own(key), form_.mixed(scores_(row, key)));
    });
  }

  void mix_values() {
    writer_.repeat("run", tiling_.block / kRun, [&](const Expr& run) {
      const Matrix left = fetch_rows(weights_, run, "left");
      writer_.unrolled("step", kRun, [&](const Expr& step) {
        each_column([&](const Expr& column) {
          const Array right = writer_.registers(DType::F32, 1, "right");
          writer_.store(right, 0, values_(run * kRun + step, own(column)));
          each_row([&](const Expr& row) {
            set(mix_, row, column, mix_(row, column) + left(row, step) * right[0]);
          });
        });
      });
    });
  }

  void conclude(const Expr& row) {
    share(mass_, row, std::plus());
    te::Substitution in_range = at_;
    in_range[form_.query] = min(first_query_ + first_row_ + row, problem_.extent(form_.query) - 1);
    writer_.store(mass_, row, form_.normalizer(in_range, peak_[row], mass_[row]));
    const Expr address = problem_.kernel.output.address(te::as_indices(form_.axes));
    each_column([&](const Expr& column) {
      te::Substitution at = at_;
      at[form_.query] = first_query_ + first_row_ + row;
      at[form_.column] = own(column);
      writer_.when(
          at[form_.query] < problem_.extent(form_.query) && own(column) < problem_.extent(form_.column), [&] {
            writer_.store(writer_.output(), te::substitute(address, at),
                          form_.finish(at, mix_(row, column) * mass_[row]));
          });
    });
  }

  const Problem& problem_;
  const Attention& form_;
  Tiling tiling_;
  Writer writer_;
  Matrix queries_;
  Matrix keys_;
  Matrix values_;
  Matrix weights_;
  Matrix scores_;
  Matrix mix_;
  Array peak_;
  Array mass_;  // of this thread's keys, until the end

  te::Substitution at_;
  Expr first_query_;  // of the block
  Expr first_row_;    // of the group, in the block
  Expr member_;
};

class AttentionSpace : public KnobSpace<Knobs> {
 public:
  explicit AttentionSpace(Problem problem)
      : KnobSpace(kAttention), problem_(std::move(problem)), footprint_(footprint_of(problem_.kernel)) {
    set_knobs({{"group", &Knobs::group, {8, 16, 32}},
               {"threads", &Knobs::threads, {32, 64, 128, 256}},
               {"rows", &Knobs::rows, {1, 2, 4, 8}},
               {"keys", &Knobs::keys, {1, 2, 4, 8}}});
  }

  bool is_valid(const Point& point) const override {
    return fits(work_of(Tiling(problem_, read(point))), problem_.gpu);
  }

  Analysis analyze(const Point& point) const override {
    const Tiling tiling(problem_, read(point));
    Analysis analysis = cuda::analyze(work_of(tiling), problem_.gpu);
    analysis.estimate_us *= kOptimism;
    analysis.add({{"group", tiling.group},
                  {"rows", tiling.rows},
                  {"keys", tiling.keys},
                  {"turns", problem_.kernel.usual_value(tiling.turns)}});
    return analysis;
  }

  Lowered lower(const Point& point) const override {
    return Lowering(problem_, Tiling(problem_, read(point))).run();
  }

 private:
  Work work_of(const Tiling& tiling) const {
    constexpr double kWeightOperations = 16;
    constexpr double kShuffleOperations = 8;
    const double turns = problem_.kernel.usual_value(tiling.turns);
    const double rows = tiling.rows;
    const double scores = rows * tiling.keys;
    const double width = tiling.depth + tiling.columns * tiling.group;
    const double staged = (turns * tiling.block + tiling.tile) * width;
    const VectorCost score = cost_of(problem_.form.score, problem_.form.key);
    const double in_turn = scores * (tiling.depth + score.operations + kWeightOperations) +
                           rows * ((tiling.block + 1) * tiling.columns + kWeightOperations +
                                   kShuffleOperations * std::log2(tiling.group));
    const double fetched = (rows + kRun * tiling.keys) * tiling.depth / kRun + scores +
                           tiling.block * (rows / kRun + tiling.columns);
    return {.blocks = static_cast<double>(problem_.kernel.usual_value(tiling.blocks)),
            .threads = static_cast<double>(tiling.threads),
            .shared_bytes = static_cast<double>(tiling.shared_elements() * sizeof(float) + 256),
            .registers = 32 + scores + rows * (tiling.columns + 2) + kRun * (rows + tiling.keys),
            .totals = std::min<double>(scores, rows * tiling.columns),
            .operations = turns * in_turn,
            .shared_accesses = turns * fetched + staged / tiling.threads,
            .global_accesses = staged / kRun / tiling.threads + turns * scores * score.accesses(),
            .waits = 1 + turns * (std::ceil(tiling.block * width / kRun / tiling.threads / 4) +
                                  (score.accesses() > 0)),
            .barriers = 3 * turns,
            .block_bytes = (staged + turns * tiling.block * tiling.tile * score.accesses()) * sizeof(float),
            .unique_bytes = footprint_.total()};
  }

  Problem problem_;
  Footprint footprint_;
};

}  // namespace

std::unique_ptr<Space> attention_space(const te::Kernel& kernel, const te::Attention& form, const Gpu& gpu) {
  return std::make_unique<AttentionSpace>(Problem{kernel, form, gpu});
}

}  // namespace sureshot::cuda
