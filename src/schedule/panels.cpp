#include "schedule/panels.h"

#include <algorithm>

#include "support/arithmetic.h"
#include "te/bounds.h"
#include "te/linear.h"
#include "te/narrow.h"

namespace sureshot {
namespace {

bool has_load(const te::Expr& root, const te::Expr& load) {
  return std::ranges::count(te::find_all(root, te::Op::Load), load) > 0;
}

bool is_packable(const te::Kernel& kernel, const te::Expr& expr) {
  if (expr.op() != te::Op::Load || !kernel.inputs[expr.id()].constant ||
      !te::linearize(expr.arg(0)).is_affine())
    return false;
  const auto is_fixed = [&](int axis) {
    return axis < kernel.program.extents.size() && kernel.program.extents[axis].is_constant();
  };
  if (expr.has_symbols() || !std::ranges::all_of(te::variables_in(expr), is_fixed)) return false;
  const auto range = te::bounds_of(expr.arg(0), te::ranges_of(kernel.program.extents));
  if (!range || range->min < 0 || range->max >= kernel.inputs[expr.id()].span()) return false;
  return std::ranges::all_of(kernel.program.stages, [&](const te::Stage& stage) {
    return std::ranges::all_of(te::find_all(stage.body, te::Op::Load),
                               [&](const te::Expr& load) { return load.id() != expr.id() || load == expr; });
  });
}

}  // namespace

te::Expr Panels::address(const te::Program& program, const te::Substitution& at, const te::Expr& panel,
                         const te::Expr& lane) const {
  te::Expr position = 0;
  for (const int axis : outer) position = position * program.extents[axis] + at.at(axis);
  position = position * ceil_div(program.extents[column], width) + panel;
  for (const int axis : depth) {
    const bool is_grouped = group > 1 && axis == depth.back();
    position = is_grouped ? position * ceil_div(program.extents[axis], group) + floor_div(at.at(axis), group)
                          : position * program.extents[axis] + at.at(axis);
  }
  position = position * width + lane;
  return group > 1 ? position * group + mod(at.at(depth.back()), group) : position;
}

te::Packing Panels::packing(const te::Program& program, const te::Expr& load) const {
  const te::Linear source = te::linearize(load.arg(0));
  const auto describe = [&](int axis) {
    return te::Packing::Axis{program.extents[axis].value(), source.coefficient_of(te::var(axis))};
  };
  te::Packing packing{.offset = source.constant, .columns = describe(column), .width = width, .group = group};
  std::ranges::transform(outer, std::back_inserter(packing.outer), describe);
  std::ranges::transform(depth, std::back_inserter(packing.depth), describe);
  return packing;
}

bool is_packable_in_right(const te::Kernel& kernel, const te::Contraction& form, const te::Expr& load) {
  return is_packable(kernel, load) && is_fixed(kernel.program.extents_of(form.reduced)) &&
         !has_load(form.epilogue, load) && !has_load(form.left, load) && !has_load(form.inside, load);
}

std::vector<te::Expr> packed_loads(const te::Kernel& kernel, const te::Contraction& form) {
  const auto moves_along = [](const te::Expr& load, std::span<const int> axes) {
    return std::ranges::any_of(axes, [&](int axis) { return te::depends_on(load, axis); });
  };
  // A factor is computed for the padding of panels too, where nothing may fail or be skipped.
  if (!te::find_all(form.right, te::Op::Guard).empty() || !te::find_all(form.right, te::Op::Checked).empty())
    return {};

  // A dot instruction's last group may pass the end of the depth.
  const bool takes_single_steps = form.right.type() == DType::F64 ||
                                  (form.right.type() == DType::F32 && !te::fits(form.right, DType::BF16));
  std::vector<te::Expr> loads = te::find_all(form.right, te::Op::Load);
  std::erase_if(loads, [&](const te::Expr& load) {
    return !moves_along(load, form.columns) && (takes_single_steps || !moves_along(load, form.reduced)) &&
           load.type() != DType::Bool && form.right_inside() == te::boolean(true);
  });
  for (const te::Expr& load : te::find_all(form.block_term.value_or(0), te::Op::Load)) {
    if (moves_along(load, form.columns) && std::ranges::count(loads, load) == 0) loads.push_back(load);
  }
  const auto can_pack = [&](const te::Expr& load) {
    return is_packable_in_right(kernel, form, load) && load.type() != DType::Bool;
  };
  if (!std::ranges::all_of(loads, can_pack)) return {};
  std::ranges::stable_sort(loads, std::greater(), [&](const te::Expr& load) {
    return kernel.inputs[load.id()].span() * size_of(load.type());
  });
  return loads;
}

std::vector<te::Expr> weights_across(const te::Kernel& kernel, const te::Pointwise& form, int axis) {
  std::vector<te::Expr> loads = te::find_all(form.term, te::Op::Load);
  std::erase_if(loads, [&](const te::Expr& load) {
    return te::stride_along(load.arg(0), axis).value_or(0) <= 1 || !is_packable(kernel, load) ||
           has_load(form.epilogue, load) || has_load(form.inside, load);
  });
  return loads;
}

}  // namespace sureshot
