#include "passes/dequantize_late.h"

#include <algorithm>
#include <cmath>

#include "graph/operands.h"
#include "passes/inline_scalars.h"
#include "passes/new_values.h"
#include "passes/prune.h"
#include "passes/quantized.h"
#include "passes/splice.h"
#include "te/bounds.h"
#include "te/forms.h"
#include "te/narrow.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

/// Every whole number up to this is a float32.
constexpr int64_t kExactInFloats = 1 << 24;
/// Indices that the simplifier cannot shrink would grow without end along a chain of reshapes.
constexpr int kMostInlinedNodes = 128;

/// A node's one stage, which reduces, with its padding set apart.
struct Reduction {
  explicit Reduction(const Node& node)
      : program(program_over_values(node)), stage(program.stages.back()), term(stage.body) {
    if (term.op() != Op::Guard || term.arg(2) != te::identity_of(stage.reducer, term.type())) return;
    inside = stage.body.arg(0);
    term = stage.body.arg(1);
  }

  bool is_invariant(const Expr& expr) const {
    return std::ranges::none_of(stage.reduced, [&](int axis) { return te::depends_on(expr, axis); });
  }
  /// Whether it can be computed after the reduction. What lies in the padding may be out of range.
  bool can_lift(const Expr& expr) const {
    const std::set<int> axes = te::variables_in(expr);
    return is_invariant(expr) &&
           std::ranges::none_of(axes, [&](int axis) { return te::depends_on(inside, axis); });
  }
  bool has_window() const {
    return std::ranges::count_if(stage.reduced, [&](int axis) { return program.extents[axis] != 1; }) > 1;
  }
  /// Whether its sums stay within a limit, if each term is at most so large.
  bool stays_within(int64_t limit, int64_t largest_term) const {
    return element_count(program.extents_of(stage.reduced)).most() <=
           limit / std::max<int64_t>(largest_term, 1);
  }

  te::Program with_term(const Expr& other) const {
    te::Program changed = program;
    changed.stages.back().body = guard(inside, other, te::identity_of(stage.reducer, other.type()));
    return changed;
  }

  te::Program program;
  te::Stage stage;
  Expr inside = te::boolean(true);
  Expr term;
};

class Lifter {
 public:
  explicit Lifter(Graph graph)
      : graph_(std::move(graph)), is_known_(find_known(graph_)), is_read_as_floats_(graph_.size()) {
    for (const Port& port : graph_.outputs) is_read_as_floats_[port.value] = true;
    for (const Value& value : graph_.values) {
      if (value.node() == nullptr || is_byte(value.type)) continue;
      for (const ValueId input : value.node()->inputs) is_read_as_floats_[input] = true;
    }
  }

  Graph run() && {
    for (ValueId id = 0; id < is_known_.size(); ++id) {
      const Node* node = graph_[id].node();
      if (node == nullptr || node->program.is_procedure()) continue;
      const auto is_quantized = [&](ValueId input) {
        return is_byte(graph_[input].type) || is_cheap_.contains(input);
      };
      if (std::ranges::none_of(node->inputs, is_quantized)) continue;
      if (node->joins_along) {
        for (ValueId& part : graph_[id].node()->inputs) part = original_of(part);
        continue;
      }
      is_map(*node) ? rewrite_map(id) : rewrite_reduction(id);
      if (is_cheap(graph_[id])) is_cheap_.insert(id);
    }
    return prune(std::move(graph_));
  }

 private:
  /// Whether a node only dequantises, with parameters that are few beside its elements.
  bool is_cheap(const Value& value) const {
    const Expr body = program_over_values(*value.node()).stages.back().body;
    const std::optional<Dequantized> found = is_map(*value.node()) ? match_dequantized(body) : std::nullopt;
    if (!found || te::count_nodes(body) > kMostInlinedNodes || !te::find_all(body, Op::Checked).empty())
      return false;
    const std::vector<Expr> loads = te::find_all(found->codes, Op::Load);
    if (loads.size() != 1 || !is_byte(loads.front().type()) || !te::find_all(found->codes, Op::Round).empty())
      return false;
    return std::ranges::all_of(value.node()->inputs, [&](ValueId input) {
      const int64_t elements = element_count(graph_[input].shape).planned();
      return input == loads.front().id() || elements == 1 || elements < element_count(value.shape).planned();
    });
  }

