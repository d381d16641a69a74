#pragma once

#include "te/kernel.h"

/// How a block of activations becomes int8 codes and a step: `x = code * step`. This runs before every such
/// product, so it is written for few instructions.
namespace sureshot {

/// The stages that give each block's step. It is not finite if any element is not.
std::vector<te::Stage> block_step(const te::Expr& x, const std::vector<int>& per_block,
                                  const std::vector<int>& within);

/// From -127 to 127. Where the step is 0 or not finite, it may be anything.
te::Expr block_code(const te::Expr& x, const te::Expr& step);

/// Whether storing an element takes less than computing it for both the step and the code.
bool is_worth_storing(const te::Expr& x);

}  // namespace sureshot
