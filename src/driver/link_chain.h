#pragma once

#include "pipeline/select.h"

namespace sureshot {

/// The launches of a chain as one kernel of a CPU.
struct LinkedChain {
  loop::Function function;          ///< it runs the selection's functions by their numbers
  std::vector<Argument> arguments;  ///< all that lies outside its scratch
};

/// Plans each strip's scratch, which holds its values and its kernels' own scratch, and lowers the chain
/// sketch.
LinkedChain link_chain(const Pipeline& pipeline, const Selection& selection,
                       std::span<const Launch> launches);

}  // namespace sureshot
