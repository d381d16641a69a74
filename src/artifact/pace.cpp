#include "artifact/pace.h"

#include <algorithm>

namespace sureshot::artifact {

int32_t Pace::nanoseconds_for(int64_t amount) const {
  if (nanoseconds_each == 0) return 0;
  return static_cast<int32_t>(
      std::clamp<double>(nanoseconds_each * static_cast<double>(amount), 1, INT32_MAX));
}

Work work_of(const Kernel& kernel) {
  // A picker's times may be mere ranks, and no core is faster than this.
  constexpr double kMostFlopsInNanosecond = 256;
  // A launch for one part of a range was predicted at sizes of its own, which the manifest does not have.
  if (kernel.when || kernel.predicted_us <= 0) return {};
  const bool computes = kernel.flops != 0;
  const Dim& amount = computes ? kernel.flops : kernel.tasks;
  const double each = 1e3 * kernel.predicted_us / static_cast<double>(std::max<int64_t>(amount.typical(), 1));
  return {amount, {computes ? std::max(each, 1 / kMostFlopsInNanosecond) : each}};
}

}  // namespace sureshot::artifact
