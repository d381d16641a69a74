// The transform sketch. The result's innermost axis, its channels, goes in vectors:
//
//     for each tile of the task's box, for each vector of channels:
//       for each line of the tile along the last reduced axis:  load it, and apply that axis's matrix
//       for each line along the next:                           apply its matrix
//       result = epilogue(line), as the first axis's lines are done
//
// The matrices are unrolled into sums, without their zeros. Tiles that meet padding get code of their own.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "loop/grid.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/sketches.h"
#include "schedule/knob_space.h"
#include "support/arithmetic.h"

namespace sureshot::cpu {
namespace {

using loop::Range;
using te::Expr;
using Line = std::vector<Expr>;
using Matrix = te::Transform::Matrix;

struct Knobs {
  int64_t task_tiles;
};

struct Problem {
  Problem(te::Kernel flat, te::Transform transform, Target cpu)
      : kernel(std::move(flat)),
        form(std::move(transform)),
        target(std::move(cpu)),
        sides(form.axes.size(), 1) {
    sides.back() = lanes_of(target);
    for (const Matrix& matrix : form.matrices) {
      if (matrix.axis) sides[*matrix.axis] = std::ssize(matrix.rows);
    }
  }

  int64_t extent(int axis) const { return kernel.usual_extent(axis); }

  loop::Grid grid(int64_t tiles_in_task) const {
    Shape tiles;
    for (const int axis : form.axes) tiles.push_back(ceil_div(kernel.program.extents[axis], sides[axis]));
    return {kernel, tiles, tiles_in_task};
  }

  te::Kernel kernel;
  te::Transform form;
  Target target;
  std::vector<int64_t> sides;  // of a tile, along each axis of the result
};

Expr combination(std::span<const double> factors, const Line& line) {
  std::vector<size_t> terms;
  for (size_t i = 0; i < factors.size(); ++i) {
    if (factors[i] != 0) terms.push_back(i);
  }
  std::ranges::stable_partition(terms, [&](size_t i) { return factors[i] == 1; });
  std::optional<Expr> sum;
  for (const size_t i : terms) {
    const Expr term = line[i] * te::constant(DType::F32, factors[i]);
    sum = !sum ? term : factors[i] == -1 ? *sum - line[i] : *sum + term;
  }
  return sum.value_or(te::constant(DType::F32, 0));
}

class Lowering {
 public:
  Lowering(const Problem& problem, int64_t tiles_in_task)
      : problem_(problem),
        form_(problem.form),
        grid_(problem.grid(tiles_in_task)),
        writer_(problem.kernel, grid_.tasks()),
        pieces_(form_.axes.size()) {}

  Lowered run() && {
    box_ = grid_.ranges(writer_, loop::Writer::task());
    write_loops(0);
    return finish(std::move(writer_), {});
  }

 private:
  void write_loops(int axis) {
    const auto each_tile = [&](const std::function<void()>& body) {
      loop::split(writer_, problem_.kernel.program.extents[axis], problem_.sides[axis], box_[axis],
                  loop::Rest::Masked, [&](const loop::Piece& piece) {
                    corner_[axis] = piece.start;
                    pieces_[axis] = piece;
                    body();
                  });
    };
    if (axis != form_.axes.back()) return each_tile([&] { write_loops(axis + 1); });
    writer_.when(
        meets_no_padding(), [&] { each_tile([&] { write_tile(te::boolean(true)); }); },
        [&] { each_tile([&] { write_tile(form_.inside); }); });
  }

  Expr meets_no_padding() const {
    if (te::depends_on(form_.inside, form_.axes.back())) return te::boolean(false);
    std::vector<Expr> conditions = te::conjuncts(form_.inside);
    for (const int axis : form_.reduced) {
      std::vector<Expr> unrolled;
      for (const Expr& condition : conditions) {
        for (int64_t i = 0; i < (te::depends_on(condition, axis) ? problem_.extent(axis) : 1); ++i)
          unrolled.push_back(te::substitute(condition, {{axis, i}}));
      }
      conditions = std::move(unrolled);
    }
    // The corner comes last, as the loops number their variables as the kernel does its axes.
    return te::substitute(te::conjunction(conditions), corner_);
  }

  /// A result that may lie past the end of an axis waits in registers, since a vector holds no branches.
  void write_tile(const Expr& inside) {
    struct Waiting {
      te::Substitution at;
      Expr exists;
      loop::Array total;
    };
    std::vector<Waiting> waiting;
    each_lane([&] {
      const Expr data = guard(inside, form_.data, te::constant(DType::F32, 0));
      apply_from(0, in_lane(corner_), data, [&](int64_t position, const Expr& total) {
        te::Substitution at = corner_;
        Expr exists = te::boolean(true);
        for (const Matrix& matrix : std::views::reverse(form_.matrices)) {
          if (matrix.axis) {
            at[*matrix.axis] = at[*matrix.axis] + position % rows_of(matrix);
            exists = exists && Expr(position % rows_of(matrix)) < pieces_[*matrix.axis].count;
          }
          position /= rows_of(matrix);
        }
        if (writer_.simplify(exists) == te::boolean(true)) return store(at, total);
        waiting.push_back({at, exists, {kept(total).id()}});
      });
    });
    for (const Waiting& result : waiting)
      writer_.when(result.exists, [&] { each_lane([&] { store(result.at, result.total[lane_]); }); });
  }

