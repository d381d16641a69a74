#include "schedule/cpu/contraction.h"

#include <algorithm>
#include <climits>

#include "schedule/cpu/sketches.h"
#include "schedule/knob_space.h"
#include "schedule/panels.h"
#include "support/arithmetic.h"
#include "te/linear.h"
#include "te/narrow.h"
#include "te/simplify.h"

namespace sureshot::cpu {
namespace contraction {
namespace {

constexpr int64_t kFewestRowsToDecode = 16;  // about two bands
constexpr int64_t kFewRows = 24;             // about three bands
constexpr int64_t kMostFetchedRows = 32;     // that a processor can fetch ahead along, all at once
constexpr int64_t kStagedSteps = 256;        // in a block of a depth that varies: a panel of them fits in L1

loop::Grid panel_grid(const Problem& problem, const Knobs& knobs, int64_t width) {
  Shape extents = problem.kernel.program.extents_of(problem.outer_columns);
  extents.push_back(ceil_div(problem.dim(problem.column), width));
  return {problem.kernel, extents, std::min(knobs.panels, ceil_div(problem.extent(problem.column), width))};
}

loop::Grid depth_grid(const Problem& problem, const Knobs& knobs, int64_t unit) {
  const std::vector<int>& reduced = problem.form.reduced;
  if (!problem.has_fixed_depth) {
    Shape turns;
    for (const int axis : reduced)
      turns.push_back(ceil_div(problem.steps_along(axis), axis == reduced.back() ? unit : 1));
    return {problem.kernel, turns, kStagedSteps / unit};
  }
  const int64_t units = ceil_div(problem.steps(std::span(reduced).first(1)), unit);
  return {problem.kernel,
          {units},
          knobs.depth == 0 ? units : knobs.depth / (unit * problem.steps(std::span(reduced).subspan(1)))};
}

std::map<int, int64_t> staged_taps_of(const Problem& problem, const loop::Grid& blocks, int64_t unit) {
  const std::vector<int>& reduced = problem.form.reduced;
  std::map<int, int64_t> taps;
  for (size_t level = 0; level < reduced.size(); ++level) {
    const int axis = reduced[level];
    taps[axis] = problem.dim(axis).most();
    if (problem.has_fixed_depth) continue;
    const int64_t turn = axis == reduced.back() ? unit * problem.group_of(axis) : 1;
    taps[axis] = std::min(taps[axis], blocks.capacity()[level] * turn);
  }
  return taps;
}

bool is_in_place(const te::Kernel& kernel, const te::Contraction& form, const Factors& factors) {
  if (form.inside != te::boolean(true) || factors.left.op() != te::Op::Load ||
      !te::linearize(factors.left.arg(0)).is_affine())
    return false;
  const int innermost = form.reduced.back();
  return factors.dot.depth == 1 || (te::stride_along(factors.left.arg(0), innermost) == 1 &&
                                    exact_div(kernel.program.extents[innermost], factors.dot.depth));
}

/// Whether the right factor's padding makes any product 0. A float might be a NaN.
bool keeps_zeros(const Factors& factors, std::span<const te::Expr> packed) {
  return !is_float(factors.dot.total) && !packed.empty() && te::without_cast(factors.right) == packed.front();
}

double bytes_read_by(const te::Expr& factor, te::Kernel kernel) {
  kernel.program.stages = {{.body = factor}};
  const Footprint read = footprint_of(kernel);
  return read.inputs + read.constants;
}

double right_step_bytes_of(const Problem& problem) {
  const Factors& factors = problem.factors;
  if (!problem.right_packed()) return static_cast<double>(size_of(factors.right.type()) * factors.dot.depth);
  double bytes = 0;
  for (const te::Expr& load : problem.packed) {
    double share = 1;
    for (const int axis : problem.form.reduced)
      share *= te::depends_on(load, axis) ? problem.group_of(axis) : 1.0 / problem.steps({&axis, 1});
    bytes += share * size_of(load.type());
  }
  return bytes;
}

class ContractionSpace : public KnobSpace<Knobs> {
 public:
  explicit ContractionSpace(Problem problem) : KnobSpace(kContraction), problem_(std::move(problem)) {
    if (problem_.factors.dot.depth > 1 && problem_.factors.dot.operations == 1)
      set_arithmetic(Arithmetic::Dot);
    const int64_t rows = problem_.count(problem_.form.rows);
    const int64_t vectors = ceil_div(problem_.extent(problem_.column), problem_.lanes);
    const int64_t depth = problem_.steps(problem_.form.reduced);
    set_knobs(
        {{"rows", &Knobs::rows,
          up_to({1, 2, 3, 4, 5, 6, 7, 8, 10, 12}, problem_.has_few_open_rows ? rows * 3 / 2 : rows)},
         {"vectors", &Knobs::vectors, up_to({1, 2, 3, 4, 5, 6, 8, 12}, vectors)},
         {"box_rows", &Knobs::box_rows,
          doublings(16, rows, problem_.has_batch_inner() ? kMostFetchedRows : 2048)},
         {"panels", &Knobs::panels, doublings(1, vectors, 64)},
         {"depth", &Knobs::depth,
          up_to({0, 128, 256, 512, 1024}, problem_.has_fixed_depth ? depth * 2 / 3 : 0)},
         {"unroll", &Knobs::unroll,
          doublings(1, problem_.steps(std::span(problem_.form.reduced).last(1)), 8)},
         {"panels_inner", &Knobs::panels_inner, optional_switch(rows > 1)},
         {"boxes_inner", &Knobs::boxes_inner, optional_switch(rows > 1 && !problem_.has_batch_inner())},
         {"stage", &Knobs::stage, optional_switch(problem_.left_in_place && rows > 1)},
         {"prefetch", &Knobs::prefetch, optional_switch(problem_.right_packed())},
         {"decode", &Knobs::decode,
          optional_switch((problem_.can_decode() || problem_.short_sums) && rows >= kFewestRowsToDecode)},
         {"short_sums", &Knobs::short_sums, optional_switch(problem_.short_sums.has_value())},
         {"streams", &Knobs::streams, up_to({0, 1, 2}, can_stream() ? 2 : 0)}});
  }

