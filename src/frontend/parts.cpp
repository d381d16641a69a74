#include "frontend/parts.h"

#include <algorithm>

namespace sureshot::frontend {
namespace {

std::vector<Tensor*> places_in(Object& object) {
  if (auto* typed = std::get_if<Typed>(&object)) return {&typed->tensor};
  auto& form = std::get<Sequence>(object).form;
  if (auto* rows = std::get_if<Stacked>(&form)) return {&rows->rows};
  if (auto* cut = std::get_if<Cut>(&form)) return {&cut->whole, &cut->ends};
  std::vector<Tensor*> places;
  if (auto* listed = std::get_if<Listed>(&form)) {
    for (Tensor& item : listed->items) places.push_back(&item);
  }
  return places;
}

}  // namespace

Tensors parts_of(const Object& object) {
  Object copy = object;
  Tensors parts;
  for (const Tensor* place : places_in(copy)) parts.push_back(*place);
  return parts;
}

Tensors parts_of(const Objects& objects) {
  Tensors parts;
  for (const Object& object : objects) std::ranges::copy(parts_of(object), std::back_inserter(parts));
  return parts;
}

Objects with_parts(Objects objects, const Tensors& parts) {
  size_t next = 0;
  for (Object& object : objects) {
    for (Tensor* place : places_in(object)) *place = parts.at(next++);
    if (auto* sequence = std::get_if<Sequence>(&object)) sequence->last_write.reset();
  }
  return objects;
}

bool have_one_form(const Object& a, const Object& b) {
  if (a.index() != b.index()) refuse("one value is a tensor in some runs or trips, and a sequence in others");
  if (std::holds_alternative<Typed>(a)) return true;
  const auto& x = std::get<Sequence>(a);
  const auto& y = std::get<Sequence>(b);
  if (x.form.index() != y.form.index()) return false;
  if (const auto* cut = std::get_if<Cut>(&x.form)) return cut->axis == std::get<Cut>(y.form).axis;
  return std::holds_alternative<Stacked>(x.form) || length_of(x) == length_of(y);
}

Object in_form(Builder& builder, const Object& object, const std::optional<ItemShape>& shape) {
  return shape ? Object(packed(builder, as_sequence(object, "its value"), *shape)) : object;
}

bool is_local(const Dim& size, size_t first_symbol) {
  const std::set<int> used = symbols_in(size);
  return !used.empty() && static_cast<size_t>(*used.rbegin()) >= first_symbol;
}

ItemShape shape_for_both(const Object& a, const Object& b, size_t first_symbol) {
  const std::optional<ItemShape> common =
      common_shape(item_shape_of(std::get<Sequence>(a)), item_shape_of(std::get<Sequence>(b)));
  if (!common) refuse("a run decides the length of a list that no item is written to");
  ItemShape shape = *common;
  for (int axis = 0; axis < std::ssize(shape.sizes); ++axis) {
    if (!is_local(shape.sizes[axis], first_symbol)) continue;
    if (shape.ragged.value_or(axis) != axis)
      refuse("the items of a sequence may differ along one axis only, but are {}", to_string(common->sizes));
    shape.ragged = axis;
    shape.sizes[axis] = 0;
  }
  return shape;
}

}  // namespace sureshot::frontend
