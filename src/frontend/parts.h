#pragma once

#include "frontend/sequence.h"

/// Branches and loops pass only tensors on, so objects go through them in parts.
namespace sureshot::frontend {

Tensors parts_of(const Object& object);
Tensors parts_of(const Objects& objects);
/// Objects of the same forms, made of other tensors.
Objects with_parts(Objects objects, const Tensors& parts);

/// Whether the parts of one can stand for those of the other. Refuses a tensor beside a sequence.
bool have_one_form(const Object& a, const Object& b);

/// A sequence `packed` for this shape, if there is one; else the object itself.
Object in_form(Builder& builder, const Object& object, const std::optional<ItemShape>& shape);

/// Whether a size has a symbol from `first_symbol` on: one that was made in an arm or a body, if that is
/// where their symbols begin.
bool is_local(const Dim& size, size_t first_symbol);

/// A shape that holds the items of two sequences, and in which no size is local.
ItemShape shape_for_both(const Object& a, const Object& b, size_t first_symbol);

}  // namespace sureshot::frontend