  bool is_valid(const Point& point) const override {
    const Knobs knobs = read(point);
    if (!fits_registers(knobs.rows, knobs) || !suits_sums(knobs) || !suits_streams(knobs)) return false;
    if (knobs.panels_inner && (knobs.prefetch || knobs.panels == 1)) return false;
    const auto is_taller = [&](int64_t rows) { return rows > knobs.rows && fits_registers(rows, knobs); };
    if (problem_.has_few_open_rows && std::ranges::any_of(values_of("rows"), is_taller)) return false;
    if (problem_.padding_bytes(knobs.vectors) > limits().padding_bytes) return false;

    const int64_t granule = limits().panel_granule;
    if (problem_.right_packed() && knobs.vectors * problem_.target.vector_bytes % granule != 0 &&
        problem_.extent(problem_.column) * size_of(problem_.form.term.type()) >= granule)
      return false;

    // A knob that would change nothing stays at its first value, so that no schedule is there twice.
    const Geometry geometry(problem_, knobs);
    const int64_t panels = geometry.panel_blocks.points_in_box();
    if (knobs.panels >= 2 * panels || (knobs.depth != 0 && geometry.depth_blocks.count() == 1)) return false;
    if (knobs.panels_inner && (panels == 1 || geometry.tile_rows == geometry.boxes.points_in_box()))
      return false;
    if (knobs.boxes_inner && (geometry.boxes.count() == 1 || geometry.panel_blocks.count() == 1))
      return false;

    const int64_t scratch = geometry.scratch_bytes(problem_);
    const bool smallest =
        knobs.box_rows == values_of("box_rows").front() && panels == 1 && !knobs.stage && !knobs.decode;
    return scratch <= std::min(problem_.target.l2_bytes, limits().scratch_bytes) || smallest;
  }

  std::optional<std::string_view> layout_knob() const override { return "vectors"; }
  Analysis analyze(const Point& point) const override { return contraction::analyze(problem_, read(point)); }
  Lowered lower(const Point& point) const override { return contraction::lower(problem_, read(point)); }

 private:
  /// Float32 at fixed sizes is left out: its picks rest on many timings, none of which has streams.
  bool can_stream() const {
    return problem_.right_packed() && problem_.count(problem_.form.rows) == 1 &&
           (te::is_narrow(problem_.kernel) || problem_.has_few_open_rows);
  }

  /// They fetch for themselves, and take the depth without a break.
  bool suits_streams(const Knobs& knobs) const {
    if (knobs.streams == 0) return true;
    const int64_t width = knobs.tile_vectors() * problem_.lanes;
    return !knobs.prefetch && knobs.depth == 0 &&
           (knobs.streams == 1 || width <= problem_.extent(problem_.column));
  }

  /// Short sums are cheap only in straight code, and gain nothing by keeping a panel in L1. Other dots cannot
  /// take staged codes, whose range is not known.
  bool suits_sums(const Knobs& knobs) const {
    if (!knobs.short_sums) return !knobs.decode || problem_.can_decode();
    return knobs.unroll == values_of("unroll").back() && knobs.depth == 0;
  }

  /// Beside the totals, a step holds one value of the left factor and, if rows share them, those of the
  /// right. A dot of several instructions needs a register between each and the next. Short sums leave no
  /// time to load the mask that unpacks codes.
  bool fits_registers(int64_t rows, const Knobs& knobs) const {
    const int64_t masks = knobs.short_sums && !knobs.decode ? 1 : 0;
    const int64_t shared = rows > 1 ? knobs.vectors : 0;
    return rows * knobs.tile_vectors() + problem_.dot_for(knobs).operations + shared + masks <=
           problem_.target.vector_registers;
  }

