#include "te/flatten.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "support/error.h"
#include "te/linear.h"
#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

bool has(const std::vector<int>& axes, int axis) { return std::ranges::count(axes, axis) > 0; }

std::vector<Operand> flat_inputs(const Kernel& kernel) {
  std::vector<Operand> inputs;
  for (const Operand& input : kernel.inputs)
    inputs.push_back(dense_operand(input.type, {input.exact_span()}, input.constant));
  return inputs;
}

/// A kernel while its axes change. Reads have no indices meanwhile, and a dropped axis has extent 1.
class Nest {
 public:
  explicit Nest(const Kernel& kernel) : kernel_(kernel), program_(kernel.program) {
    const Ranges ranges = ranges_of(program_.extents);
    for (Stage& stage : program_.stages) {
      stage.body = rewrite(stage.body, [&](const Expr& node) {
        if (node.op() == Op::Load) return node.with_args({kernel.inputs[node.id()].address(node.args())});
        if (node.op() != Op::Read) return node;
        const Expr aligned = node.with_args(as_indices(program_.stages[node.id()].axes));
        CHECK(simplify(node, ranges) == simplify(aligned, ranges)) << "stages in different loops:\n"
                                                                   << to_string(kernel);
        return node.with_args({});
      });
    }
    output_ = kernel.output.address(as_indices(program_.stages.back().axes));
    replace({});
  }

  bool split_one() {
    for (const Stage& stage : program_.stages) {
      for (const Op op : {Op::FloorDiv, Op::Mod}) {
        for (const Expr& division : find_all(stage.body, op)) {
          if (split_for(division)) return true;
        }
      }
    }
    return false;
  }

  bool merge_one() {
    for (const int outer : live_axes()) {
      for (const int inner : live_axes()) {
        if (outer == inner || !can_merge(outer, inner)) continue;
        program_.extents[inner] = extent(outer) * extent(inner);
        program_.extents[outer] = 1;
        replace({});
        return true;
      }
    }
    return false;
  }

  Kernel finish() && {
    if (std::ranges::none_of(live_axes(), [&](int axis) { return is_output(axis); })) {
      for (Stage& stage : program_.stages) stage.axes.push_back(axis_count());
      kept_ = axis_count();
      program_.extents.emplace_back(1);
    }
    std::vector<int> order = live_axes();
    std::ranges::stable_sort(order, std::greater(), [&](int axis) { return sort_key(axis); });

    Kernel flat{{}, {kernel_.output.type}};
    Substitution renamed;
    for (const int axis : order) {
      renamed.emplace(axis, var(static_cast<int>(flat.program.extents.size())));
      flat.program.extents.emplace_back(extent(axis));
      if (!is_output(axis)) continue;
      flat.output.shape.emplace_back(extent(axis));
      flat.output.strides.emplace_back(axis == kept_ ? 1 : formula_stride_along(output_, axis).value());
    }
    for (const Stage& stage : program_.stages)
      flat.program.stages.push_back(rename(stage, order, renamed, flat.program));
    flat.program = simplify(std::move(flat.program));
    flat.inputs = flat_inputs(kernel_);
    return flat;
  }

 private:
  int axis_count() const { return static_cast<int>(program_.extents.size()); }
  Dim extent(int axis) const { return program_.extents[axis]; }
  bool is_output(int axis) const { return has(program_.stages.back().axes, axis); }

  std::vector<int> live_axes() const {
    std::vector<int> axes;
    for (int axis = 0; axis < axis_count(); ++axis) {
      if (extent(axis) != 1 || axis == kept_) axes.push_back(axis);
    }
    return axes;
  }

  void replace(const Substitution& values) {
    const Ranges ranges = ranges_of(program_.extents);
    for (Stage& stage : program_.stages) stage.body = simplify(substitute(stage.body, values), ranges);
    output_ = simplify(substitute(output_, values), ranges);
  }

  bool split_for(const Expr& division) {
    const Dim divisor = as_dim(division.arg(1)).value_or(0);
    if (divisor.most() <= 0 || division.type() != DType::I64) return false;
    for (const auto& [atom, coefficient] : linearize(division.arg(0)).terms) {
      if (atom.op() != Op::Var) continue;
      const int axis = atom.id();
      const Dim factor = divisor.is_constant() ? divisor.value() / std::gcd(divisor.value(), coefficient)
                                               : exact_div(divisor, std::abs(coefficient)).value_or(divisor);
      const Dim rest = exact_div(extent(axis), factor).value_or(1);
      if (factor == 1 || rest == 1) continue;

      const int inner = axis_count();
      program_.extents[axis] = rest;
      program_.extents.emplace_back(factor);
      for (Stage& stage : program_.stages) {
        if (has(stage.axes, axis)) stage.axes.push_back(inner);
        if (has(stage.reduced, axis)) stage.reduced.push_back(inner);
      }
      replace({{axis, var(axis) * factor + var(inner)}});
      return true;
    }
    return false;
  }

