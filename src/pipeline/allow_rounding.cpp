#include "pipeline/allow_rounding.h"

#include "te/forms.h"

namespace sureshot {

Pipeline allow_rounding(Pipeline pipeline, te::Precision precision) {
  for (Launch& launch : pipeline.launches) {
    const std::optional<te::Contraction> form = te::match_contraction(launch.kernel);
    // Weights that are still float32 here are ones that half does not hold.
    const auto is_wide_weight = [&](const te::Expr& factor) {
      return precision == te::Precision::Fp16 && factor.op() == te::Op::Load &&
             launch.kernel.inputs[factor.id()].constant;
    };
    if (form && is_float(form->term.type()) && !is_wide_weight(form->left) && !is_wide_weight(form->right))
      launch.kernel.precision = precision;
  }
  return pipeline;
}

}  // namespace sureshot