  Problem problem_;
};

}  // namespace

Problem::Problem(te::Kernel flat, te::Contraction contraction, Target cpu)
    : kernel(std::move(flat)),
      form(std::move(contraction)),
      target(std::move(cpu)),
      lanes(target.vector_bytes / size_of(form.term.type())),
      outer_columns(form.columns),
      has_fixed_depth(is_fixed(kernel.program.extents_of(form.reduced))),
      has_few_open_rows(!is_fixed(kernel.program.extents_of(form.rows)) && count(form.rows) <= kFewRows),
      factors(factors_for(kernel, form, target)),
      left_in_place(is_in_place(kernel, form, factors)),
      packed(packed_loads(kernel, form)),
      staging(kernel.program, form, factors, keeps_zeros(factors, packed), target),
      footprint(footprint_of(kernel)),
      left_bytes(bytes_read_by(form.left, kernel)) {
  column = form.leading_column(kernel.program, lanes);
  std::erase(outer_columns, column);
  if (form.block_term && right_packed()) short_sums = short_sums_for(factors, target);

  right_step_bytes = right_step_bytes_of(*this);
  left_cost = cost_of(factors.left, staging.likely_axis());
  right_cost = cost_of(factors.right, column);
  if (right_packed())
    right_cost = {.operations = right_cost.operations,
                  .loads = right_cost.loads + right_cost.gathers,
                  .lookups = right_cost.lookups};
  te::Substitution last_bits;
  for (const int axis : form.reduced) {
    if (selects_bits(axis)) last_bits[axis] = extent(axis) - 1;
  }
  unpacking_cost = {
      .operations = cost_of(te::simplify(te::substitute(factors.right, last_bits), {}), column).operations};
  if (form.block_term) block_cost = cost_of(*form.block_term, column);
  epilogue_cost = cost_of(form.epilogue, column);
  epilogue_cost += store_cost(kernel, column, lanes);
}

int64_t Problem::steps(std::span<const int> axes) const {
  int64_t all = 1;
  for (const int axis : axes) all = checked_mul(all, ceil_div(extent(axis), group_of(axis)));
  return all;
}

bool Problem::selects_bits(int axis) const {
  return right_packed() && te::depends_on(factors.right, axis) && extent(axis) <= CHAR_BIT &&
         std::ranges::none_of(packed, [&](const te::Expr& load) { return te::depends_on(load, axis); });
}

bool Problem::has_batch_inner() const {
  if (form.batch.empty() || form.rows.empty() || is_fixed(kernel.program.extents_of(form.rows))) return false;
  const bool is_interleaved = form.rows.back() < form.batch.front();
  return is_interleaved && right_packed() && !can_decode() &&
         2 * footprint.constants <= static_cast<double>(target.l2_bytes);
}

int64_t Problem::padding_bytes(int64_t vectors) const {
  if (!right_packed()) return 0;
  const int64_t spare = round_up(extent(column), vectors * lanes) - round_up(extent(column), lanes);
  const te::Operand& weights = kernel.inputs[packed.front().id()];
  return spare * (weights.span() / extent(column)) * size_of(weights.type);
}

Geometry::Geometry(const Problem& problem, const Knobs& knobs)
    : panel_width(knobs.vectors * problem.lanes),
      width(panel_width * knobs.tile_panels()),
      boxes(problem.kernel, problem.kernel.program.extents_of(problem.form.rows), knobs.box_rows, knobs.rows),
      panel_blocks(panel_grid(problem, knobs, width)),
      depth_unit(problem.form.reduced.size() == 1 || !problem.has_fixed_depth ? knobs.unroll : 1),
      depth_blocks(depth_grid(problem, knobs, depth_unit)),
      block_depth(depth_blocks.points_in_box() * depth_unit *
                  problem.steps(std::span(problem.form.reduced).subspan(depth_blocks.box().size()))),
      tile_rows(boxes.is_fixed()
                    ? ceil_div(boxes.points_in_box(), ceil_div(boxes.points_in_box(), knobs.rows))
                    : knobs.rows),
      tasks(problem.count(problem.form.batch) * boxes.count() * panel_blocks.count()),
      staged_taps(staged_taps_of(problem, depth_blocks, depth_unit)) {
  if (knobs.stage || !problem.left_in_place)
    left_copy = problem.staging.layout_for(boxes.capacity(), staged_taps);
  const int64_t columns = panel_blocks.most_points() * width;
  int64_t depth = 1;
  for (const auto& [axis, taps] : staged_taps) depth *= round_up(taps, problem.group_of(axis));
  right_copy_elements = problem.right_packed() && !knobs.decode ? 0 : columns * depth;
  partial_elements = depth_block_count() == 1 ? 0 : (boxes.most_points() + tile_rows) * columns;
}

int64_t Geometry::tiles_in(int64_t box_rows) const { return ceil_div(box_rows, tile_rows); }

int64_t Geometry::scratch_bytes(const Problem& problem) const {
  return (left_copy ? Staging::elements(*left_copy) : 0) * size_of(problem.factors.left.type()) +
         right_copy_elements * size_of(problem.factors.right.type()) +
         partial_elements * size_of(problem.form.total_type());
}

}  // namespace contraction

std::unique_ptr<Space> contraction_space(const te::Kernel& kernel, const te::Contraction& form,
                                         const Target& target) {
  return std::make_unique<contraction::ContractionSpace>(contraction::Problem(kernel, form, target));
}

}  // namespace sureshot::cpu