  /// Two axes merge if everything depends on them only through `outer * extent(inner) + inner`.
  bool can_merge(int outer, int inner) const {
    const Substitution merged{{outer, 0}, {inner, var(outer) * extent(inner) + var(inner)}};
    const Ranges ranges = ranges_of(program_.extents);
    const auto unchanged = [&](const Expr& expr) {
      return simplify(substitute(expr, merged), ranges) == expr;
    };
    const auto alike = [&](const Stage& stage) {
      return has(stage.axes, outer) == has(stage.axes, inner) &&
             has(stage.reduced, outer) == has(stage.reduced, inner);
    };
    return std::ranges::all_of(program_.stages, alike) && unchanged(output_) &&
           std::ranges::all_of(program_.stages, unchanged, &Stage::body);
  }

  /// Larger keys go first. Constants can be laid out to suit, so they count last.
  std::tuple<bool, int64_t, int64_t> sort_key(int axis) const {
    if (is_output(axis)) {
      const Dim stride = formula_stride_along(output_, axis).value();
      return {true, stride.planned(), stride.most()};  // the bounds of open strides may all be the same
    }
    int64_t in_variables = 0;
    int64_t in_constants = 0;
    for (const Stage& stage : program_.stages) {
      for (const Expr& access : find_all(stage.body, Op::Load)) {
        int64_t& stride = kernel_.inputs[access.id()].constant ? in_constants : in_variables;
        if (stride == 0) stride = usual_stride(access.arg(0), axis);
      }
    }
    return {false, in_variables, in_constants};
  }

  /// An index that is clamped or mirrored has no one stride, but has a longest step.
  int64_t usual_stride(const Expr& address, int axis) const {
    if (const std::optional<Dim> stride = formula_stride_along(address, axis))
      return std::abs(stride->typical());
    int64_t longest = 0;
    for (const int halves : {0, 1, 2}) {
      Substitution here;
      for (int other = 0; other < axis_count(); ++other)
        here[other] = (extent(other).typical() - (other == axis ? 2 : 1)) * halves / 2;
      Substitution next = here;
      next[axis] = here[axis] + 1;
      const Expr step = simplify(substitute(address, next) - substitute(address, here), {});
      longest = std::max(longest, std::abs(as_dim(step).value_or(0).typical()));
    }
    return longest > 0 ? longest : INT64_MAX;
  }

  static Stage rename(const Stage& stage, const std::vector<int>& order, const Substitution& renamed,
                      const Program& done) {
    Stage result;
    for (int axis = 0; axis < order.size(); ++axis) {
      if (has(stage.axes, order[axis])) result.axes.push_back(axis);
      if (has(stage.reduced, order[axis])) result.reduced.push_back(axis);
    }
    result.reducer = result.reduced.empty() ? Reducer::None : stage.reducer;
    result.body = rewrite(substitute(stage.body, renamed), [&](const Expr& node) {
      return node.op() == Op::Read ? node.with_args(as_indices(done.stages[node.id()].axes)) : node;
    });
    return result;
  }

  const Kernel& kernel_;
  Program program_;
  Expr output_;    // the address of the result
  int kept_ = -1;  // an axis of extent 1 that stands in for a scalar's none
};

/// Its loops are its own, so only its inputs change.
Kernel flatten_procedure(const Kernel& kernel) {
  Kernel flat{{}, kernel.output, kernel.program};
  Expr& body = flat.program.stages.front().body;
  body = rewrite(body, [&](const Expr& node) {
    return node.op() == Op::Load ? node.with_args({kernel.inputs[node.id()].address(node.args())}) : node;
  });
  flat.program = simplify(std::move(flat.program));
  flat.inputs = flat_inputs(kernel);
  return flat;
}

}  // namespace

Kernel flatten(const Kernel& kernel) {
  if (kernel.program.is_procedure()) return flatten_procedure(kernel);
  Nest nest(kernel);
  while (nest.split_one()) continue;
  while (nest.merge_one()) continue;
  return std::move(nest).finish();
}

}  // namespace sureshot::te
