// The sketch for attention with few queries. A block takes a part of the keys, for a tile of the queries that
// share them. Each group of its lanes runs an online softmax of its own, and the group's members read
// neighbouring runs of a key or a value, straight into registers:
//
//     for each of a group's keys:
//       score = sum over a member's runs, and by shuffles over the members
//       raise the peak; mix = mix * shrink + weight * value
//     merge the groups' sums, through shared memory
//     result = epilogue(mix / mass), or else leave the sums to the tile's last block, which merges them

#include <cmath>
#include <numeric>

#include "schedule/cuda/sketches.h"
#include "schedule/cuda/work.h"
#include "schedule/decoding.h"
#include "schedule/footprint.h"
#include "schedule/knob_space.h"
#include "support/arithmetic.h"

namespace sureshot::cuda {
namespace {

using loop::Array;
using loop::Intrinsic;
using loop::Range;
using loop::Writer;
using te::Attention;
using te::Expr;

struct Knobs {
  int64_t group;      // lanes that share a key
  int64_t threads;    // of a block
  int64_t rows;       // of a tile
  int64_t keys;       // a group's, in one turn
  int64_t part_keys;  // the fewest that are worth a block; 0 if the keys are never split
};

/// How a group's members share out the head of a key or of a value.
struct Line {
  Line(const Attention& form, const Expr& factor, int along, int64_t group)
      : axis(along), extent(form.extents[axis].value()) {
    for (const Expr& load : te::find_all(factor, te::Op::Load)) {
      if (te::depends_on(load, axis)) element_bytes = std::max(element_bytes, size_of(load.type()));
    }
    run = std::gcd(extent, kAccessBytes / element_bytes);
    runs = ceil_div(extent, run * group);
  }

  int64_t elements() const { return runs * run; }

  int axis;
  int64_t extent;
  int64_t element_bytes = 1;
  int64_t run = 1;
  int64_t runs = 1;  // a member's
};

/// The knobs, and the sizes that follow.
struct Tiling : Knobs {
  Tiling(const Decoding& problem, const Gpu& gpu, const Knobs& knobs, const Dim& all_keys)
      : Knobs(knobs),
        groups(threads / group),
        key(problem.form, problem.form.keys, problem.form.depth, group),
        value(problem.form, problem.form.values, problem.form.column, group),
        tile_floats(rows * (problem.columns + 2)),
        counts(tile_counts(problem, rows)),
        parts(element_count(counts), part_keys == 0 ? 1 : floor_div(all_keys, part_keys),
              most_split_blocks(gpu, tile_floats)) {}

  static Shape tile_counts(const Decoding& problem, int64_t rows) {
    Shape counts = problem.outer_counts();
    counts.emplace_back(ceil_div(problem.rows, rows));
    return counts;
  }

  static int64_t most_split_blocks(const Gpu& gpu, int64_t tile_floats) {
    constexpr int64_t kMostWorkspaceFloats = 1 << 20;
    constexpr int64_t kBlocksPerMultiprocessor = 4;
    return std::min(kBlocksPerMultiprocessor * gpu.multiprocessors, kMostWorkspaceFloats / tile_floats);
  }

  int64_t turn_keys() const { return groups * keys; }

  int64_t groups;
  Line key;
  Line value;
  int64_t tile_floats;  // of a tile's sums
  Shape counts;         // of the tiles: along each outer axis, and along the rows
  KeyParts parts;
};

Expr number(double value) { return te::constant(DType::F32, value); }
Expr exp(const Expr& x) { return te::apply(te::Op::Exp, {x}); }

class Lowering {
 public:
  Lowering(const Decoding& problem, Tiling tiling)
      : problem_(problem),
        form_(problem.form),
        tiling_(std::move(tiling)),
        writer_(problem.kernel, tiling_.parts.tasks(), tiling_.threads),
        queries_(writer_.registers(DType::F32, tiling_.rows * tiling_.key.elements(), "queries")),
        mix_(writer_.registers(DType::F32, tiling_.rows * tiling_.value.elements(), "mix")),
        peak_(writer_.registers(DType::F32, tiling_.rows, "peak")),
        mass_(writer_.registers(DType::F32, tiling_.rows, "mass")),
        shared_(writer_.scratch(DType::F32, tiling_.groups * tiling_.tile_floats, "group_sums")) {}

