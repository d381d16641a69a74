#include "schedule/cpu/sketches.h"

#include "support/error.h"

namespace sureshot::cpu {

std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Target& target) {
  if (const auto contraction = te::match_contraction(kernel))
    return contraction_space(kernel, *contraction, target);
  const auto pointwise = te::match_pointwise(kernel);
  const auto rows = te::match_rows(kernel);
  if (rows && (!pointwise || te::reduces_along_memory(kernel))) return row_space(kernel, *rows, target);
  if (pointwise) return pointwise_space(kernel, *pointwise, target);
  bug("no sketch matches the kernel\n{}", to_string(kernel));
}

}  // namespace sureshot::cpu
