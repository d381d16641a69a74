#include "passes/fold_requantizing.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "graph/evaluate.h"
#include "graph/operands.h"
#include "passes/new_values.h"
#include "passes/prune.h"
#include "passes/quantized.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

Expr real(double value) { return te::constant(DType::F32, value); }

class Folder {
 public:
  explicit Folder(Graph graph) : graph_(std::move(graph)) {}

  Graph run() && {
    for (ValueId id = 0, end = graph_.size(); id < end; ++id) {
      const Node* node = graph_[id].node();
      const auto is_bytes = [&](ValueId input) { return is_byte(graph_[input].type); };
      if (node == nullptr || node->joins_along || std::ranges::none_of(node->inputs, is_bytes)) continue;
      te::Program program = with_one_epilogue(program_over_values(*node));
      has_read_floats_ = false;
      for (te::Stage& stage : program.stages) {
        if (stage.reducer == te::Reducer::None) {
          const Expr shorter = te::rewrite(stage.body, [&](const Expr& each) { return shorten(each); });
          stage.body = with_constants_folded(shorter, program.extents);
        }
        has_read_floats_ = has_read_floats_ || !is_from_integers(stage.body);
      }
      graph_[id] = value_like(graph_[id], std::move(program));
    }
    return prune(std::move(graph_));
  }

 private:
  bool is_constant(const Expr& expr) const {
    bool constant = !expr.has_symbols();
    te::visit(expr, [&](const Expr& node) {
      const bool is_data = node.op() == Op::Load && graph_[node.id()].constant() == nullptr;
      constant = constant && !is_data && node.op() != Op::Read && node.op() != Op::Checked;
    });
    return constant;
  }

  /// `x / divisor` with no more operations than `x` takes, if its constants can absorb a positive divisor.
  std::optional<Expr> absorb(const Expr& x, const Expr& divisor, int depth = 0) const {
    constexpr int kDeepest = 6;  // a layer's scale, its bias, a residual sum and a clip
    if (is_constant(x)) return x / divisor;
    const bool is_linear = x.op() == Op::Add || x.op() == Op::Sub || x.op() == Op::Min || x.op() == Op::Max;
    if (depth == kDeepest || (!is_linear && x.op() != Op::Mul)) return std::nullopt;
    const std::optional<Expr> second = absorb(x.arg(1), divisor, depth + 1);
    if (!is_linear && second) return x.arg(0) * *second;
    const std::optional<Expr> first = absorb(x.arg(0), divisor, depth + 1);
    if (!first || (is_linear && !second)) return std::nullopt;
    return x.with_args({*first, is_linear ? *second : x.arg(1)});
  }

  /// Of what becomes a byte, whose zero point is added before the rounding or after it.
  Expr without_division(const Expr& steps, bool is_rounded = false) const {
    if (steps.op() == Op::Add && steps.arg(1).op() == Op::Const) {
      const Expr rest = without_division(steps.arg(0), is_rounded);
      return steps.arg(1) == real(0) ? rest : rest + steps.arg(1);
    }
    if (!is_rounded) return steps.op() == Op::Round ? round(without_division(steps.arg(0), true)) : steps;
    if (steps.op() != Op::Div || steps.arg(1).op() != Op::Const) return steps;
    const double scale = steps.arg(1).value().real;
    const bool is_modest = scale > 0 && std::isnormal(static_cast<float>(scale * scale));
    if (!is_modest) return steps;
    return absorb(steps.arg(0), steps.arg(1))
        .value_or(is_from_integers(steps) ? steps.arg(0) * real(1 / scale) : steps);
  }

  /// Its arguments are short already.
  Expr shorten(const Expr& node) const {
    if (node.op() == Op::Cast && is_byte(node.type()) && node.arg(0).type() == DType::F32)
      return te::cast(node.type(), without_division(node.arg(0)));

    const auto dequantized = node.op() == Op::Mul ? match_dequantized(node) : std::nullopt;
    const auto bytes = dequantized ? match_quantizing(te::without_cast(dequantized->codes)) : std::nullopt;
    if (!bytes || dequantized->zero != te::constant(DType::I32, bytes->zero) ||
        !is_from_integers(bytes->real))
      return node;
    const auto end = [&](const te::Scalar& code) {
      return real(static_cast<double>(code.integer) - bytes->zero);
    };
    const Expr steps = round(bytes->scale == 1 ? bytes->real : bytes->real / real(bytes->scale));
    return clamp(steps, end(te::Scalar::lowest(bytes->type)), end(te::Scalar::highest(bytes->type))) *
           node.arg(1);
  }

  /// Whether no float from outside the kernel reaches it. A NaN would pass a clamp, but not a cast.
  bool is_from_integers(const Expr& expr) const {
    const auto is_float_data = [&](const Expr& load) {
      return is_float(load.type()) && graph_[load.id()].constant() == nullptr;
    };
    const auto is_float_total = [&](const Expr& read) { return is_float(read.type()) && has_read_floats_; };
    return std::ranges::none_of(te::find_all(expr, Op::Load), is_float_data) &&
           std::ranges::none_of(te::find_all(expr, Op::Read), is_float_total);
  }

  /// Computes now each largest part that depends only on constants along one axis.
  Expr with_constants_folded(const Expr& body, const Shape& extents) {
    std::unordered_map<Expr, Expr> folded;
    const auto fold = [&](const Expr& part) {
      const std::set<int> axes = te::variables_in(part);
      if (part.type() != DType::F32 || part.op() < Op::Add || axes.size() != 1 || !is_constant(part) ||
          !extents[*axes.begin()].is_constant() || te::is_guarded(body, part))
        return part;
      const auto [entry, is_new] = folded.try_emplace(part);
      if (!is_new) return entry->second;
      const int axis = *axes.begin();
      const Constant values{Bytes(evaluate_along(graph_, extents, axis, part))};
      return entry->second =
                 te::load(graph_.add({DType::F32, {extents[axis]}, {}, values}), DType::F32, {te::var(axis)});
    };
    return te::rewrite(te::simplify(body, te::ranges_of(extents)), [&](const Expr& node) {
      if (is_constant(node)) return node;
      std::vector<Expr> args;
      std::ranges::transform(node.args(), std::back_inserter(args), fold);
      return node.with_args(std::move(args));
    });
  }

  Graph graph_;
  bool has_read_floats_ = false;  // an earlier stage of the node in hand has floats from outside
};

}  // namespace

Graph fold_requantizing(Graph graph) {
  if (!graph.origin.is_quantized) return graph;
  return Folder(std::move(graph)).run();
}

}  // namespace sureshot