  Lowered run() && {
    tiling_.parts.write(writer_, [&](const KeyParts::Share& share) {
      te::Indices place = te::unflatten(share.tile, tiling_.counts);
      for (Expr& index : place) index = writer_.let("place", index);
      at_ = te::pair_up(problem_.outer, std::span(place).first(problem_.outer.size()));
      first_row_ = place.back() * tiling_.rows;
      group_ = writer_.let("group", floor_div(Writer::thread(), tiling_.group));
      member_ = writer_.let("member", mod(Writer::thread(), tiling_.group));

      start();
      attend(share.of(writer_, problem_.visible_keys(writer_, at_), tiling_.groups));
      share_sums();
      writer_.when(
          equal(share.parts, 1),
          [&] { merge(shared_, 0, tiling_.groups, std::bind_front(&Lowering::conclude, this)); },
          [&] { join(share); });
    });
    return finish(std::move(writer_), {});
  }

 private:
  using Use = std::function<void(const Expr& row, const Expr& column, const RowSums& sums)>;

  void each_row(const Writer::Body& body) { writer_.unrolled("row", tiling_.rows, body); }
  void each_key(const Writer::Body& body) { writer_.unrolled("key", tiling_.keys, body); }
  void each_element(const Line& line, const Writer::Body& body) {
    writer_.unrolled("i", line.elements(), body);
  }
  te::Substitution at_row(const Expr& row) const { return problem_.with_row(at_, first_row_ + row); }
  /// Where a member's run with this number starts.
  Expr start_of(const Line& line, const Expr& run) const {
    return (run * tiling_.group + member_) * line.run;
  }

  /// Puts a member's runs of a factor into a line of registers, or zeros where there are none.
  void fetch(const Array& to, const Expr& number_of_line, const Line& line, const Expr& factor,
             te::Substitution at, const Expr& exists) {
    writer_.unrolled("run", line.runs, [&](const Expr& run) {
      const auto write = [&](const Expr& value) {
        writer_.vector(line.run, [&](const Expr& lane) {
          at[line.axis] = start_of(line, run) + lane;
          writer_.store(to, number_of_line * line.elements() + run * line.run + lane,
                        te::substitute(value, at));
        });
      };
      writer_.when(
          exists && start_of(line, run) < line.extent, [&] { write(factor); }, [&] { write(number(0)); });
    });
  }

  void each_mix(const Writer::Body& body) {
    writer_.unrolled("i", tiling_.rows * tiling_.value.elements(), body);
  }

  void start() {
    each_row([&](const Expr& row) {
      fetch(queries_, row, tiling_.key, form_.queries, at_row(row), te::boolean(true));
      writer_.store(peak_, row, Attention::least_peak());
      writer_.store(mass_, row, number(0));
    });
    each_mix([&](const Expr& slot) { writer_.store(mix_, slot, number(0)); });
  }

  void attend(const Range& own) {
    const AttentionSums::Slots slots{
        .each_query = [&](const Writer::Body& body) { each_row(body); },
        .each_mix = [&](const Writer::Body& body) { each_mix(body); },
        .query_of = [&](const Expr& slot) { return floor_div(slot, tiling_.value.elements()); }};
    AttentionSums(writer_, form_, {peak_, mass_, mix_}, tiling_.turn_keys(),
                  tiling_.groups * loop::kProductBlock)
        .write(slots, [&](const Range& turns) {
          each_turn(writer_, own, turns, tiling_.turn_keys(),
                    [&](const Expr& first, const Expr& count) { take_keys(first, count); });
        });
  }

