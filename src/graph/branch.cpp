#include <algorithm>

#include "graph/control.h"
#include "support/misfit.h"
#include "te/symbols.h"

namespace sureshot {
namespace {

using te::Op;

Dim is_positive(const Dim& x) { return lesser(greater(x, 0), 1); }

std::optional<Dim> truth_by_formula(const te::Expr& x) {
  if (std::optional<Dim> decided = te::as_dim(x)) return decided;
  if (x.args().empty() || x.varies()) return std::nullopt;
  const auto operand = x.arg(0).type() == DType::Bool ? truth_by_formula : te::as_dim;
  const std::optional<Dim> a = operand(x.arg(0));
  const std::optional<Dim> b = x.args().size() == 2 ? operand(x.arg(1)) : Dim();
  if (!a || !b) return std::nullopt;
  const auto differ = [&] { return is_positive(greater(*a - *b, *b - *a)); };
  switch (x.op()) {
    case Op::Cast: return differ();
    case Op::Not: return 1 - *a;
    case Op::And: return lesser(*a, *b);
    case Op::Or: return greater(*a, *b);
    case Op::Less: return is_positive(*b - *a);
    case Op::LessEqual: return 1 - is_positive(*a - *b);
    case Op::Equal: return 1 - differ();
    default: return std::nullopt;
  }
}

struct Arm {
  Tensors results;
  int last_segment = 0;
  Script script;
  SetSymbols sizes;  // of the results, where the other arm's differ
};

Arm build_arm(Builder& builder, const std::function<Tensors()>& build) {
  const Builder::Mark start = builder.mark();
  builder.script().begin_block();
  Arm arm{build(), builder.script().segment(), builder.script().end_block()};
  builder.forget_sizes_since(start);
  return arm;
}

/// Makes one variable for each pair of results.
class Merger {
 public:
  Merger(Builder& builder, Arm& then, Arm& otherwise)
      : builder_(builder), then_(then), otherwise_(otherwise) {}

  Tensors run() && {
    if (then_.results.size() != otherwise_.results.size())
      refuse("one arm has {} results, and the other {}", then_.results.size(), otherwise_.results.size());
    Tensors merged;
    for (size_t i = 0; i < then_.results.size(); ++i)
      merged.push_back(merge(then_.results[i], otherwise_.results[i]));
    for (Arm* arm : {&then_, &otherwise_}) {
      if (!arm->sizes.values.empty()) arm->script.push_back({arm->sizes});
    }
    return merged;
  }

 private:
  Tensor merge(const Tensor& a, const Tensor& b) {
    if (a.id() == b.id()) return a;
    if (a.type() != b.type())
      refuse("one arm gives {} where the other gives {}", name_of(a.type()), name_of(b.type()));
    if (a.rank() != b.rank()) {
      throw RanksDiffer(fmt::format("one arm gives {} where the other gives {}, and a tensor has one rank",
                                    to_string(a.shape()), to_string(b.shape())));
    }
    Shape shape;
    for (int axis = 0; axis < a.rank(); ++axis) shape.push_back(merge(a.dim(axis), b.dim(axis)));
    const Tensor variable = builder_.variable(a.type(), shape);
    builder_.add_effect(a, {.segment = then_.last_segment, .variable = variable.id()});
    builder_.add_effect(b, {.segment = otherwise_.last_segment, .variable = variable.id()});
    return variable;
  }

  Dim merge(const Dim& a, const Dim& b) {
    if (a == b) return a;
    for (size_t i = 0; i < then_.sizes.values.size(); ++i) {
      const auto& [symbol, value] = then_.sizes.values[i];
      if (value == a && otherwise_.sizes.values[i].second == b) return builder_.dim_of(symbol);
    }
    const int64_t least = std::max<int64_t>(std::min(a.range().min, b.range().min), 0);
    const int symbol = builder_.add_symbol(
        {least, std::max({a.most(), b.most(), least + 1})},
        a.is_open() || b.is_open() ? std::optional(std::max(a.typical(), b.typical())) : std::nullopt);
    then_.sizes.values.emplace_back(symbol, a);
    otherwise_.sizes.values.emplace_back(symbol, b);
    return builder_.dim_of(symbol);
  }

  Builder& builder_;
  Arm& then_;
  Arm& otherwise_;
};

}  // namespace

Dim truth_of(const Tensor& condition) {
  Builder& builder = condition.builder();
  builder.require_equal(
      element_count(condition.shape()), 1,
      fmt::format("a condition has one element, but this is {}", to_string(condition.shape())));
  const te::Expr holds = te::cast(DType::Bool, builder.element(condition, 0));
  const std::optional<Dim> formula = truth_by_formula(holds);
  return formula ? *formula : builder.size_from(holds, 1);
}

void require_truth(Builder& builder, const Dim& condition, bool holds, const std::string& reason) {
  builder.require_equal(condition, holds ? 1 : 0, reason);
}

Tensors branch(Builder& builder, const Dim& condition, const std::function<Tensors()>& then,
               const std::function<Tensors()>& otherwise) {
  if (condition.is_constant()) return condition == 0 ? otherwise() : then();
  const Builder::Mark start = builder.mark();
  const std::string source = builder.source();
  bool has_then = false;
  try {
    builder.script().end_segment();
    Arm first = build_arm(builder, then);
    has_then = true;
    Arm second = build_arm(builder, otherwise);
    builder.set_source(source);
    Tensors results = Merger(builder, first, second).run();
    builder.script().add({Branch{condition, std::move(first.script), std::move(second.script)}});
    return results;
  } catch (const Misfit& misfit) {
    builder.rewind(start);
    builder.set_source(source);
    require_truth(builder, condition, has_then,
                  fmt::format("it takes an arm that cannot run: {}", misfit.what()));
    return has_then ? then() : otherwise();
  } catch (const UserError&) {
    builder.rewind(start);
    throw;
  }
}

}  // namespace sureshot
