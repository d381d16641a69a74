// The transpose sketch, for a map that loads along one axis and stores along another. It takes square tiles:
//
//     for each tile of the task's box:
//       square[line] = a vector of the input, for each line
//       log2(lanes) times:  interleave the first half of the lines with the second
//       result = the map of square[line], for each line
//
// So every access is a whole vector, and no cache line has to wait for a second visit.

#include <algorithm>
#include <cmath>

#include "loop/grid.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/sketches.h"
#include "schedule/knob_space.h"
#include "support/arithmetic.h"
#include "te/linear.h"

namespace sureshot::cpu {
namespace {

using loop::Piece;
using loop::Range;
using te::Expr;

struct Knobs {
  int64_t task_elements;  // of the result
  int64_t run;            // of tiles that follow each other along the result
};

struct Problem {
  te::Kernel kernel;
  te::Pointwise form;
  Target target;
  int along = 0;             // the axis of the loads
  int across = 0;            // and that of the stores
  std::vector<int> others;   // of the result's axes
  std::vector<Expr> turned;  // the loads that run along the first

  int64_t lanes() const { return lanes_of(target); }
  const Dim& dim(int axis) const { return kernel.program.extents[axis]; }

  /// The other axes, then runs of tiles along the result, then tiles along the input.
  loop::Grid grid(const Knobs& knobs) const {
    Shape extents = kernel.program.extents_of(others);
    extents.insert(extents.end(),
                   {ceil_div(dim(across), knobs.run * lanes()), ceil_div(dim(along), lanes())});
    return {kernel, extents, knobs.task_elements / (knobs.run * lanes() * lanes())};
  }

  /// The map, with other expressions for the loads that are turned.
  Expr with_turned(const std::function<Expr(size_t)>& replacement) const {
    return te::rewrite(form.epilogue, [&](const Expr& node) {
      const size_t number = std::ranges::find(turned, node) - turned.begin();
      return number < turned.size() ? replacement(number) : node;
    });
  }
};

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        knobs_(knobs),
        lanes_(problem.lanes()),
        grid_(problem.grid(knobs)),
        writer_(problem.kernel, grid_.tasks()) {}

  Lowered run() && {
    const std::vector<Range> box = grid_.ranges(writer_, loop::Writer::task());
    loop::nest(writer_, std::span(box).first(box.size() - 1), [&](const te::Indices& outer) {
      const te::Substitution at = te::pair_up(problem_.others, std::span(outer).first(outer.size() - 1));
      const Range run{outer.back() * knobs_.run, (outer.back() + 1) * knobs_.run};
      loop::split(writer_, problem_.dim(problem_.along), lanes_, box.back(), loop::Rest::Masked,
                  [&](const Piece& along) {
                    loop::split(writer_, problem_.dim(problem_.across), lanes_, run, loop::Rest::Masked,
                                [&](const Piece& across) { write_tile(along, across, at); });
                  });
    });
    return finish(std::move(writer_), {});
  }

 private:
  void write_tile(const Piece& along, const Piece& across, te::Substitution at) {
    std::vector<loop::Array> squares;
    for (const Expr& load : problem_.turned) squares.push_back(turn(fetch(load, along, across, at)));
    // Until the loads are replaced, a read stands for each square.
    const Expr map = problem_.with_turned(
        [](size_t number) { return te::read(static_cast<int>(number), DType::F32, {}); });
    const Expr address = problem_.kernel.output.address(te::as_indices(problem_.form.axes));
    for (int64_t line = 0; line < along.size; ++line) {
      at[problem_.along] = along.start + line;
      writer_.when(Expr(line) < along.count, [&] {
        loop::vectorize(writer_, across, lanes_, [&](const Expr& lane) {
          at[problem_.across] = across.start + lane;
          const Expr value = te::rewrite(te::substitute(map, at), [&](const Expr& node) {
            return node.op() == te::Op::Read ? squares[node.id()][lane + line * lanes_] : node;
          });
          writer_.store(writer_.output(), te::substitute(address, at), value);
        });
      });
    }
  }

  /// Past the tile's edges, lines repeat the last and lanes are zeros.
  loop::Array fetch(const Expr& load, const Piece& along, const Piece& across, te::Substitution at) {
    const loop::Array square = writer_.registers(DType::F32, lanes_ * lanes_);
    for (int64_t line = 0; line < lanes_; ++line) {
      at[problem_.across] = across.start + min(line, across.count - 1);
      writer_.vector(lanes_, [&](const Expr& lane) {
        at[problem_.along] = along.start + lane;
        writer_.store(square, lane + line * lanes_,
                      guard(lane < along.count, te::substitute(load, at), te::constant(DType::F32, 0)));
      });
    }
    return square;
  }

