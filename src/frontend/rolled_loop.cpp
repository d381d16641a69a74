#include "frontend/rolled_loop.h"

#include <algorithm>

#include "frontend/parts.h"
#include "ops/axes.h"
#include "support/limits.h"
#include "te/symbols.h"

namespace sureshot::frontend {
namespace {

using Kind = Carried::Kind;
using te::Op;

/// Formulas that are all positive just where a condition holds, if it only compares such.
std::optional<Shape> margins_of(const te::Expr& holds) {
  if (te::as_dim(holds) == Dim(1)) return Shape();
  if (holds.op() == Op::And) {
    std::optional<Shape> both = margins_of(holds.arg(0));
    const std::optional<Shape> second = margins_of(holds.arg(1));
    if (!both || !second) return std::nullopt;
    both->insert(both->end(), second->begin(), second->end());
    return both;
  }
  const te::Expr& test = holds.op() == Op::Not ? holds.arg(0) : holds;
  if (test.op() != Op::Less && test.op() != Op::LessEqual) return std::nullopt;
  const std::optional<Dim> a = unwrapped_formula(test.arg(0));
  const std::optional<Dim> b = unwrapped_formula(test.arg(1));
  if (!a || !b) return std::nullopt;
  const Dim margin = *b - *a + (test.op() == Op::Less ? 0 : 1);
  return Shape{holds.op() == Op::Not ? 1 - margin : margin};
}

std::optional<Shape> margins_of(const Tensor& condition) {
  return margins_of(te::cast(DType::Bool, condition.builder().element(condition, 0)));
}

/// There is at least one.
Dim least_of(const Shape& sizes) {
  Dim least = sizes.front();
  for (const Dim& size : sizes) least = lesser(least, size);
  return least;
}

/// These values and all that they are computed from, as far back as `first`.
std::set<ValueId> needed_for(const Graph& graph, std::vector<ValueId> pending, ValueId first) {
  std::set<ValueId> needed;
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (id < first || !needed.insert(id).second) continue;
    if (const Node* node = graph[id].node())
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
  }
  return needed;
}

bool share_symbol(const Dim& a, const Dim& b) {
  const std::set<int> symbols = symbols_in(b);
  return std::ranges::any_of(symbols_in(a), [&](int symbol) { return symbols.contains(symbol); });
}

/// Whether a tensor that enters a loop as `initial`, and that its body takes and gives so, has an axis that
/// settles after a change from or to 1.
bool settles(const Tensor& initial, const Tensor& taken, const Tensor& given) {
  for (int axis = 0; axis < std::min(initial.rank(), given.rank()); ++axis) {
    const Dim size = taken.dim(axis);
    const Dim next = given.dim(axis);
    if (size == initial.dim(axis) || (next != size && share_symbol(next, size))) continue;
    if (ops::is_stretchable(initial.dim(axis)) || ops::is_stretchable(next)) return true;
  }
  return false;
}

}  // namespace

RolledLoop::RolledLoop(Builder& builder, const Iteration& loop, Dim count)
    : builder_(builder),
      loop_(loop),
      count_(std::move(count)),
      has_condition_(loop.condition.has_value()),
      first_symbol_(builder.graph().symbols.size()) {
  for (const Object& initial : loop.carried) carried_.emplace_back(builder, initial);
}

Yield RolledLoop::build() {
  const Dim starts = loop_.condition ? truth_of(*loop_.condition) : 1;
  first_symbol_ = builder_.graph().symbols.size();
  for (const Builder::Mark start = builder_.mark();; builder_.rewind(start)) {
    if (!has_condition_ && count_ == limits::kSize)
      refuse("it never ends, or makes more than {} trips", limits::kSize - 1);
    std::optional<Yield> results = attempt(starts);
    if (results && !(has_condition_ && find_count(starts))) return *std::move(results);
  }
}

std::optional<Yield> RolledLoop::attempt(const Dim& starts) {
  variables_ = in_variables(loop_.carried);
  const Loop loop{count_, has_condition_ ? std::optional(starts) : std::nullopt, parts_of(variables_)};
  const Tensors tensors = repeat(builder_, loop, std::bind_front(&RolledLoop::run_body, this));
  return is_confirmed_ ? std::optional(results_from(tensors)) : std::nullopt;
}

Objects RolledLoop::in_variables(const Objects& objects) const {
  Objects variables;
  for (size_t i = 0; i < carried_.size(); ++i) {
    if (carried_[i].kind() == Kind::Variable) variables.push_back(carried_[i].in_variable(objects[i]));
  }
  return variables;
}

/// The tighter range proves, for one, that `x[trip : trip + 1]` has one element.
Dim RolledLoop::add_trip() {
  if (done_.is_open() || done_.most() <= 1) return done_;
  const int symbol = builder_.add_symbol({0, done_.most() - 1});
  SetSymbols set;
  set.values.emplace_back(symbol, done_);
  builder_.script().add({std::move(set)});
  return builder_.dim_of(symbol);
}

