// The sketch for products of few rows, whose time is that of reading the weights. A group of lanes takes a
// few columns, and its members read neighbouring runs of each, straight into registers:
//
//     for each of a member's runs along the depth:
//       totals += rows' runs * columns' runs, four bytes at a time if they are bytes
//     shuffles add up the group's totals
//     result = epilogue(totals)
//
// Where the sum has two levels, a member takes whole blocks.

#include <cmath>
#include <numeric>

#include "loop/long_sum.h"
#include "schedule/cuda/product.h"
#include "schedule/cuda/run.h"
#include "schedule/cuda/sketches.h"
#include "schedule/cuda/work.h"
#include "schedule/knob_space.h"
#include "support/arithmetic.h"
#include "target/dot.h"

namespace sureshot::cuda {
namespace {

using loop::Array;
using loop::Intrinsic;
using loop::Writer;
using te::Expr;

constexpr int64_t kMostRows = 8;
constexpr int64_t kLongestRun = 32;

struct Knobs {
  int64_t group;    // lanes that share columns
  int64_t threads;  // of a block
  int64_t rows;     // a group's
  int64_t columns;
  int64_t run;  // steps of the depth that a member takes at once
};

/// The knobs, and the sizes that follow.
struct Tiling : Knobs {
  Tiling(const Product& product, const Knobs& knobs)
      : Knobs(knobs),
        dot(product.has_bytes() && run % kWordBytes == 0
                ? thread_dot_of(product.gpu, product.left.value.type(), product.right.value.type())
                : nullptr),
        share(product.block().value_or(run)),
        turns(ceil_div(product.depth.size(), share * group)),
        row_tiles(ceil_div(product.rows.size(), rows)),
        column_tiles(ceil_div(product.columns.size(), threads / group * columns)),
        blocks(product.outer.size() * column_tiles * row_tiles) {}

  /// The instructions that multiply two runs.
  int64_t products() const { return dot != nullptr ? run / dot->depth : run; }

  const DotInstruction* dot;  // null for plain multiply-adds
  int64_t share;              // steps of a member in one turn
  Dim turns;
  Dim row_tiles;
  Dim column_tiles;
  Dim blocks;
};

class Lowering {
 public:
  Lowering(const Product& product, const Tiling& tiling)
      : product_(product),
        tiling_(tiling),
        writer_(product.kernel, tiling.blocks, tiling.threads),
        totals_(declare(product.form.total_type(), "totals")) {}

  Lowered run() && {
    const te::Indices place =
        te::unflatten(Writer::task(), Shape{product_.outer.size(), tiling_.column_tiles, tiling_.row_tiles});
    outer_ = product_.outer.at(writer_.let("outer", place[0]));
    first_row_ = writer_.let("tile_row", place[2]) * tiling_.rows;
    first_column_ = writer_.let("group", place[1] * (tiling_.threads / tiling_.group) +
                                             floor_div(Writer::thread(), tiling_.group)) *
                    tiling_.columns;
    member_ = writer_.let("member", mod(Writer::thread(), tiling_.group));

    accumulate();
    add_up_group();
    writer_.when(equal(member_, 0), [&] {
      each_total([&](const Expr& row, const Expr& column, const Expr& slot) {
        product_.finish(writer_, outer_, first_row_ + row, first_column_ + column, 1,
                        [&](const Expr&) { return totals_[slot]; });
      });
    });
    return finish(std::move(writer_), product_.packings);
  }

 private:
  Array declare(DType type, const std::string& name) {
    return writer_.registers(type, tiling_.rows * tiling_.columns, name);
  }
  void each_slot(const Writer::Body& body) { writer_.unrolled("i", tiling_.rows * tiling_.columns, body); }
  void each_total(const std::function<void(const Expr& row, const Expr& column, const Expr& slot)>& body) {
    each_slot(
        [&](const Expr& slot) { body(floor_div(slot, tiling_.columns), mod(slot, tiling_.columns), slot); });
  }
  void clear(const Array& sums) {
    each_slot([&](const Expr& slot) { writer_.store(sums, slot, te::constant(sums.type, 0)); });
  }