  /// The value that another is a plain copy of, or else that one itself.
  ValueId original_of(ValueId id) const {
    if (!is_cheap_.contains(id)) return id;
    const te::Program program = program_over_values(*graph_[id].node());
    const Expr& body = program.stages.back().body;
    return body.op() == Op::Load && is_elementwise(program, body, graph_[body.id()]) ? body.id() : id;
  }

  Node with_inputs_inlined(ValueId id, bool weights_too = true) const {
    Node node = inline_scalars(graph_, *graph_[id].node());
    for (const ValueId input : std::vector(node.inputs)) {
      if (!is_cheap_.contains(input) || (is_known_[input] && !weights_too)) continue;
      if (Node merged =
              inline_into(node, input, {graph_[input].node()->inputs, graph_[input].node()->program});
          is_small(merged))
        node = std::move(merged);
    }
    return node;
  }

  void rewrite_map(ValueId id) {
    graph_[id].definition = with_inputs_inlined(id);
    const Expr body = program_over_values(*graph_[id].node()).stages.back().body;
    if (const auto dequantized = match_dequantized(body)) {
      // An int8 that is only an offset of a uint8 must go on looking like one.
      if (size_of(body.type()) > 1) graph_[id] = map_like(graph_[id], dequantized->value(body.type()));
      return;
    }
    const std::optional<Quantizing> quantizing = match_quantizing(body);
    const auto real = quantizing ? match_dequantized(quantizing->real) : std::nullopt;
    const bool undoes =
        real && std::isnormal(static_cast<float>(quantizing->scale * quantizing->scale)) &&
        real->scale.value_or(te::constant(DType::F32, 1)) == te::constant(DType::F32, quantizing->scale) &&
        real->zero == te::constant(DType::I32, quantizing->zero) && te::fits(real->codes, body.type());
    if (undoes) graph_[id] = map_like(graph_[id], te::narrowed(real->codes, body.type()));
  }

  void rewrite_reduction(ValueId id) {
    const Node inlined = with_inputs_inlined(id);
    const Reduction reduction(inlined);
    const bool is_sum = reduction.stage.reducer == te::Reducer::Sum;
    const bool is_lifted = !is_sum ? lift_extreme(id, reduction)
                           : match_dequantized(reduction.term) && !is_product(reduction)
                               ? lift_sum(id, reduction)
                               : lift_product(id, reduction);
    if (!is_lifted)
      graph_[id].definition = is_sum && reduction.has_window() ? with_inputs_inlined(id, false) : inlined;
  }

  static bool is_product(const Reduction& reduction) {
    return reduction.term.op() == Op::Mul && !reduction.is_invariant(reduction.term.arg(1));
  }

  bool is_known(const Expr& expr) const {
    return std::ranges::all_of(te::find_all(expr, Op::Load), [&](const Expr& load) {
      return load.id() < is_known_.size() && is_known_[load.id()];
    });
  }

  /// Adds the reduction of another term, and gives its element.
  Expr add_reduction(ValueId id, const Reduction& reduction, const Expr& term) {
    return own_element(graph_, graph_.add(value_like(graph_[id], reduction.with_term(term))));
  }

  /// Makes a value the reduction of another term, times a scale.
  void replace(ValueId id, const Reduction& reduction, const Expr& term, const std::optional<Expr>& scale) {
    if (!scale && term.type() == graph_[id].type) {
      graph_[id] = value_like(graph_[id], reduction.with_term(term));
      return;
    }
    const Expr total = te::cast(graph_[id].type, add_reduction(id, reduction, term));
    graph_[id] = map_like(graph_[id], scale ? total * *scale : total);
  }

  bool lift_extreme(ValueId id, const Reduction& reduction) {
    std::optional<Dequantized> x = match_dequantized(reduction.term);
    const bool keeps_order = x && (!x->scale || (x->scale->op() == Op::Const && x->scale->value().real > 0));
    const Expr bytes = x ? te::without_cast(x->codes) : reduction.term;
    if (!keeps_order || reduction.stage.reducer == te::Reducer::Product || bytes == reduction.term ||
        !reduction.can_lift(x->zero) || !is_fixed(reduction.program.extents_of(reduction.stage.reduced)))
      return false;
    x->codes = te::cast(DType::I32, add_reduction(id, reduction, bytes));
    const DType type = graph_[id].type;
    graph_[id] =
        map_like(graph_[id], is_float(type) ? x->value(type) : te::cast(type, x->centred(DType::I32)));
    return true;
  }

