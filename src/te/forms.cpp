#include "te/forms.h"

#include <algorithm>

#include "te/linear.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

bool reduces(const Stage& stage) { return stage.reducer != Reducer::None; }

std::optional<Contraction> sort_axes(const Pointwise& form, const Expr& left, const Expr& right) {
  Contraction contraction{form, left, right};
  for (const int axis : form.axes) {
    if (!depends_on(right, axis)) {
      contraction.rows.push_back(axis);
    } else if (depends_on(left, axis) || depends_on(form.inside, axis)) {
      contraction.batch.push_back(axis);
    } else {
      contraction.columns.push_back(axis);
    }
  }
  // With a batch axis innermost, as in a depthwise convolution, vectors have nothing to share.
  const bool batch_innermost = !contraction.batch.empty() && contraction.batch.back() == form.axes.back();
  if (contraction.columns.empty() || batch_innermost) return std::nullopt;
  return contraction;
}

/// The contraction with the better choice of a right factor, if the form is one.
std::optional<Contraction> sort_factors(const Kernel& kernel, const Pointwise& form) {
  const DType type = form.term.type();
  const bool has_dot = type == DType::F32 || type == DType::F64 || type == DType::I32;
  if (form.reducer != Reducer::Sum || form.term.op() != Op::Mul || !has_dot) return std::nullopt;
  const auto merit = [&](const std::optional<Contraction>& c) {
    if (!c) return -1;
    const std::vector<Expr> loads = find_all(c->right, Op::Load);
    const auto is_constant = [&](const Expr& load) { return kernel.inputs[load.id()].constant; };
    const bool packable = !loads.empty() && std::ranges::all_of(loads, is_constant);
    return (packable ? 2 : 0) + (c->columns.back() == c->axes.back() ? 1 : 0);
  };
  auto straight = sort_axes(form, form.term.arg(0), form.term.arg(1));
  auto swapped = sort_axes(form, form.term.arg(1), form.term.arg(0));
  return merit(swapped) > merit(straight) ? swapped : straight;
}

std::optional<Contraction> match_blocks(const Kernel& kernel) {
  if (std::ranges::count_if(kernel.program.stages, reduces) != 2) return std::nullopt;
  const std::vector<Stage> stages = inline_stages(kernel.program, [](int) { return false; }).stages;
  const Stage& products = stages[0];
  const Stage& blocks = stages[1];
  std::vector<int> axes = blocks.axes;
  std::ranges::copy(blocks.reduced, std::back_inserter(axes));
  if (products.axes != axes || blocks.reducer != Reducer::Sum || stages.back().axes != blocks.axes)
    return std::nullopt;
  if (!is_fixed(kernel.program.extents_of(products.reduced)) ||
      !is_fixed(kernel.program.extents_of(blocks.reduced)))
    return std::nullopt;

  Pointwise form{
      .axes = blocks.axes, .reduced = blocks.reduced, .reducer = products.reducer, .term = products.body};
  std::ranges::copy(products.reduced, std::back_inserter(form.reduced));
  form.epilogue = stages.size() == 2 ? read(1, blocks.body.type(), {}) : stages.back().body;
  std::optional<Contraction> contraction = sort_factors(kernel, form);
  if (!contraction) return std::nullopt;
  contraction->block_axes = blocks.reduced.size();
  contraction->block_term = blocks.body;
  return contraction;
}

}  // namespace

Expr Pointwise::finish(const Substitution& at, const Expr& total) const {
  return rewrite(substitute(epilogue, at),
                 [&](const Expr& node) { return node.op() == Op::Read ? total : node; });
}

Expr Contraction::right_inside() const {
  std::vector<Expr> conditions = conjuncts(inside);
  std::erase_if(conditions, [&](const Expr& condition) {
    return std::ranges::any_of(rows, [&](int row) { return depends_on(condition, row); });
  });
  return conjunction(conditions);
}

int Contraction::leading_column(const Program& program, int64_t enough) const {
  const auto extent = [&](int axis) { return program.extents[axis].typical(); };
  return extent(columns.back()) >= enough ? columns.back() : std::ranges::max(columns, {}, extent);
}

Program inline_stages(const Program& program, const std::function<bool(int stage)>& keep) {
  Program result{program.extents};
  std::vector<Expr> replacements;
  for (int i = 0; i < program.stages.size(); ++i) {
    Stage stage = program.stages[i];
    stage.body = rewrite(
        stage.body, [&](const Expr& node) { return node.op() == Op::Read ? replacements[node.id()] : node; });
    if (reduces(stage) || i + 1 == program.stages.size() || keep(i)) {
      replacements.push_back(
          read(static_cast<int>(result.stages.size()), stage.body.type(), as_indices(stage.axes)));
      result.stages.push_back(std::move(stage));
    } else {
      replacements.push_back(stage.body);
    }
  }
  return result;
}

std::optional<Pointwise> match_pointwise(const Kernel& kernel) {
  if (kernel.program.is_procedure()) return std::nullopt;
  const Program program = inline_stages(kernel.program, [](int) { return false; });
  const Stage& first = program.stages.front();
  const Stage& last = program.stages.back();
  if (std::ranges::count_if(program.stages, reduces) > 1 || first.axes != last.axes) return std::nullopt;

  Pointwise form{.axes = last.axes, .reduced = first.reduced, .reducer = first.reducer};
  form.epilogue = reduces(last) ? read(0, last.body.type(), {}) : last.body;
  if (!reduces(first)) return form;

  form.term = first.body;
  if (form.term.op() == Op::Guard && form.term.arg(2) == identity_of(form.reducer, form.term.type())) {
    form.inside = first.body.arg(0);
    form.term = first.body.arg(1);
  }
  return form;
}

std::optional<Contraction> match_contraction(const Kernel& kernel) {
  const std::optional<Pointwise> form = match_pointwise(kernel);
  return form ? sort_factors(kernel, *form) : match_blocks(kernel);
}

std::optional<Rows> match_rows(const Kernel& kernel) {
  const std::vector<Stage>& stages = kernel.program.stages;
  const auto first = std::ranges::find_if(stages, reduces);
  if (first == stages.end() || kernel.program.is_procedure()) return std::nullopt;

  const Rows rows{first->axes, first->reduced};
  const bool alike = std::ranges::all_of(stages, [&](const Stage& stage) {
    if (reduces(stage)) return stage.axes == rows.outer && stage.reduced == rows.inner;
    return stage.axes == rows.outer || stage.axes.size() == kernel.program.extents.size();
  });
  return alike ? std::optional(rows) : std::nullopt;
}

bool reduces_along_memory(const Kernel& kernel) {
  for (const Stage& stage : inline_stages(kernel.program, [](int) { return false; }).stages) {
    if (!reduces(stage)) continue;
    for (const Expr& access : find_all(stage.body, Op::Load)) {
      if (!kernel.inputs[access.id()].constant && stride_along(access.arg(0), stage.reduced.back()) == 1)
        return true;
    }
  }
  return false;
}

}  // namespace sureshot::te
