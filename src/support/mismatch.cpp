#include "support/mismatch.h"

namespace sureshot {

void refuse_unequal(const Shape& a, const Shape& b, const std::string& message) {
  std::optional<size_t> open;
  for (size_t i = 0; i < a.size() && a.size() == b.size(); ++i) {
    if (a[i] == b[i]) continue;
    if ((a[i] - b[i]).is_constant()) throw UserError(message);
    open = open.value_or(i);
  }
  if (open) throw Mismatch(message, a[*open], b[*open]);
  throw UserError(message);
}

}  // namespace sureshot