  loop::Array turn(loop::Array square) {
    const int64_t half = lanes_ / 2;
    for (int64_t round = 1; round < lanes_; round *= 2) {
      const loop::Array next = writer_.registers(DType::F32, lanes_ * lanes_);
      for (int64_t line = 0; line < lanes_; ++line) {
        writer_.vector(lanes_, [&](const Expr& lane) {
          const Expr source = mod(lane, 2) * half + line / 2;
          writer_.store(next, lane + line * lanes_,
                        square[source * lanes_ + floor_div(lane, 2) + line % 2 * half]);
        });
      }
      square = next;
    }
    return square;
  }

  const Problem& problem_;
  Knobs knobs_;
  int64_t lanes_;
  loop::Grid grid_;
  loop::Writer writer_;
};

class TransposeSpace : public KnobSpace<Knobs> {
 public:
  TransposeSpace(Problem problem, const VectorCost& rest)
      : KnobSpace(kTranspose),
        problem_(std::move(problem)),
        footprint_(footprint_of(problem_.kernel)),
        rest_(rest) {
    set_knobs({{"task_elements", &Knobs::task_elements,
                doublings(1024, problem_.kernel.usual_count(problem_.form.axes), 1 << 16)},
               {"run", &Knobs::run, doublings(1, tiles_along(problem_.across), 16)}});
  }

  bool is_valid(const Point&) const override { return true; }

  Analysis analyze(const Point& point) const override {
    const Knobs knobs = read(point);
    const Target& target = problem_.target;
    const int64_t tasks = problem_.grid(knobs).count();
    const double lanes = problem_.lanes();
    const double tiles = problem_.kernel.usual_count(problem_.others) * tiles_along(problem_.along) *
                         tiles_along(problem_.across);
    const double line =
        problem_.turned.size() * (std::log2(lanes) + 1) / kOperationsPerCycle + cycles_of(rest_, target) + 1;
    const double compute = tiles * lanes * line + tasks * kTaskCycles;
    const double traffic = cycles_of(footprint_, target);
    const double cycles = overlapped(compute, traffic);
    return {
        cycles / kCyclesPerMicrosecond,
        tasks,
        {{"run", knobs.run},
         {"runs", static_cast<double>(tiles_along(problem_.across)) / knobs.run},
         {"tiles_along", tiles_along(problem_.along)},
         {"tiles_in_task", tiles / tasks},
         {"tile_fill", problem_.kernel.usual_count(problem_.form.axes) / (tiles * lanes * lanes)},
         {"load_aliasing", cost_of(problem_.turned.front(), problem_.across).aliased},
         {"store_aliasing", store_cost(problem_.kernel, problem_.along, lanes_of(problem_.target)).aliased},
         {"operations", rest_.operations},
         {"bytes_over_l2", footprint_.total() / target.l2_bytes},
         {"traffic_over_compute", traffic / compute},
         {"cycles", cycles}}};
  }

  Lowered lower(const Point& point) const override { return Lowering(problem_, read(point)).run(); }

 private:
  int64_t tiles_along(int axis) const {
    return ceil_div(problem_.kernel.usual_extent(axis), problem_.lanes());
  }

  Problem problem_;
  Footprint footprint_;
  VectorCost rest_;  // of the map, beside the loads that are turned
};

}  // namespace

std::unique_ptr<Space> transpose_space(const te::Kernel& kernel, const te::Pointwise& form,
                                       const Target& target) {
  constexpr size_t kMostTurned = 2;       // a square takes half of the registers or more
  constexpr double kMostOperations = 48;  // each line of a tile has its own copy of them
  Problem problem{kernel, form, target, 0, form.axes.back()};
  const auto is_long = [&](int axis) { return 2 * kernel.usual_extent(axis) >= problem.lanes(); };
  if (form.reducer != te::Reducer::None || kernel.output.strides.back() != 1 || !is_long(problem.across))
    return nullptr;

  for (const int axis : std::span(form.axes).first(form.axes.size() - 1)) {
    problem.along = axis;
    problem.turned = te::find_all(form.epilogue, te::Op::Load);
    std::erase_if(problem.turned, [&](const Expr& load) {
      return load.type() != DType::F32 || te::stride_along(load.arg(0), axis) != 1 ||
             cost_of(load, problem.across).gathers != 1 || te::is_guarded(form.epilogue, load);
    });
    if (!is_long(axis) || problem.turned.empty() || problem.turned.size() > kMostTurned) continue;
    const VectorCost rest =
        cost_of(problem.with_turned([](size_t) { return te::read(0, DType::F32, {}); }), problem.across);
    if (rest.gathers > 0 || rest.operations + rest.wide > kMostOperations) continue;
    std::ranges::copy_if(form.axes, std::back_inserter(problem.others),
                         [&](int other) { return other != axis && other != problem.across; });
    return std::make_unique<TransposeSpace>(std::move(problem), rest);
  }
  return nullptr;
}

}  // namespace sureshot::cpu