  /// All of a turn's loads start before any of its arithmetic.
  void take_keys(const Expr& first, const Expr& count) {
    const Array keys = writer_.registers(DType::F32, tiling_.keys * tiling_.key.elements(), "keys");
    const Array values = writer_.registers(DType::F32, tiling_.keys * tiling_.value.elements(), "values");
    const auto in_turn = [&](const Expr& key) { return key * tiling_.groups + group_; };
    each_key([&](const Expr& key) {
      te::Substitution at = at_;
      at[form_.key] = first + in_turn(key);
      fetch(keys, key, tiling_.key, form_.keys, at, in_turn(key) < count);
      fetch(values, key, tiling_.value, form_.values, at, in_turn(key) < count);
    });
    each_row([&](const Expr& row) {
      const Array scores = writer_.registers(DType::F32, tiling_.keys, "scores");
      each_key([&](const Expr& key) {
        multiply(scores, row, keys, key);
        te::Substitution at = at_row(row);
        at[form_.key] = first + in_turn(key);
        writer_.store(scores, key,
                      guard(in_turn(key) < count, form_.score_at(at, scores[key]), number(-INFINITY)));
      });
      mix_values(row, scores, values);
    });
  }

  /// Gives each member the whole product.
  void multiply(const Array& scores, const Expr& row, const Array& keys, const Expr& key) {
    const int64_t pitch = tiling_.key.elements();
    writer_.store(scores, key, number(0));
    each_element(tiling_.key, [&](const Expr& i) {
      writer_.store(scores, key, scores[key] + queries_[row * pitch + i] * keys[key * pitch + i]);
    });
    const Array other = writer_.registers(DType::F32, 1, "other");
    for (int64_t distance = tiling_.group / 2; distance > 0; distance /= 2) {
      writer_.call(Intrinsic::ShuffleXor, {other[0], scores[key], distance});
      writer_.store(scores, key, scores[key] + other[0]);
    }
  }

  void mix_values(const Expr& row, const Array& scores, const Array& values) {
    const int64_t pitch = tiling_.value.elements();
    const Array shrink = writer_.registers(DType::F32, 1, "shrink");
    writer_.store(shrink, 0, peak_[row]);
    each_key([&](const Expr& key) { writer_.store(peak_, row, Attention::higher(peak_[row], scores[key])); });
    writer_.store(shrink, 0, exp(shrink[0] - peak_[row]));
    writer_.store(mass_, row, mass_[row] * shrink[0]);
    each_element(tiling_.value, [&](const Expr& i) {
      writer_.store(mix_, row * pitch + i, mix_[row * pitch + i] * form_.mixed(shrink[0]));
    });
    each_key([&](const Expr& key) {
      writer_.store(scores, key, exp(scores[key] - peak_[row]));
      writer_.store(mass_, row, mass_[row] + scores[key]);
      each_element(tiling_.value, [&](const Expr& i) {
        const Expr slot = row * pitch + i;
        writer_.store(mix_, slot, mix_[slot] + form_.mixed(scores[key]) * values[key * pitch + i]);
      });
    });
  }

  /// In an array of tiles' sums, a row's from one column on.
  RowSums sums_in(const Array& array, const Expr& tile, const Expr& row, const Expr& column) const {
    const Expr line = tile * tiling_.tile_floats + row * (problem_.columns + 2);
    return {array[line + problem_.columns], array[line + problem_.columns + 1],
            [=](const Expr& slot) { return array[line + column + slot]; }};
  }

  void put(const Expr& place, const Expr& value) { writer_.store({place.id()}, place.arg(0), value); }

  void share_sums() {
    const Line& line = tiling_.value;
    each_row([&](const Expr& row) {
      const RowSums to = sums_in(shared_, group_, row, 0);
      writer_.when(equal(member_, 0), [&] {
        put(to.peak, peak_[row]);
        put(to.mass, mass_[row]);
      });
      each_element(line, [&](const Expr& i) {
        const Expr column = start_of(line, floor_div(i, line.run)) + mod(i, line.run);
        writer_.when(column < line.extent, [&] { put(to.mix(column), mix_[row * line.elements() + i]); });
      });
    });
    writer_.call(Intrinsic::Barrier);
  }

