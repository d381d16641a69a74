#pragma once

#include "driver/compile.h"

namespace sureshot {

/// Whether a compile may use a GPU's tensor cores through `mma.sync`, which alone takes bytes and bfloat16.
bool may_use_mma(const Target& target, const Repertoire& repertoire);

/// What a target makes of the least precision that the user allows: one that it has, and no lower.
te::Precision precision_on(const Target& target, te::Precision allowed, const Repertoire& repertoire);

/// To what a compile's products of floats may round their factors as they multiply them. Only tensor cores
/// do; on a CPU, all rounding is written in the expressions.
te::Precision rounding_of(const CompileJob& job);

/// The 16-bit type of a state's caches, if one is allowed. It is the same for all variants of an artifact.
std::optional<DType> cache_type_for(const CompileOptions& options);

}  // namespace sureshot
