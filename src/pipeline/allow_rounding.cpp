#include "pipeline/allow_rounding.h"

#include <algorithm>

#include "te/attention.h"

namespace sureshot {
namespace {

using te::Expr;
using enum te::Precision;

/// Those of its products of float32.
std::vector<Expr> factors_of(const te::Kernel& kernel) {
  if (const auto form = te::match_contraction(kernel))
    return form->term.type() == DType::F32 ? std::vector{form->left, form->right} : std::vector<Expr>();
  if (const auto form = te::match_attention(kernel)) return {form->queries, form->keys, form->values};
  return {};
}

}  // namespace

te::Kernel with_rounding(te::Kernel kernel, te::Precision precision) {
  const std::vector<Expr> factors = precision == Fp32 ? std::vector<Expr>() : factors_of(kernel);
  const auto is_weight = [&](const Expr& x) {
    return x.op() == te::Op::Load && kernel.inputs[x.id()].constant;
  };
  const auto has_narrow_weights = [&](const Expr& factor) {
    return std::ranges::any_of(te::find_all(factor, te::Op::Load), [&](const Expr& load) {
      return is_weight(load) && size_of(load.type()) < size_of(DType::F32);
    });
  };
  // Weights that are still float32 here are ones that half does not hold.
  if (factors.empty() || (precision == Fp16 && std::ranges::any_of(factors, is_weight))) return kernel;
  kernel.precision =
      precision == Bf16 && std::ranges::none_of(factors, has_narrow_weights) ? Tf32 : precision;
  return kernel;
}

Pipeline allow_rounding(Pipeline pipeline, te::Precision precision) {
  for (Launch& launch : pipeline.launches) launch.kernel = with_rounding(std::move(launch.kernel), precision);
  return pipeline;
}

}  // namespace sureshot
