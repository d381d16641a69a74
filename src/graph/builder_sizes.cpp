// The part of the builder that deals in sizes which only a run decides.

#include <algorithm>
#include <unordered_map>

#include "graph/builder.h"
#include "graph/operands.h"
#include "support/limits.h"
#include "support/misfit.h"
#include "support/namesake.h"
#include "support/text.h"
#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;

/// The value to pick schedules for, of a size that nothing bounds.
constexpr int64_t kUsualSize = 128;

bool is_small(const Shape& shape) { return is_fixed(shape) && element_count(shape).value() <= kMostFormulas; }

std::optional<int64_t> fixed_position(const Expr& load, const Shape& shape) {
  if (!is_small(shape)) return std::nullopt;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t index = load.arg(axis).as_integer().value_or(-1);
    if (index < 0 || index >= shape[axis].value()) return std::nullopt;
  }
  return te::simplify(te::flat_index(load.args(), shape), {}).as_integer();
}

/// The value to pick schedules for. Where symbols alone decide a size, that follows from theirs.
int64_t usual_value_of(const Expr& size, const std::optional<Dim>& most) {
  const auto typical = [](const Expr& x) {
    return x.op() == te::Op::Symbol ? Expr(Dim(x.atom()).typical()) : x;
  };
  if (const auto value = te::simplify(te::rewrite(size, typical), {}).as_integer())
    return std::clamp<int64_t>(*value, 1, most ? most->most() : limits::kSize);
  if (!most) return kUsualSize;
  // Boxes pass one filter after another, and a root for each would leave none.
  const int64_t candidates = std::max<int64_t>(most->typical(), 0);
  return std::max(middle_of({0, candidates}), std::min(candidates, kUsualSize));
}

}  // namespace

/// Looks through small nodes that reduce nothing, as far as the expression stays small.
class Builder::Tracer {
 public:
  explicit Tracer(Builder& builder) : builder_(builder) {}

  Expr trace(const Expr& load, int depth = 0) {
    constexpr int kMostDepth = 100;
    constexpr int kMostNodes = 200;
    const Tensor tensor(builder_, load.id());
    const std::optional<int64_t> position = fixed_position(load, tensor.shape());
    if (!position) return load;
    if (const auto found = done_.find(load); found != done_.end()) return found->second;
    if (const auto known = builder_.known_elements(tensor)) return Expr(known->at(*position));
    if (builder_.formulas_.contains(load.id())) return builder_.formulas_.at(load.id()).at(*position);

    const Node* node = builder_.graph_[load.id()].node();
    if (node == nullptr || node->program.stages.back().reducer != te::Reducer::None || depth == kMostDepth)
      return load;
    const te::Stage stage = program_over_values(*node).stages.back();
    const Expr body = te::simplify(te::substitute(stage.body, te::pair_up(stage.axes, load.args())), {});
    const Expr traced =
        te::simplify(te::rewrite(body,
                                 [&](const Expr& x) {
                                   return x.op() == te::Op::Load ? trace(te::simplify(x, {}), depth + 1) : x;
                                 }),
                     {});
    return done_[load] = te::count_nodes(traced) <= kMostNodes ? traced : load;
  }

 private:
  Builder& builder_;
  std::unordered_map<Expr, Expr> done_;
};

Expr Builder::element(const Tensor& tensor, int64_t position) {
  te::Indices at = te::unflatten(position, tensor.shape());
  for (Expr& index : at) index = position == 0 ? 0 : te::simplify(index, {});
  return with_known_sizes(Tracer(*this).trace(te::load(tensor.id(), tensor.type(), std::move(at))));
}

te::Fingerprint Builder::identity_of(const Expr& value) {
  return te::rewrite(value,
                     [&](const Expr& x) {
                       if (x.op() != te::Op::Load) return x;
                       return x.with_id(numbering_.number_of(graph_, x.id()));
                     })
      .fingerprint();
}

Expr Builder::with_known_sizes(const Expr& value) {
  if (sizes_.empty()) return value;
  const auto replace = [&](const Expr& x) {
    if (x.op() == te::Op::Const || is_float(x.type())) return x;
    const auto found = std::ranges::find(sizes_, identity_of(x), &SetSize::identity);
    return found == sizes_.end() ? x : te::cast(x.type(), dim_of(found->symbol));
  };
  return te::simplify(te::rewrite(value, replace), {});
}

