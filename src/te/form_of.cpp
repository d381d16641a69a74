#include "te/form_of.h"

#include "support/error.h"

namespace sureshot::te {

Form form_of(const Kernel& kernel) {
  const Stage& first = kernel.program.stages.front();
  if (kernel.program.is_procedure()) return Sequential{first.reduced, first.body};
  if (const auto transform = match_transform(kernel)) return *transform;
  if (const auto attention = match_attention(kernel)) return *attention;
  if (const auto contraction = match_contraction(kernel)) return *contraction;
  return plain_form_of(kernel);
}

Form plain_form_of(const Kernel& kernel) {
  const auto pointwise = match_pointwise(kernel);
  const auto rows = match_rows(kernel);
  if (rows && (!pointwise || reduces_along_memory(kernel))) return *rows;
  if (pointwise) return *pointwise;
  bug("no sketch matches the kernel\n{}", to_string(kernel));
}

}  // namespace sureshot::te