  void accumulate() {
    clear(totals_);
    const int64_t terms = product_.block() ? 1 : tiling_.run;
    loop::LongSum sum(writer_, totals_, {{{tiling_.turns * terms, terms}}},
                      is_float(totals_.type) ? loop::kProductBlock : INT64_MAX);
    sum.write([&](const Writer::Body& body) { each_slot(body); },
              [&] {
                sum.each_block(0, {0, tiling_.turns}, [&](const loop::Range& turns) {
                  writer_.loop("turn", turns.begin, turns.end, [&](const Expr& turn) {
                    const Expr number = writer_.let("number", turn * tiling_.group + member_);
                    product_.block() ? add_block(number) : multiply(totals_, number);
                  });
                });
              });
  }

  void add_block(const Expr& block) {
    writer_.when(block * tiling_.share < product_.depth.size(), [&] {
      const Array sums = declare(product_.form.term.type(), "sums");
      const int64_t runs = tiling_.share / tiling_.run;
      clear(sums);
      writer_.unrolled("run", runs, [&](const Expr& run) { multiply(sums, block * runs + run); });
      each_total([&](const Expr& row, const Expr& column, const Expr& slot) {
        writer_.store(totals_, slot,
                      totals_[slot] + product_.block_term(outer_, first_row_ + row, first_column_ + column,
                                                          block, sums[slot]));
      });
    });
  }

  /// The run with this number, of each of some lines.
  Array fetch(const Matrix& matrix, const Expr& first, int64_t lines, const Expr& number,
              const std::string& name) {
    const DType type = matrix.value.type();
    const Array all =
        writer_.registers(tiling_.dot != nullptr ? DType::U32 : type, lines * tiling_.products(), name + "s");
    for (int64_t i = 0; i < lines; ++i) {
      const Run run(writer_, product_.kernel,
                    matrix.run(outer_, Matrix::Way::AlongDepth, first + i, number, tiling_.run),
                    name + "_fetched");
      tiling_.dot != nullptr ? run.pack(all, i * tiling_.products(), type)
                             : run.store(all, i * tiling_.products());
    }
    return all;
  }

  void multiply(const Array& sums, const Expr& number) {
    const Array rights = fetch(product_.right, first_column_, tiling_.columns, number, "right");
    const Array lefts = fetch(product_.left, first_row_, tiling_.rows, number, "left");
    writer_.unrolled("k", tiling_.products(), [&](const Expr& k) {
      each_total([&](const Expr& row, const Expr& column, const Expr& slot) {
        const Expr left = lefts[row * tiling_.products() + k];
        const Expr right = rights[column * tiling_.products() + k];
        if (tiling_.dot != nullptr)
          return writer_.call(Intrinsic::Multiply, {sums[slot], left, right}, tiling_.dot);
        writer_.store(sums, slot, sums[slot] + te::cast(sums.type, left) * te::cast(sums.type, right));
      });
    });
  }

  void add_up_group() {
    const Array other = writer_.registers(totals_.type, 1, "other");
    for (int64_t distance = tiling_.group / 2; distance > 0; distance /= 2) {
      each_slot([&](const Expr& slot) {
        writer_.call(Intrinsic::ShuffleXor, {other[0], totals_[slot], distance});
        writer_.store(totals_, slot, totals_[slot] + other[0]);
      });
    }
  }

  const Product& product_;
  Tiling tiling_;
  Writer writer_;
  Array totals_;

  te::Substitution outer_;
  Expr first_row_;
  Expr first_column_;  // of the group
  Expr member_;
};

class MatvecSpace : public KnobSpace<Knobs> {
 public:
  explicit MatvecSpace(Product product) : KnobSpace(kMatvec), product_(std::move(product)) {
    const int64_t depth = product_.depth.count();
    const std::vector<int64_t> runs = product_.block() ? std::vector{std::gcd(*product_.block(), kLongestRun)}
                                                       : doublings(kWordBytes, depth, kLongestRun);
    for (const int64_t run : runs) costs_[run] = {cost_of(product_.left, run), cost_of(product_.right, run)};
    set_knobs({{"group", &Knobs::group, doublings(1, depth / product_.block().value_or(kWordBytes), kWarp)},
               {"threads", &Knobs::threads, {32, 64, 128, 256}},
               {"rows", &Knobs::rows, doublings(1, product_.rows.count(), kMostRows)},
               {"columns", &Knobs::columns, doublings(1, product_.columns.count(), 4)},
               {"run", &Knobs::run, runs}});
  }

