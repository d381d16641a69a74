// The schedules of the sketch for few queries, and their costs.

#include "schedule/cpu/decode_attention.h"

#include <algorithm>
#include <cmath>

#include "loop/long_sum.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/sketches.h"
#include "schedule/knob_space.h"
#include "schedule/seen_keys.h"
#include "support/arithmetic.h"
#include "support/cache_line.h"
#include "te/linear.h"

namespace sureshot::cpu {
namespace decode_attention {
namespace {

using te::Expr;

/// Enough for a few on each core of a large machine. One thread merges them all.
constexpr int64_t kMostSplitTasks = 64;

/// A short cache gets up to four small parts, and a long one parts that are four times as large, which take
/// less merging. Their number is even, as that of the cores is.
Dim wanted_parts(const Dim& keys, int64_t part_keys) {
  if (part_keys == 0) return 1;
  return greater(lesser(floor_div(keys, 2 * part_keys), 2), floor_div(keys, 8 * part_keys)) * 2;
}

Shape tile_counts(const Problem& problem, int64_t heads) {
  Shape counts = problem.outer_counts();
  counts.push_back(ceil_div(problem.heads(), heads));
  return counts;
}

/// The vectors of columns that fit beside a tile's weights and one vector of values.
int64_t most_column_vectors(const Target& target, int64_t rows) {
  constexpr int64_t kEnough = 8;  // to hide the latency of a multiply-add with one row
  return std::clamp<int64_t>((target.vector_registers - 1) / rows - 1, 1, kEnough);
}

/// What reading one key's or value's head takes.
struct Line {
  Line(const te::Attention& form, const Expr& factor, int axis) : cost(cost_of(factor, axis)) {
    for (const Expr& load : te::find_all(factor, te::Op::Load)) {
      if (te::depends_on(load, form.key) && te::depends_on(load, axis))
        bytes += static_cast<double>(form.extents[axis].value() * size_of(load.type()));
    }
  }

  VectorCost cost;  // of one vector
  double bytes = 0;
};

/// Whether this sketch takes the place of that for many queries. Their predicted times cannot tell, as those
/// are for operands that are in the caches, which a decoder's keys never are.
bool is_better_served(const Problem& problem) {
  constexpr int64_t kLongKeys = 64;
  constexpr int64_t kMostQueries = 32;  // with more, each key is used often enough to hide its fetch
  const te::Attention& form = problem.form;
  const int64_t queries = problem.kernel.usual_value(form.extents[form.query]);
  const bool runs_along_heads =
      cost_of(form.keys, form.depth).gathers + cost_of(form.values, form.column).gathers == 0;
  return runs_along_heads && queries <= (problem.keys().most() >= kLongKeys ? kMostQueries : 2);
}

class DecodeSpace : public KnobSpace<Knobs> {
 public:
  explicit DecodeSpace(Problem problem)
      : KnobSpace(kDecodeAttention),
        problem_(std::move(problem)),
        footprint_(footprint_of(problem_.kernel)),
        key_(problem_.form, problem_.form.keys, problem_.form.depth),
        value_(problem_.form, problem_.form.values, problem_.form.column),
        score_(cost_of(problem_.form.score, problem_.form.key)),
        visible_share_(visible_share(problem_.kernel, problem_.form, problem_.mask)) {
    // A tile of scores needs a register for each of its totals, for each row's query, and for one key.
    const int64_t most_rows = (problem_.target.vector_registers - 1) / (kTileKeys + 1);
    const int64_t most_keys = problem_.keys().most();
    set_knobs({{"rows", &Knobs::rows, up_to({1, 2, 3, 4, 5, 6}, std::min(problem_.rows, most_rows))},
               {"heads", &Knobs::heads,
                up_to({1, 2, 3, 4, 5, 6, 8, 12, 16}, problem_.kernel.usual_value(problem_.heads()))},
               {"block", &Knobs::block, doublings(8, most_keys, 128)},
               {"part_keys", &Knobs::part_keys, up_to({0, 32, 64, 128}, most_keys / 2)}});
  }

  bool is_valid(const Point& point) const override {
    const Tiling tiling(problem_, read(point));
    const bool is_smallest = tiling.heads == 1 && tiling.block == values_of("block").front();
    const auto workspace_bytes = tiling.parts.room() * tiling.part_floats * size_of(DType::F32);
    // A chain calls its kernels with no workspace.
    return (tiling.part_keys == 0 ||
            (limits().cores != 1 && workspace_bytes > 0 && workspace_bytes <= limits().scratch_bytes)) &&
           (is_smallest || scratch_bytes(tiling) <= limits().scratch_bytes);
  }

