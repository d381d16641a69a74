#include "driver/precision.h"

#include "schedule/cuda/sketches.h"
#include "target/dot.h"

namespace sureshot {
namespace {

using enum te::Precision;

bool has_tiles_of(const Target& target, DType type) {
  return target.gpu && tile_dot_of(*target.gpu, type, type) != nullptr;
}

te::Precision tf32_on(const Target& target) { return has_tiles_of(target, DType::F32) ? Tf32 : Fp32; }

}  // namespace

bool may_use_mma(const Target& target, const Repertoire& repertoire) {
  return has_tiles_of(target, DType::I8) && repertoire.allows(cuda::kMma);
}

te::Precision precision_on(const Target& target, te::Precision allowed, const Repertoire& repertoire) {
  const bool lacks_bytes = allowed == Int8 && target.gpu && !may_use_mma(target, repertoire);
  return allowed == Tf32 || lacks_bytes ? tf32_on(target) : allowed;
}

std::optional<DType> cache_type_for(const CompileOptions& options) {
  const te::Precision allowed = te::precision_named(options.precision).value();
  if (allowed == Fp32 || allowed == Tf32) return std::nullopt;
  return allowed == Fp16 ? DType::F16 : DType::BF16;
}

te::Precision rounding_of(const CompileJob& job) {
  const Target& target = job.target;
  if (!target.gpu || job.precision == Fp32) return Fp32;
  if (job.precision == Fp16) return Fp16;
  // bf16 and int8 promise a range that half does not have.
  const bool has_bf16 = may_use_mma(target, job.repertoire) && has_tiles_of(target, DType::BF16);
  return job.precision == Bf16 && has_bf16 ? Bf16 : tf32_on(target);
}

}  // namespace sureshot
