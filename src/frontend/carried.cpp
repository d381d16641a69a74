#include "frontend/carried.h"

#include <algorithm>
#include <utility>

#include "frontend/parts.h"
#include "ops/concat.h"
#include "te/symbols.h"

namespace sureshot::frontend {
namespace {

bool is_index(DType type) { return type == DType::I32 || type == DType::I64; }

std::optional<Dim> formula_in(const Tensor& x) {
  if (!is_index(x.type()) || element_count(x.shape()) != 1) return std::nullopt;
  return unwrapped_formula(x.builder().element(x, 0));
}

bool are_same(const Object& a, const Object& b) {
  return have_one_form(a, b) && std::ranges::equal(parts_of(a), parts_of(b), {}, &Tensor::id, &Tensor::id);
}

}  // namespace

bool may_fix_size(const Tensor& x) {
  const Dim count = element_count(x.shape());
  const bool is_small = count.is_constant() && count.value() <= kMostFormulas;
  return count != 0 && (is_small || !is_float(x.type())) && !x.builder().depends_on_inputs(x);
}

std::optional<Dim> unwrapped_formula(const te::Expr& value) {
  using te::Op;
  if (!is_index(value.type()) || value.varies()) return std::nullopt;
  if (std::optional<Dim> exact = te::as_dim(value)) return exact;
  if (value.op() == Op::Cast) return unwrapped_formula(value.arg(0));
  if (value.op() != Op::Add && value.op() != Op::Sub && value.op() != Op::Mul) return std::nullopt;
  const std::optional<Dim> a = unwrapped_formula(value.arg(0));
  const std::optional<Dim> b = unwrapped_formula(value.arg(1));
  if (!a || !b) return std::nullopt;
  return value.op() == Op::Add ? *a + *b : value.op() == Op::Sub ? *a - *b : *a * *b;
}

Carried::Carried(Builder& builder, Object initial) : builder_(&builder), initial_(std::move(initial)) {
  if (const auto* typed = std::get_if<Typed>(&initial_)) start_ = formula_in(typed->tensor);
}

Object Carried::in_variable(const Object& object) const { return in_form(*builder_, object, shape_); }

Object Carried::on_trip(const Dim& trip) const {
  if (kind_ == Kind::Counter) {
    const Tensor& first = std::get<Typed>(initial_).tensor;
    const Dim value = start_.value() + trip * step_;
    return Typed(
        builder_->compute(first.shape(), [&](const te::Indices&) { return te::cast(first.type(), value); }));
  }
  if (kind_ != Kind::Collected) return initial_;

  // Nothing assigns these rows. If anything needs them, they will be a true variable in the next attempt.
  const auto& sequence = std::get<Sequence>(initial_);
  Shape shape = shape_.value().sizes;
  shape.insert(shape.begin(), length_of(sequence) + trip * step_);
  return Sequence{sequence.type,
                  Stacked{builder_->variable(is_half(sequence.type) ? DType::F32 : sequence.type, shape)}};
}

bool Carried::confirm(const Object& before, const Object& after, const Dim& trip, size_t first_symbol) {
  if (are_same(before, after) && (kind_ == Kind::Unchanged || kind_ == Kind::Variable)) return true;
  if (kind_ == Kind::Unchanged) {
    const Tensors old = parts_of(before);
    is_known_at_first_ = std::ranges::any_of(parts_of(after), [&](const Tensor& part) {
      return std::ranges::count(old, part.id(), &Tensor::id) == 0 && may_fix_size(part);
    });
  }
  if (std::holds_alternative<Sequence>(before)) return confirm_sequence(before, after, trip, first_symbol);
  return confirm_tensor(std::get<Typed>(before).tensor, std::get<Typed>(after).tensor);
}

bool Carried::confirm_tensor(const Tensor& before, const Tensor& after) {
  if (kind_ == Kind::Variable) return true;
  const bool is_alike = before.type() == after.type() && before.shape() == after.shape();
  const std::optional<Dim> from = start_ ? formula_in(before) : std::nullopt;
  const std::optional<Dim> to = is_alike ? formula_in(after) : std::nullopt;
  const std::optional<Dim> step = from && to ? std::optional(*to - *from) : std::nullopt;
  if (kind_ == Kind::Counter && step == Dim(step_)) return true;
  if (kind_ == Kind::Unchanged && step && step->is_constant() && std::abs(step->value()) <= INT16_MAX) {
    kind_ = Kind::Counter;
    step_ = step->value();
  } else {
    kind_ = Kind::Variable;
  }
  return false;
}

bool Carried::confirm_sequence(const Object& before, const Object& after, const Dim& trip,
                               size_t first_symbol) {
  const auto& from = std::get<Sequence>(before);
  const auto& to = std::get<Sequence>(after);
  if (from.type != to.type)
    refuse("it carries a sequence of {} in, and of {} out", name_of(from.type), name_of(to.type));
  if (kind_ == Kind::Collected && is_collected(from, to, trip)) return true;
  if (!shape_ && std::holds_alternative<Listed>(from.form) && have_one_form(before, after))
    return std::exchange(kind_, Kind::Variable) == Kind::Variable;

  const ItemShape shape = shape_for_both(before, after, first_symbol);
  if (kind_ == Kind::Variable && shape_ && shape_->ragged == shape.ragged) return true;
  kind_ = kind_ == Kind::Unchanged && !shape.ragged ? Kind::Collected : Kind::Variable;
  step_ = length_of(from) == length_of(to) ? 0 : 1;
  shape_ = shape;
  return false;
}

bool Carried::is_collected(const Sequence& before, const Sequence& after, const Dim& trip) const {
  if (!after.last_write || length_of(after) != length_of(before) + step_) return false;
  const auto& [rows, position, item] = *after.last_write;
  return rows.id() == std::get<Stacked>(before.form).rows.id() &&
         position == (step_ == 0 ? trip : rows.dim(0)) && item.shape() == shape_.value().sizes;
}

Sequence Carried::with_rows(const Tensor& rows) const {
  const auto first = std::get<Sequence>(in_variable(initial_));
  const Tensor& old = std::get<Stacked>(first.form).rows;
  if (step_ == 1) return {first.type, Stacked{ops::concat({old, rows}, 0)}};
  if (rows.shape() == old.shape()) return {first.type, Stacked{rows}};
  return {first.type, Stacked{builder_->compute(old.shape(), [&](const te::Indices& at) {
            return guard(at[0] < rows.dim(0), rows(at), old(at));
          })}};
}

}  // namespace sureshot::frontend