  Analysis analyze(const Point& point) const override {
    const Target& target = problem_.target;
    const int64_t judged = problem_.judged_keys(kJudgedKeys);
    const Tiling tiling(problem_, read(point), judged);
    const int64_t tasks = problem_.kernel.usual_value(tiling.parts.tasks());
    const int64_t tiles = problem_.kernel.usual_value(element_count(tiling.counts));
    const int64_t parts = tasks / tiles;
    const double keys = judged;
    const double heads = static_cast<double>(problem_.kernel.usual_value(problem_.heads())) /
                         static_cast<double>(problem_.kernel.usual_value(tiling.counts.back()));
    const double rows = heads * tiling.row_tiles * tiling.rows;
    const double blocks = parts * std::ceil(keys / parts / tiling.block);
    const double run_bytes = heads * (key_.bytes + value_.bytes);

    // Cycles for a tile.
    const double products = keys * heads * tiling.row_tiles * (score_cycles(tiling) + mix_cycles(tiling));
    const double softmax = rows * (keys / problem_.lanes * (cycles_of(score_, target) + kWeightCycles) +
                                   blocks * (kBlockCycles + vectors(problem_.columns)));
    const double ends = parts * (kTaskCycles + rows * (vectors(problem_.depth) + vectors(problem_.columns)));
    const double merging = parts > 1 ? parts * (kArrivalCycles + rows * merge_cycles()) : 0;
    const double jumps = heads < problem_.kernel.usual_value(problem_.heads()) ? keys * kJumpCycles : 0;
    // A block and the next are in the cache together. Nothing hides the wait for the first.
    const double block_bytes = std::min<double>(tiling.block, keys) * run_bytes;
    const double waiting = 2 * block_bytes + scratch_bytes(tiling);
    const double reloads =
        reload_cycles(keys * run_bytes, waiting, target) + block_bytes / kMemoryBytesPerCycle;

    // Queries that are not in one group each read the keys again.
    const double repeats = static_cast<double>(queries_apart());
    const double rereads =
        reload_cycles(keys * run_bytes * (1 - 1 / repeats), tiles / repeats * keys * run_bytes, target);

    const double share =
        visible_share_ * static_cast<double>(problem_.kernel.usual_value(problem_.keys())) / keys;
    const double compute = share * tiles * (products + softmax + ends + merging + jumps + reloads + rereads);
    const double traffic = cycles_of(footprint_, target);
    const bool forgoes_parts = problem_.keys().is_open() && tiling.part_keys == 0;
    const double cycles = overlapped(compute, traffic) * (forgoes_parts ? kUnsplitMargin : 1);
    return {cycles / kCyclesPerMicrosecond,
            tasks,
            {{"rows", tiling.rows},
             {"row_fill", static_cast<double>(problem_.rows) / (tiling.row_tiles * tiling.rows)},
             {"row_tiles", tiling.row_tiles},
             {"column_vectors", vectors(tiling.tile_columns)},
             {"depth_vectors", vectors(problem_.depth)},
             {"block", std::min<double>(tiling.block, keys / parts)},
             {"parts", parts},
             {"run_lines", run_bytes / kCacheLine},
             {"factor_operations", key_.cost.operations + value_.cost.operations},
             {"gathers", key_.cost.gathers + value_.cost.gathers + score_.gathers},
             {"softmax_over_products", softmax / products},
             {"merging_over_products", (ends + merging) / products},
             {"waiting_over_l1", waiting / target.l1_bytes},
             {"bytes_over_l2", footprint_.total() / target.l2_bytes},
             {"traffic_over_compute", traffic / compute},
             {"cycles", cycles}}};
  }

  Lowered lower(const Point& point) const override { return decode_attention::lower(problem_, read(point)); }

 private:
  /// Few enough to tell the sizes of parts apart. What suits these suits a longer cache too.
  static constexpr int64_t kJudgedKeys = 128;
  /// A cache that may grow needs parts, even if so few keys do not.
  static constexpr double kUnsplitMargin = 1.05;
  static constexpr double kWeightCycles = 10;    // a maximum, an exponential and a sum
  static constexpr double kBlockCycles = 50;     // the same across lanes, and so one after the other
  static constexpr double kArrivalCycles = 200;  // the counter comes from another core
  static constexpr double kJumpCycles = 80;      // a key's and a value's, where runs of heads leave gaps

