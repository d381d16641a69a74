#pragma once

#include "loop/ir.h"
#include "te/packing.h"

/// Changes where a finished function finds an input.
namespace sureshot::loop {

/// Makes a function load an input from its output, which lies in the same memory. So no back end meets two
/// names for one address.
void load_from_output(Function& function, int input);

/// Makes it load an input from a packing that holds each of its elements once.
void load_from_packed(Function& function, int input, const te::Packing& packing);

}  // namespace sureshot::loop
