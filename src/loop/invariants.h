#pragma once

#include "loop/ir.h"

namespace sureshot::loop {

/// Computes the part of each address that a loop does not change before that loop.
///
///     for k: x[width * y * 64 + column * 64 + k]  ->  row = width * y * 64 + column * 64;  for k: x[row + k]
///
/// LLVM's back end does so for constant strides, but gives up on products of symbols.
Function hoist_invariants(Function function);

}  // namespace sureshot::loop
