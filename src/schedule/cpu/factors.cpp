#include "schedule/cpu/factors.h"

#include <algorithm>

#include "loop/dots.h"
#include "schedule/panels.h"
#include "support/error.h"
#include "te/narrow.h"

namespace sureshot::cpu {
namespace {

/// Of a `Dot` that the CPU has no instruction for: shifts take its words apart, and it takes two products.
constexpr int64_t kPortableOperations = 5;
constexpr int64_t kPortableMultiplies = 2;

/// A planned instruction, at the cost of what the CPU really runs for it.
DotInstruction as_run(DotInstruction dot, const Factors& factors, const Target& target) {
  if (const auto own = loop::instruction_for(factors.left, factors.right, dot.depth, dots_of(target)))
    return *own;
  dot.operations = kPortableOperations;
  dot.multiplies = kPortableMultiplies;
  return dot;
}

}  // namespace

Factors factors_for(const te::Kernel& kernel, const te::Contraction& form, const Target& target) {
  for (const DotInstruction& dot : planned_dots_of(target)) {
    if (dot.total != form.term.type()) continue;
    // The depth is padded to whole groups. Only packing pads with zeros, and 0 * NaN is not 0.
    if (is_float(dot.total) && dot.depth > 1 && packed_loads(kernel, form).empty()) continue;
    for (const auto& [left, right] : {std::pair(dot.first, dot.second), std::pair(dot.second, dot.first)}) {
      if (!te::fits(form.left, left) || !te::fits(form.right, right)) continue;
      Factors factors{dot, te::narrowed(form.left, left), te::narrowed(form.right, right)};
      if (!loop::instruction_for(factors.left, factors.right, dot.depth, {&dot, 1})) continue;
      factors.dot = as_run(dot, factors, target);
      return factors;
    }
  }
  bug("no instruction multiplies {}", name_of(form.term.type()));
}

std::optional<ShortSums> short_sums_for(const Factors& factors, const Target& target) {
  constexpr int64_t kFewestSteps = 8;  // no turn of a loop has more
  if (factors.dot.total != DType::I32 || factors.dot.operations == 1) return std::nullopt;
  const auto dot = loop::instruction_for(factors.left, factors.right, factors.dot.depth / 2, dots_of(target));
  if (!dot || dot->total != DType::I16) return std::nullopt;
  const int64_t largest = std::max<int64_t>(te::largest_product(factors.left, factors.right), 1);
  const int64_t steps = INT16_MAX / (dot->depth * largest);
  return steps >= kFewestSteps ? std::optional(ShortSums{*dot, steps}) : std::nullopt;
}

}  // namespace sureshot::cpu