  void each_lane(const std::function<void()>& body) {
    writer_.vector(pieces_.back().size, pieces_.back().count, [&](const Expr& lane) {
      lane_ = lane;
      body();
    });
  }

  te::Substitution in_lane(te::Substitution at) const {
    at[form_.axes.back()] = at[form_.axes.back()] + lane_;
    return at;
  }

  void store(const te::Substitution& at, const Expr& total) {
    const Expr address = problem_.kernel.output.address(te::as_indices(form_.axes));
    writer_.store(writer_.output(), te::substitute(address, in_lane(at)), form_.finish(in_lane(at), total));
  }

  int64_t rows_of(const Matrix& matrix) const { return matrix.axis ? pieces_[*matrix.axis].size : 1; }

  /// Applies the matrices from `level` on, and gives each total with its row-major position among them.
  void apply_from(size_t level, te::Substitution at, const Expr& data,
                  const std::function<void(int64_t, const Expr&)>& take) {
    if (level == form_.matrices.size()) return take(0, te::substitute(data, at));
    std::map<int64_t, Line> lines;
    for (int64_t i = 0; i < problem_.extent(form_.reduced[level]); ++i) {
      at[form_.reduced[level]] = i;
      apply_from(level + 1, at, data,
                 [&](int64_t position, const Expr& value) { lines[position].push_back(kept(value)); });
    }
    const Matrix& matrix = form_.matrices[level];
    for (const auto& [position, line] : lines) {
      for (int64_t row = 0; row < rows_of(matrix); ++row)
        take(row * std::ssize(lines) + position, combination(matrix.rows[row], line));
    }
  }

  Expr kept(const Expr& value) {
    const loop::Array home = writer_.registers(DType::F32, pieces_.back().size);
    writer_.store(home, lane_, value);
    return home[lane_];
  }

  const Problem& problem_;
  const te::Transform& form_;
  loop::Grid grid_;
  loop::Writer writer_;
  std::vector<Range> box_;

  // The tile.
  te::Substitution corner_;
  std::vector<loop::Piece> pieces_;  // along each axis
  Expr lane_;
};

class TransformSpace : public KnobSpace<Knobs> {
 public:
  explicit TransformSpace(Problem problem)
      : KnobSpace(kTransform), problem_(std::move(problem)), footprint_(footprint_of(problem_.kernel)) {
    set_knobs({{"task_tiles", &Knobs::task_tiles, doublings(8, problem_.grid(1).count(), 512)}});
  }

  bool is_valid(const Point&) const override { return true; }

  Analysis analyze(const Point& point) const override {
    const te::Transform& form = problem_.form;
    const Target& target = problem_.target;
    const double tiles = problem_.grid(1).count();
    const int64_t tasks = problem_.grid(read(point).task_tiles).count();

    const double loads = element_count(problem_.kernel.program.extents_of(form.reduced)).value();
    double stores = loads;
    double operations = 0;
    for (const Matrix& matrix : std::views::reverse(form.matrices)) {
      const double lines = stores / matrix.rows.front().size();
      for (const std::vector<double>& row : matrix.rows)
        operations += lines * (row.size() - std::ranges::count(row, 0) - 1);
      stores = lines * matrix.rows.size();
    }
    const VectorCost data = cost_of(form.data, form.axes.back());
    const VectorCost epilogue = cost_of(form.epilogue, form.axes.back());
    const double tile = operations / kOperationsPerCycle + loads * cycles_of(data, target) +
                        stores * (cycles_of(epilogue, target) + 1);
    const double compute = tiles * tile + tasks * kTaskCycles;
    const double cycles = overlapped(compute, cycles_of(footprint_, target));
    return {cycles / kCyclesPerMicrosecond,
            tasks,
            {{"tiles_in_task", tiles / tasks},
             {"loads", loads},
             {"stores", stores},
             {"channel_vectors", static_cast<double>(problem_.extent(form.axes.back())) / lanes_of(target)},
             {"padded", form.inside != te::boolean(true)},
             {"gathers", data.gathers + epilogue.gathers},
             {"epilogue_operations", epilogue.operations},
             {"epilogue_loads", epilogue.loads},
             {"bytes_over_l2", footprint_.total() / target.l2_bytes},
             {"traffic_over_compute", cycles_of(footprint_, target) / compute},
             {"cycles", cycles}}};
  }

  Lowered lower(const Point& point) const override {
    return Lowering(problem_, read(point).task_tiles).run();
  }

 private:
  Problem problem_;
  Footprint footprint_;
};

}  // namespace

std::unique_ptr<Space> transform_space(const te::Kernel& kernel, const te::Transform& form,
                                       const Target& target) {
  return std::make_unique<TransformSpace>(Problem(kernel, form, target));
}

}  // namespace sureshot::cpu