  /// Whether a run of weights takes fewer accesses than it has steps.
  bool reads_along_depth() const {
    const auto& [run, costs] = *costs_.rbegin();
    return costs.right.accesses < static_cast<double>(run);
  }

  bool is_valid(const Point& point) const override {
    const Tiling tiling(product_, read(point));
    // No group is half idle.
    return (tiling.group == 1 || tiling.group * tiling.share < 2 * product_.depth.count()) &&
           fits(work_of(tiling), product_.gpu);
  }

  Analysis analyze(const Point& point) const override {
    const Tiling tiling(product_, read(point));
    const auto& [left, right] = costs_.at(tiling.run);
    Analysis analysis = analyze_untimed(work_of(tiling), product_.gpu);
    analysis.add({{"group", tiling.group},
                  {"rows", tiling.rows},
                  {"columns", tiling.columns},
                  {"run", tiling.run},
                  {"turns", product_.kernel.usual_value(tiling.turns)},
                  {"left_bytes", left.bytes},
                  {"right_bytes", right.bytes},
                  {"right_operations", right.operations},
                  {"products", tiling.products()},
                  {"block", product_.block().value_or(0)}});
    return analysis;
  }

  Lowered lower(const Point& point) const override {
    return Lowering(product_, Tiling(product_, read(point))).run();
  }

 private:
  struct Costs {
    RunCost left;
    RunCost right;
  };

  RunCost cost_of(const Matrix& matrix, int64_t run) const {
    return {product_.kernel, matrix.any_run(product_.kernel, Matrix::Way::AlongDepth, run)};
  }

  Work work_of(const Tiling& tiling) const {
    constexpr double kOtherRegisters = 24;
    constexpr double kShuffleOperations = 8;
    constexpr double kCacheLine = 128;
    const auto& [left, right] = costs_.at(tiling.run);
    const double turns = product_.kernel.usual_value(tiling.turns);
    const double runs = turns * tiling.share / tiling.run;
    const double rows = tiling.rows;
    const double columns = tiling.columns;
    const double totals = rows * columns;
    const double blocks = product_.block() ? turns : 0;
    // An access takes a pass for each cache line that its warp touches. Groups share the rows' lines.
    const auto lines_of = [&](const RunCost& cost) {
      return std::clamp(std::ceil(tiling.group * cost.bytes * tiling.share / tiling.run / kCacheLine), 1.0,
                        static_cast<double>(tiling.group));
    };
    const double right_waste = sector_waste(std::max(tiling.group * right.bytes, 1.0));
    return {.blocks = static_cast<double>(product_.kernel.usual_value(tiling.blocks)),
            .threads = static_cast<double>(tiling.threads),
            .registers = kOtherRegisters + 2 * totals + rows * left.registers +
                         columns * (right.registers + tiling.products()),
            .totals = totals,
            .operations =
                runs * (totals * tiling.products() + rows * left.operations + columns * right.operations) +
                totals * (blocks * product_.block_cost.operations + product_.epilogue_cost.operations +
                          kShuffleOperations * std::log2(tiling.group)),
            .shared_accesses = runs * (rows * left.accesses * lines_of(left) +
                                       columns * right.accesses * lines_of(right) * kWarp / tiling.group),
            .global_accesses =
                runs * (rows * left.accesses + columns * right.accesses) +
                totals * (blocks * product_.block_cost.accesses() + 1 + product_.epilogue_cost.accesses()),
            .waits = turns + 1,
            .block_bytes = runs * (tiling.group * rows * left.bytes +
                                   tiling.threads * columns * right.bytes * right_waste),
            .unique_bytes = product_.footprint.total()};
  }

  Product product_;
  std::map<int64_t, Costs> costs_;  // by the length of a run
};

}  // namespace

std::unique_ptr<Space> matvec_space(const te::Kernel& kernel, const te::Contraction& form, const Gpu& gpu) {
  // No other sketch can take every sum of two levels.
  const bool is_needed = form.block_term.has_value();
  if (!is_needed && kernel.usual_count(form.rows) > kMostRows) return nullptr;
  auto space = std::make_unique<MatvecSpace>(Product(kernel, form, gpu));
  return is_needed || space->reads_along_depth() ? std::move(space) : nullptr;
}

}  // namespace sureshot::cuda
