#pragma once

#include "loop/ir.h"

namespace sureshot::loop {

/// Makes a function load an input from its output, which lies in the same memory. So no back end meets two
/// names for one address.
void load_from_output(Function& function, int input);

}  // namespace sureshot::loop
