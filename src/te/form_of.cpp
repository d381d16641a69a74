#include "te/form_of.h"

#include "support/error.h"

namespace sureshot::te {

Form form_of(const Kernel& kernel) {
  if (const auto transform = match_transform(kernel)) return *transform;
  if (const auto attention = match_attention(kernel)) return *attention;
  if (const auto recurrence = match_recurrence(kernel)) return *recurrence;
  if (const auto contraction = match_contraction(kernel)) return *contraction;
  const auto pointwise = match_pointwise(kernel);
  const auto rows = match_rows(kernel);
  if (rows && (!pointwise || reduces_along_memory(kernel))) return *rows;
  if (pointwise) return *pointwise;
  bug("no sketch matches the kernel\n{}", to_string(kernel));
}

}  // namespace sureshot::te
