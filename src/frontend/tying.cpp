#include "frontend/tying.h"

#include "support/mismatch.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot::frontend {
namespace {

/// The program of a tensor whose elements follow from symbols alone, as those of a shape do.
std::optional<te::Program> formulas_of(const Tensor& x) {
  const Node* node = x.builder().graph()[x.id()].node();
  if (node == nullptr || !node->inputs.empty() || node->program.stages.size() != 1 ||
      !node->program.stages.front().reduced.empty())
    return std::nullopt;
  return node->program;
}

std::set<int> symbols_of(const Tensor& x) {
  if (const std::optional<te::Program> program = formulas_of(x)) return te::symbols_in(*program);
  std::set<int> indices;
  for (const Dim& size : x.shape()) indices.merge(symbols_in(size));
  return indices;
}

std::set<int> symbols_of(const OptionalOperands& operands) {
  std::set<int> indices;
  for (const std::optional<Typed>& operand : operands) {
    if (operand) indices.merge(symbols_of(operand->tensor));
  }
  return indices;
}

/// The same tensor, in the symbols that the ties have left.
Tensor restated(const Tensor& x, const OpenAxes& axes) {
  Shape shape = x.shape();
  for (Dim& size : shape) size = axes.current(size);
  const std::optional<te::Program> program = formulas_of(x);
  if (!program) return shape == x.shape() ? x : x.builder().compute(shape, x);

  const te::Stage& stage = program->stages.front();
  const te::Expr body = te::rewrite(stage.body, [&](const te::Expr& node) {
    return node.op() == te::Op::Symbol ? te::Expr(axes.current(Dim(node.atom()))) : node;
  });
  if (shape == x.shape() && body == stage.body) return x;
  return x.builder().compute(
      shape, [&](const te::Indices& at) { return te::substitute(body, te::pair_up(stage.axes, at)); });
}

}  // namespace

std::vector<Typed> convert_tying(OpenAxes& axes, OptionalOperands operands,
                                 const std::function<std::vector<Typed>(const OptionalOperands&)>& convert) {
  for (;;) {
    for (std::optional<Typed>& operand : operands) {
      if (operand && axes.has_new_ties()) operand->tensor = restated(operand->tensor, axes);
    }
    try {
      return convert(operands);
    } catch (const Mismatch& mismatch) {
      // After the last tie there is nothing more to find, so the next attempt may begin.
      if (!axes.tie_to_close(mismatch.a - mismatch.b) || !axes.has_loose()) throw;
    } catch (const UserError&) {
      if (!axes.ties_on_refusal || !axes.tie_among(symbols_of(operands))) throw;
    }
  }
}

}  // namespace sureshot::frontend
