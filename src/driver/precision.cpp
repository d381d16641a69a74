#include "driver/precision.h"

namespace sureshot {

using enum te::Precision;

te::Precision precision_on(const Target& target, te::Precision allowed) {
  const bool is_for_products = allowed == Tf32 || (allowed == Int8 && target.gpu);
  return is_for_products ? rounding_on(target, allowed) : allowed;
}

te::Precision rounding_on(const Target& target, te::Precision precision) {
  constexpr int64_t kFirstWithTf32 = 80;
  if (!target.gpu) return Fp32;
  if (precision == Fp32 || precision == Fp16) return precision;
  // bf16 and int8 have no tensor-core tiles, and promise a range that half does not have.
  return target.gpu->capability >= kFirstWithTf32 ? Tf32 : Fp32;
}

}  // namespace sureshot