  /// The block's threads share out the elements of a tile, and merge `count` of the array's sums for each.
  void merge(const Array& array, const Expr& first, const Expr& count, const Use& use) {
    writer_.repeat("i", ceil_div(tiling_.rows * problem_.columns, tiling_.threads), [&](const Expr& turn) {
      const Expr element = turn * tiling_.threads + Writer::thread();
      const Expr row = writer_.let("own_row", floor_div(element, problem_.columns));
      const Expr column = writer_.let("column", mod(element, problem_.columns));
      writer_.when(row < tiling_.rows && first_row_ + row < problem_.rows, [&] {
        const auto sums_of = [&](const Expr& part) { return sums_in(array, first + part, row, column); };
        use(row, column,
            merge_sums(writer_, form_, count, sums_of, 1, [](const Writer::Body& body) { body(0); }));
      });
    });
  }

  void join(const KeyParts::Share& share) {
    const Array workspace = writer_.workspace(DType::F32, tiling_.parts.room() * tiling_.tile_floats, "sums");
    const Array counters = writer_.counters(tiling_.parts.room() / 2);
    const Array is_last = writer_.registers(DType::Bool, 1, "is_last");
    merge(shared_, 0, tiling_.groups, [&](const Expr& row, const Expr& column, const RowSums& sums) {
      const RowSums to = sums_in(workspace, Writer::task(), row, column);
      put(to.mix(0), sums.mix(0));
      writer_.when(equal(column, 0), [&] {
        put(to.peak, sums.peak);
        put(to.mass, sums.mass);
      });
    });
    writer_.call(Intrinsic::Arrive, {is_last[0], counters[share.tile], share.parts});
    writer_.when(is_last[0], [&] {
      merge(workspace, share.tile * share.parts, share.parts, std::bind_front(&Lowering::conclude, this));
    });
  }

  void conclude(const Expr& row, const Expr& column, const RowSums& sums) {
    te::Substitution at = at_row(row);
    at[form_.column] = column;
    const Expr address = problem_.kernel.output.address(te::as_indices(form_.axes));
    writer_.store(writer_.output(), te::substitute(address, at),
                  form_.finish(at, sums.mix(0) * form_.normalizer(at, sums.peak, sums.mass)));
  }

  const Decoding& problem_;
  const Attention& form_;
  Tiling tiling_;
  Writer writer_;
  Array queries_;
  Array mix_;
  Array peak_;
  Array mass_;
  Array shared_;

  te::Substitution at_;
  Expr first_row_;
  Expr group_;
  Expr member_;
};

class DecodeSpace : public KnobSpace<Knobs> {
 public:
  DecodeSpace(Decoding problem, Gpu gpu)
      : KnobSpace(kDecodeAttention),
        problem_(std::move(problem)),
        gpu_(std::move(gpu)),
        footprint_(footprint_of(problem_.kernel)),
        score_(cost_of(problem_.form.score, problem_.form.key)) {
    set_knobs({{"group", &Knobs::group, {32, 16, 8, 4}},
               {"threads", &Knobs::threads, {64, 128, 256}},
               {"rows", &Knobs::rows, up_to({1, 2, 3, 4, 6, 8}, problem_.rows)},
               {"keys", &Knobs::keys, {1, 2, 4}},
               {"part_keys", &Knobs::part_keys, up_to({0, 32, 64, 128, 256}, problem_.keys().most() / 2)}});
  }

  bool is_valid(const Point& point) const override {
    const Tiling tiling = tiling_at(point, problem_.keys());
    return (tiling.part_keys == 0 || tiling.parts.room() > 0) && fits(work_of(point), gpu_);
  }

