#include "driver/allowances.h"

#include <algorithm>

#include "driver/precision.h"
#include "schedule/cuda/sketches.h"
#include "target/dot.h"
#include "target/extensions.h"

namespace sureshot {
namespace {

/// The activations that a dot instruction takes with int8 weights. Of several targets, the least that has one
/// decides, since a better one has that instruction too.
std::vector<DType> dot_bytes_of(const CompileJob& job) {
  if (job.target.gpu) return {DType::I8, DType::U8};
  std::vector targets = job.better_targets;
  targets.insert(targets.begin(), job.target);
  for (const Target& target : targets) {
    for (const DotInstruction& dot : dots_of(target)) {
      if (dot.second == DType::I8 && dot.total == DType::I32 && dot.largest_product == INT64_MAX)
        return {dot.first};
    }
  }
  return {};
}

}  // namespace

const Target& best_target(const CompileJob& job) {
  return job.better_targets.empty() ? job.target : job.better_targets.back();
}

Algorithms algorithms_for(const CompileJob& job) {
  const bool on_cpu = !job.target.gpu;
  const bool has_dots = on_cpu || may_use_mma(job.target, job.repertoire);
  return {
      .winograd = on_cpu && job.options.optimize == Goal::Speed,
      .separable = on_cpu && job.options.optimize == Goal::Speed,
      // The older sketch for attention would give up the tensor cores.
      .online_softmax = rounding_of(job) == te::Precision::Fp32 || job.repertoire.allows(cuda::kMmaAttention),
      .saves_memory = !on_cpu && job.options.optimize == Goal::Memory,
      .on_cpu = on_cpu,
      .typed_products = has_dots,
      .to_bytes = has_dots && job.precision == te::Precision::Int8,
      .to_bf16 = job.precision == te::Precision::Bf16 &&
                 std::ranges::count(dots_of(best_target(job)), DType::BF16, &DotInstruction::first) > 0,
      .dot_bytes = dot_bytes_of(job)};
}

/// On a GPU, float16 takes the toolkit's headers, which a compile in fp32 must do without.
Narrowing narrowing_for(const CompileJob& job) {
  Narrowing allowed{.keeps_float16 = !job.target.gpu};
  if (job.precision == te::Precision::Fp16) allowed.round_to = DType::F16;
  // float16 has three more bits, and one instruction widens it.
  const bool widens_float16 = has_feature(job.target, "f16c") || has_feature(job.target, "neon");
  if (job.precision == te::Precision::Bf16) {
    allowed.round_to = DType::BF16;
    allowed.has_dot = algorithms_for(job).to_bf16;
    if (widens_float16) allowed.finer = DType::F16;
  }
  if (!allowed.round_to && !job.target.gpu)
    allowed.if_exact = widens_float16 ? std::vector{DType::F16, DType::BF16} : std::vector{DType::BF16};
  return allowed;
}

bool may_overlap(const CompileJob& job, const Prepared& prepared) {
  constexpr int64_t kFirstWithOverlap = 90;
  return job.repertoire.untimed && job.target.gpu.value().capability >= kFirstWithOverlap &&
         !prepared.weights_window_bytes;
}

}  // namespace sureshot