  bool lift_sum(ValueId id, const Reduction& reduction) {
    const Dequantized x = match_dequantized(reduction.term).value();
    if (!x.scale || !reduction.can_lift(*x.scale) || is_float(x.zero.type())) return false;
    const Expr term = x.centred(DType::I32);
    if (!reduction.stays_within(INT32_MAX, te::largest_product(term, te::constant(DType::I32, 1))))
      return false;
    replace(id, reduction, term, x.scale);
    return true;
  }

  bool lift_product(ValueId id, const Reduction& reduction) {
    const Expr& term = reduction.term;
    if (term.op() != Op::Mul || size_of(term.type()) != 4 || term.type() == DType::U32) return false;
    const auto liftable = [&](const Expr& factor) {
      const std::optional<Dequantized> found = match_dequantized(factor);
      return found && !is_float(found->zero.type()) && reduction.can_lift(found->scale.value_or(1))
                 ? found
                 : std::nullopt;
    };
    const std::array factors{liftable(term.arg(0)), liftable(term.arg(1))};
    const bool has_weights = is_known(term.arg(0)) || is_known(term.arg(1));
    // Attention's scores stay floats unless they are quantised, so that its three kernels can become one.
    if (factors[0] && factors[1] && (has_weights || !is_float(term.type()) || !is_read_as_floats_[id]))
      return lift_both(id, reduction, *factors[0], *factors[1]);
    if (!is_float(term.type()) || reduction.has_window() || !factors[1] || !is_known(term.arg(1)))
      return false;
    replace(id, reduction, term.arg(0) * factors[1]->centred(DType::F32), factors[1]->scale);
    return true;
  }

  /// A factor without its scale. A window's weights are few, and each tile would convert them all again, so
  /// they become a value of their own, which is then folded.
  Expr in_floats(ValueId id, const Reduction& reduction, const Dequantized& factor) {
    const Expr whole = factor.centred(DType::F32);
    const std::set<int> variables = te::variables_in(whole);
    const std::vector<int> axes(variables.begin(), variables.end());
    const auto stays_inside = [&](const Expr& load) {  // else the padding guards it
      return std::ranges::equal(load.args(), graph_[load.id()].shape,
                                [&](const Expr& index, const Dim& extent) {
                                  const std::optional<Interval> reach =
                                      te::bounds_of(index, te::ranges_of(reduction.program.extents));
                                  return reach && reach->min >= 0 && reach->max < extent.most();
                                });
    };
    if (!is_known(whole) || !reduction.has_window() || whole.has_symbols() ||
        !is_fixed(reduction.program.extents_of(axes)) ||
        !std::ranges::all_of(te::find_all(whole, Op::Load), stays_inside))
      return whole;
    const std::vector<std::string> sources = graph_[id].node()->sources;
    return add_stages(graph_, reduction.program.extents, {{.axes = axes, .body = whole}}, sources);
  }

  bool lift_both(ValueId id, const Reduction& reduction, const Dequantized& a, const Dequantized& b) {
    const Expr product = a.centred(DType::I32) * b.centred(DType::I32);
    const std::optional<Expr> scale = a.scale && b.scale ? *a.scale * *b.scale : a.scale ? a.scale : b.scale;
    const int64_t largest = te::largest_product(a.centred(DType::I32), b.centred(DType::I32));
    const bool wraps = !is_float(graph_[id].type);  // as an integer sum does by its definition

    const Value in_integers = value_like(graph_[id], reduction.with_term(product));
    const bool has_dot = te::match_contraction(flat_kernel(graph_, in_integers)).has_value();
    const bool takes_floats = !has_dot && reduction.stays_within(kExactInFloats, largest);
    if (!wraps && !reduction.stays_within(INT32_MAX, largest)) return false;
    replace(id, reduction, takes_floats ? a.centred(DType::F32) * in_floats(id, reduction, b) : product,
            scale);
    return true;
  }

  Graph graph_;
  std::vector<bool> is_known_;
  std::vector<bool> is_read_as_floats_;  // and not only quantised
  std::set<ValueId> is_cheap_;           // so that each reader computes it for itself
};

}  // namespace

Graph dequantize_late(Graph graph) { return Lifter(std::move(graph)).run(); }

}  // namespace sureshot