  double vectors(int64_t floats) const { return ceil_div(floats, problem_.lanes); }

  int64_t queries_apart() const {
    const Shape counts = problem_.outer_counts();
    int64_t count = 1;
    for (size_t i = 0; i < counts.size(); ++i) {
      if (!te::depends_on(problem_.form.keys, problem_.outer[i]))
        count *= problem_.kernel.usual_value(counts[i]);
    }
    return count;
  }

  /// For one key of a tile of rows.
  double product_cycles(const Line& line, double rows, double other_loads) const {
    const VectorCost cost{.operations = rows + line.cost.operations,
                          .loads = line.cost.loads + other_loads,
                          .gathers = line.cost.gathers};
    return cycles_of(cost, problem_.target);
  }
  double score_cycles(const Tiling& tiling) const {
    const double across_lanes = 1 + std::log2(problem_.lanes) / 4;
    return vectors(problem_.depth) * product_cycles(key_, tiling.rows, 1.0 * tiling.rows / kTileKeys + 1) +
           tiling.rows * across_lanes;
  }
  double mix_cycles(const Tiling& tiling) const {
    const double weights = tiling.rows / vectors(tiling.tile_columns);
    return std::max(vectors(problem_.columns) * product_cycles(value_, tiling.rows, weights + 1),
                    tiling.column_tiles * kLatency);
  }
  /// For one row of one part, which is stored, and then fetched by another core.
  double merge_cycles() const { return kWeightCycles + 4 * vectors(problem_.columns); }

  int64_t scratch_bytes(const Tiling& tiling) const {
    const int64_t sums = problem_.columns + 1;  // the mix and the mass
    const int64_t carried = problem_.keys().most() > loop::kProductBlock ? 2 * sums + 1 : 0;  // in doubles
    const int64_t floats = problem_.depth + round_up(tiling.block, problem_.lanes) + sums + 2 + carried;
    return tiling.task_rows() * floats * size_of(DType::F32);
  }

  Problem problem_;
  Footprint footprint_;
  Line key_;
  Line value_;
  VectorCost score_;
  double visible_share_;
};

}  // namespace

std::vector<Expr> streams_of(const te::Attention& form, const Expr& factor, int axis) {
  std::vector<Expr> loads = te::find_all(factor, te::Op::Load);
  std::erase_if(loads, [&](const Expr& load) {
    const Expr& address = load.arg(0);
    return te::stride_along(address, axis) != 1 || !te::depends_on(address, form.key) ||
           !te::find_all(address, te::Op::Load).empty();
  });
  return loads;
}

Problem::Problem(te::Kernel flat, te::Attention attention, Target cpu)
    : Decoding(std::move(flat), std::move(attention), /*takes_finite=*/true),
      target(std::move(cpu)),
      lanes(lanes_of(target)) {
  const auto follows = [&](const Expr& factor, int inner, int axis) {
    return std::ranges::any_of(streams_of(form, factor, inner), [&](const Expr& load) {
      return te::stride_along(load.arg(0), axis) == form.extents[inner].value();
    });
  };
  const auto found = std::ranges::find_if(outer, [&](int axis) {
    return follows(form.keys, form.depth, axis) && follows(form.values, form.column, axis) &&
           !moves_mask(axis);
  });
  if (found == outer.end()) return;
  head = *found;
  outer.erase(found);
}

Tiling::Tiling(const Problem& problem, const Knobs& knobs, const Dim& keys)
    : Knobs(knobs),
      row_tiles(ceil_div(problem.rows, rows)),
      column_tiles(ceil_div(problem.columns, problem.lanes * most_column_vectors(problem.target, rows))),
      tile_columns(round_up(ceil_div(problem.columns, column_tiles), problem.lanes)),
      part_floats(round_up(task_rows() * (problem.columns + 2), kLineElements)),
      counts(tile_counts(problem, heads)),
      parts(element_count(counts), wanted_parts(keys, part_keys), kMostSplitTasks) {}

}  // namespace decode_attention

std::unique_ptr<Space> decode_attention_space(const te::Kernel& kernel, const te::Attention& form,
                                              const Target& target) {
  if (!has_few_queries(kernel, form)) return nullptr;
  decode_attention::Problem problem(kernel, form, target);
  return decode_attention::is_better_served(problem)
             ? std::make_unique<decode_attention::DecodeSpace>(std::move(problem))
             : nullptr;
}

}  // namespace sureshot::cpu
