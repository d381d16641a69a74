#pragma once

#include "codegen/cuda/expressions.h"

namespace sureshot::codegen::cuda {

void write_store(const loop::Store& store, ExpressionWriter& expressions, Text& text);

/// Writes each store of a vector as an unrolled loop over its lanes. Accesses to memory that are contiguous
/// and provably aligned are taken out of that loop, as single ones of up to 128 bits.
void write_vector(const loop::Vector& vector, const loop::Function& function, ExpressionWriter& expressions,
                  Text& text);

}  // namespace sureshot::codegen::cuda