Trip RolledLoop::run_body(const Dim& done, const Tensors& variables) {
  done_ = done;
  trip_ = add_trip();
  first_value_ = builder_.graph().size();
  const size_t first_effect = builder_.script().effects().size();
  const Objects taken = with_parts(variables_, variables);
  Objects before;
  auto next = taken.begin();
  for (const Carried& each : carried_)
    before.push_back(each.kind() == Kind::Variable ? *next++ : each.on_trip(trip_));
  yield_ = loop_.body(trip_, before);
  const Dim goes_on = has_condition_ ? truth_of(yield_.condition.value()) : 1;
  if (has_condition_) margins_ = margins_of(yield_.condition.value());
  if (!ends_by_data_) {
    ends_by_data_ = !goes_on.is_constant() && builder_.depends_on_inputs(yield_.condition.value());
    has_known_rows_ = std::ranges::any_of(yield_.rows, may_fix_size, &Typed::tensor);
  }

  is_confirmed_ = confirm(before, first_effect);
  if (!is_confirmed_) return {variables};
  may_broadcast_ = has_settling_size(before);
  Trip given{parts_of(in_variables(yield_.carried)), {}, goes_on};
  for (size_t i = 0; i < carried_.size(); ++i) {
    if (carried_[i].kind() == Kind::Collected)
      given.rows.push_back(std::get<Sequence>(yield_.carried[i]).last_write.value().item);
  }
  for (const Typed& row : yield_.rows) given.rows.push_back(row.tensor);
  return given;
}

bool RolledLoop::confirm(const Objects& before, size_t first_effect) {
  bool holds = true;
  for (size_t i = 0; i < carried_.size(); ++i)
    holds = carried_[i].confirm(before[i], yield_.carried.at(i), trip_, first_symbol_) && holds;
  if (!holds) return false;

  const std::set<ValueId> needed = needed_for(builder_.graph(), results_of_body(first_effect), first_value_);
  for (size_t i = 0; i < carried_.size(); ++i) {
    if (carried_[i].kind() != Kind::Collected || !needed.contains(parts_of(before[i]).front().id())) continue;
    carried_[i].make_variable();
    holds = false;
  }
  sizes_follow_trip_ = std::ranges::any_of(needed, [&](ValueId id) {
    return std::ranges::any_of(Tensor(builder_, id).shape(),
                               [&](const Dim& size) { return share_symbol(size, trip_); });
  });
  return holds;
}

std::vector<ValueId> RolledLoop::results_of_body(size_t first_effect) const {
  std::vector<ValueId> results;
  for (const Port& port : builder_.script().effects().subspan(first_effect)) results.push_back(port.value);
  for (const Typed& row : yield_.rows) results.push_back(row.tensor.id());
  for (size_t i = 0; i < carried_.size(); ++i) {
    const Object& after = yield_.carried[i];
    const bool is_collected = carried_[i].kind() == Kind::Collected;
    for (const Tensor& part :
         is_collected ? Tensors{std::get<Sequence>(after).last_write.value().item} : parts_of(after))
      results.push_back(part.id());
  }
  return results;
}

bool RolledLoop::has_settling_size(const Objects& before) const {
  for (size_t i = 0; i < carried_.size(); ++i) {
    const auto* initial = std::get_if<Typed>(&carried_[i].initial());
    if (initial != nullptr && settles(initial->tensor, std::get<Typed>(before[i]).tensor,
                                      std::get<Typed>(yield_.carried[i]).tensor))
      return true;
  }
  return false;
}

Yield RolledLoop::results_from(const Tensors& tensors) {
  const Objects variables = with_parts(variables_, tensors);
  auto variable = variables.begin();
  auto rows = tensors.begin() + std::ssize(parts_of(variables));
  Yield results;
  for (const Carried& each : carried_) {
    switch (each.kind()) {
      case Kind::Variable: results.carried.push_back(*variable++); break;
      case Kind::Collected: results.carried.emplace_back(each.with_rows(*rows++)); break;
      default: results.carried.push_back(each.on_trip(has_condition_ ? done_ : count_));
    }
  }
  for (const Typed& row : yield_.rows) results.rows.emplace_back(*rows++, row.type);

  const auto has_new_size = [&](const Object& result) {
    const auto* typed = std::get_if<Typed>(&result);
    return typed != nullptr && std::ranges::any_of(typed->tensor.shape(), [&](const Dim& size) {
             return is_local(size, first_symbol_);
           });
  };
  hides_sizes_ = has_condition_ || has_known_rows_ || sizes_follow_trip_ ||
                 std::ranges::any_of(carried_, &Carried::hides_numbers) ||
                 std::ranges::any_of(results.carried, has_new_size) ||
                 std::ranges::any_of(results.rows, has_new_size);
  return results;
}

/// If each margin falls by one with each trip, the least says how many trips there are.
bool RolledLoop::find_count(const Dim& starts) {
  if (!margins_) return false;
  Shape counts;
  for (const Dim& margin : *margins_) counts.push_back(margin + trip_ + 1);
  if (std::ranges::any_of(counts, [&](const Dim& count) { return is_local(count, first_symbol_); }))
    return false;

  if (counts.empty()) {
    if (!starts.is_constant() && count_ == limits::kSize) return false;
    count_ = count_ * starts;
  } else {
    const Dim least = least_of(counts);
    const Shape at_first = margins_of(loop_.condition.value()).value_or(Shape());
    const bool starts_alike = !at_first.empty() && least_of(at_first) == least;
    const Dim trips = starts_alike ? greater(least, 0) : greater(least, 1) * starts;
    count_ = count_ == limits::kSize ? trips : lesser(count_, trips);
  }
  has_condition_ = false;
  return true;
}

}  // namespace sureshot::frontend