std::optional<Dim> Builder::formula_for(const Expr& value) {
  std::vector<Case> assumed;
  std::optional<Dim> formula =
      te::as_dim_assuming(with_known_sizes(te::simplify(te::cast(DType::I64, value), {})), assumed);
  if (!formula) return std::nullopt;
  for (const auto& [size, range] : assumed) {
    const std::string reason =
        fmt::format("the size {} is too large for the type that the model computes it in", to_string(size));
    require_at_most(range.min, size, reason);
    require_at_most(size, range.max, reason);
  }
  return formula;
}

Dim Builder::size_from(const Expr& value, const std::optional<Dim>& most) {
  const Expr size = with_known_sizes(te::simplify(te::cast(DType::I64, value), {}));
  const Tensor own = compute({}, [&](const te::Indices&) { return most ? clamp(size, 0, *most) : size; });
  std::optional<Dim> formula = formula_for(size);
  if (!formula && is_known(own)) formula = known_elements(own).value().front().integer;
  if (formula && !most)
    require_at_most(0, *formula, fmt::format("the size {} is negative", to_string(*formula)));
  if (formula) return *formula;
  if (most && most->most() <= 0) return 0;

  std::optional<int64_t> usual = usual_value_of(size, most);
  if (most && !most->is_open()) usual.reset();
  const int symbol = add_symbol({0, most ? most->most() : limits::kSize}, usual);
  add_effect(own, {.segment = script_.segment(), .symbol = symbol});
  script_.end_segment();
  if (!most) {  // the symbol's range takes these for granted, so they would not be noted as others are
    script_.add({Requirement{0, dim_of(symbol), false, at_source("a size is negative")}});
    script_.add({Requirement{dim_of(symbol), limits::kSize, false,
                             at_source(fmt::format("a size is too large: the most is {}", limits::kSize))}});
  }
  sizes_.push_back({identity_of(size), symbol});
  if (const Expr narrow = te::without_cast(size); !is_float(narrow.type()))
    sizes_.push_back({identity_of(narrow), symbol});
  return dim_of(symbol);
}

Dim Builder::size_from(const Tensor& count, const Dim& most) { return size_from(element(count, 0), most); }

int Builder::add_symbol(Interval range, std::optional<int64_t> usual) {
  const std::string stem = source_.empty() ? "size" : source_;
  std::string name = stem;
  for (int number = 2; std::ranges::count(graph_.symbols, name, &Symbol::name) > 0; ++number)
    name = namesake(stem, number);
  graph_.symbols.push_back({.name = name, .range = range, .from_data = true, .usual = usual});
  return static_cast<int>(graph_.symbols.size()) - 1;
}

Dim Builder::seed() {
  constexpr int64_t kSeeds = int64_t{1} << 52;
  const auto found = std::ranges::find_if(graph_.symbols, &Symbol::is_seed);
  if (found != graph_.symbols.end()) return dim_of(static_cast<int>(found - graph_.symbols.begin()));
  const int symbol = add_symbol({0, kSeeds - 1});
  graph_.symbols[symbol].is_seed = true;
  return dim_of(symbol);
}

std::string Builder::at_source(const std::string& reason) const {
  return fmt::format("node {}: {}", in_quotes(source_), reason);
}

void Builder::require_equal(const Dim& a, const Dim& b, const std::string& reason) {
  if (a == b) return;
  if (never_exceeds(a + 1, b) || never_exceeds(b + 1, a)) throw Misfit(reason);
  script_.require({a, b, true, at_source(reason)});
}

void Builder::require_at_most(const Dim& a, const Dim& b, const std::string& reason) {
  if (never_exceeds(a, b)) return;
  if (never_exceeds(b + 1, a)) throw Misfit(reason);
  script_.require({a, b, false, at_source(reason)});
}

void Builder::rewind(const Mark& mark) {
  script_.rewind(mark.script);
  graph_.symbols.resize(mark.symbols);
  forget_sizes_since(mark);
}

}  // namespace sureshot
