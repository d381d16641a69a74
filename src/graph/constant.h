#pragma once

#include <span>

#include "graph/graph.h"
#include "support/make_bytes.h"

namespace sureshot {

/// A constant's elements in the value's own type, with all that was noted of it done. A plain one is not
/// copied.
Bytes plain_bytes(const Value& value, Held held = Held::Briefly);

/// The number that each bit pattern stands for, in a type of at most 16 bits.
std::span<const float> values_of_patterns(DType type);

/// The 16-bit float in which a constant's elements were given, if nothing that was noted of it changes them.
std::optional<DType> half_that_holds(const Value& value);

/// A constant of floats, to be packed in another float type. Its source stays, so a rounding can be undone.
Value with_float_type(Value value, DType type);

/// Constants end to end along an axis. Nothing is copied.
Value join_constants(std::vector<Value> parts, int axis);

/// A box of a dense constant that has at least one axis. Nothing is copied.
Value crop_constant(Value value, std::span<const Interval> region);

}  // namespace sureshot