  Analysis analyze(const Point& point) const override {
    const Tiling tiling = tiling_at(point, judged_keys());
    Analysis analysis = analyze_untimed(work_of(point), gpu_);
    // It is compared with sketches that are judged at the usual number of keys.
    analysis.estimate_us *= static_cast<double>(problem_.kernel.usual_value(problem_.keys())) /
                            static_cast<double>(judged_keys());
    analysis.add({{"group", tiling.group},
                  {"rows", tiling.rows},
                  {"keys", tiling.keys},
                  {"parts", parts_of(tiling)},
                  {"run", tiling.key.run},
                  {"runs", tiling.key.runs}});
    return analysis;
  }

  Lowered lower(const Point& point) const override {
    return Lowering(problem_, tiling_at(point, problem_.keys())).run();
  }

 private:
  int64_t judged_keys() const {
    constexpr int64_t kEnoughToSplit = 512;
    return problem_.judged_keys(kEnoughToSplit);
  }

  Tiling tiling_at(const Point& point, const Dim& keys) const { return {problem_, gpu_, read(point), keys}; }

  int64_t parts_of(const Tiling& tiling) const {
    return problem_.kernel.usual_value(tiling.parts.tasks()) /
           problem_.kernel.usual_value(element_count(tiling.counts));
  }

  Work work_of(const Point& point) const {
    constexpr double kOtherRegisters = 32;
    constexpr double kWeightOperations = 16;
    constexpr double kShuffleOperations = 8;
    constexpr double kLoadsInFlight = 4;
    const Tiling tiling = tiling_at(point, judged_keys());
    const auto& [key, value] = std::tie(tiling.key, tiling.value);
    const double parts = parts_of(tiling);
    const double part_keys = judged_keys() / parts;
    const double turns = std::ceil(part_keys / tiling.turn_keys());
    const double rows = tiling.rows;
    const double scores = turns * tiling.keys * rows;
    const double width = key.elements() + value.elements();
    const double merges = ceil_div(tiling.rows * problem_.columns, tiling.threads);
    const double joined = parts > 1 ? merges * parts : 0;
    const auto bytes_of = [&](const Line& line) {
      const double run_bytes = std::min(line.run * tiling.group, line.extent) * line.element_bytes;
      return line.extent * line.element_bytes * sector_waste(run_bytes);
    };
    return {
        .blocks = static_cast<double>(problem_.kernel.usual_value(tiling.parts.tasks())),
        .threads = static_cast<double>(tiling.threads),
        .shared_bytes = static_cast<double>(tiling.groups * tiling.tile_floats * sizeof(float)),
        .registers = kOtherRegisters + (rows + tiling.keys) * width + 2 * rows + tiling.keys,
        .totals = rows * std::min<double>(tiling.keys, value.elements()),
        .operations = scores * (width + score_.operations + kWeightOperations +
                                kShuffleOperations * std::log2(tiling.group)) +
                      turns * rows * (kWeightOperations + value.elements()) +
                      (merges * tiling.groups + joined) * kWeightOperations,
        .shared_accesses = rows * value.elements() * value.run + 4 * merges * tiling.groups,
        .global_accesses = rows * key.runs + turns * tiling.keys * (key.runs + value.runs) +
                           scores * score_.accesses() + merges + 4 * joined,
        .waits =
            1 + turns * (score_.accesses() > 0 ? 2 : 1) + (parts > 1 ? 2 + 2 * joined / kLoadsInFlight : 0),
        .barriers = parts > 1 ? 3.0 : 1.0,
        .block_bytes = part_keys * (bytes_of(key) + bytes_of(value)) +
                       tiling.tile_floats * sizeof(float) * (parts > 1 ? 2 + parts / 2 : 2),
        .unique_bytes = footprint_.total() * judged_keys() / problem_.kernel.usual_value(problem_.keys())};
  }

  Decoding problem_;
  Gpu gpu_;
  Footprint footprint_;
  VectorCost score_;
};

}  // namespace

std::unique_ptr<Space> decode_attention_space(const te::Kernel& kernel, const te::Attention& form,
                                              const Gpu& gpu) {
  return has_few_queries(kernel, form)
             ? std::make_unique<DecodeSpace>(Decoding(kernel, form, /*takes_finite=*/false), gpu)
             : nullptr;
}

}  // namespace sureshot::cuda
