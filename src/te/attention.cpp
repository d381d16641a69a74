#include "te/attention.h"

#include <algorithm>
#include <limits>

namespace sureshot::te {
namespace {

constexpr int kProduct = 0;
constexpr int kPeak = 1;
constexpr int kMass = 2;
constexpr int kMix = 3;

Expr number(double value) { return constant(DType::F32, value); }

bool has_the_reductions(const std::vector<Stage>& stages) {
  if (stages.size() != kMix + 1 && (stages.size() != kMix + 2 || stages.back().reducer != Reducer::None))
    return false;
  for (int i = kProduct; i <= kMix; ++i) {
    const Stage& stage = stages[i];
    if (stage.reducer != (i == kPeak ? Reducer::Max : Reducer::Sum) || stage.body.type() != DType::F32 ||
        (i > kPeak && stage.reduced != stages[kPeak].reduced))
      return false;
  }
  return stages[kProduct].body.op() == Op::Mul && stages[kMix].body.op() == Op::Mul &&
         stages[kMass].axes == stages[kPeak].axes && stages[kMix].axes == stages.back().axes;
}

/// What is added to the mass before it divides, if anything.
std::optional<Expr> find_sink(const Expr& term, const Expr& mass) {
  for (const Expr& sum : find_all(term, Op::Add)) {
    if (sum.arg(0) == mass) return sum.arg(1);
  }
  return std::nullopt;
}

/// They are the factor of the mix's term that is not the softmax.
bool find_values(Attention& form, const Expr& term, const Expr& power, const Expr& mass) {
  const std::vector<Expr> shares = form.zeroes_masked_rows
                                       ? std::vector{power * Attention::reciprocal_or_zero(mass)}
                                       : std::vector{power * (number(1) / mass), power / mass};
  for (const Expr& share : shares) {
    for (const int side : {0, 1}) {
      form.drops_nan = term.arg(side) == select(!equal(share, share), number(0), share);
      form.values = term.arg(1 - side);
      if (form.drops_nan || term.arg(side) == share) return true;
    }
  }
  return false;
}

int add_axis(Attention& form, const Dim& extent) {
  form.extents.push_back(extent);
  return static_cast<int>(form.extents.size()) - 1;
}

/// One axis that runs through all of these.
int join_axes(Attention& form, const Program& program, const std::vector<int>& axes) {
  if (axes.size() == 1) return axes.front();
  const Shape extents = program.extents_of(axes);
  const int joined = add_axis(form, element_count(extents));
  const Substitution parts = pair_up(axes, unflatten(var(joined), extents));
  for (Expr* expr : {&form.queries, &form.keys, &form.values, &form.score}) *expr = substitute(*expr, parts);
  return joined;
}

/// Takes the longest axis of some kind out of the batch.
int take_axis(Attention& form, const std::function<bool(int)>& is_of_kind) {
  std::vector<int> axes;
  std::ranges::copy_if(form.batch, std::back_inserter(axes), is_of_kind);
  if (axes.empty()) return add_axis(form, 1);
  const int longest = std::ranges::max(axes, {}, [&](int axis) { return form.extents[axis].planned(); });
  std::erase(form.batch, longest);
  return longest;
}

}  // namespace

Expr Attention::least_peak() { return number(std::numeric_limits<float>::lowest()); }

Expr Attention::reciprocal_or_zero(const Expr& mass) {
  const Expr zero = constant(mass.type(), 0);
  return select(equal(mass, zero), zero, constant(mass.type(), 1) / mass);
}

Expr Attention::mixed(const Expr& weight) const {
  return drops_nan ? select(equal(weight, weight), weight, number(0)) : weight;
}

Expr Attention::normalizer(const Substitution& at, const Expr& peak, const Expr& mass) const {
  const Expr all = sink ? mass + Pointwise{.epilogue = *sink}.finish(at, peak) : mass;
  if (zeroes_masked_rows && !drops_nan) return reciprocal_or_zero(all);
  return select(drops_nan ? number(0) < all : Expr(0) < extents[key], number(1) / all, number(0));
}

Expr Attention::score_at(const Substitution& at, const Expr& product) const {
  return Pointwise{.epilogue = score}.finish(at, product);
}

Expr Attention::finish(const Substitution& at, const Expr& total) const {
  return Pointwise{.epilogue = epilogue}.finish(at, total);
}

std::optional<Attention> match_attention(const Kernel& kernel) {
  if (std::ranges::count(kernel.program.stages, Reducer::Max, &Stage::reducer) != 1) return std::nullopt;
  const std::vector<Stage> stages = inline_stages(kernel.program, [](int) { return false; }).stages;
  if (!has_the_reductions(stages)) return std::nullopt;
  const auto total_of = [&](int stage) { return read(stage, DType::F32, as_indices(stages[stage].axes)); };
  const auto reads_only = [](const Expr& expr, const Expr& allowed) {
    return std::ranges::all_of(find_all(expr, Op::Read), [&](const Expr& each) { return each == allowed; });
  };
  Attention form{.extents = kernel.program.extents,
                 .axes = stages.back().axes,
                 .batch = stages.back().axes,
                 .score = stages[kPeak].body,
                 .epilogue = stages.size() > kMix + 1 ? stages.back().body : total_of(kMix)};

  const auto power_below = [&](const Expr& peak) { return apply(Op::Exp, {form.score - peak}); };
  const Expr finite_peak = max(total_of(kPeak), Attention::least_peak());
  form.zeroes_masked_rows = stages[kMass].body == power_below(finite_peak);
  const Expr power = power_below(form.zeroes_masked_rows ? finite_peak : total_of(kPeak));
  if (form.zeroes_masked_rows) form.sink = find_sink(stages[kMix].body, total_of(kMass));
  const Expr mass = form.sink ? total_of(kMass) + *form.sink : total_of(kMass);
  if (stages[kMass].body != power || !find_values(form, stages[kMix].body, power, mass) ||
      !reads_only(form.sink.value_or(0), total_of(kPeak)) || !reads_only(form.epilogue, total_of(kMix)) ||
      !find_all(form.values, Op::Read).empty())
    return std::nullopt;

  form.queries = stages[kProduct].body.arg(0);
  form.keys = stages[kProduct].body.arg(1);
  const auto has_keys = [&](const Expr& factor) {
    return std::ranges::any_of(stages[kPeak].reduced, [&](int axis) { return depends_on(factor, axis); });
  };
  if (has_keys(form.queries)) std::swap(form.queries, form.keys);
  if (has_keys(form.queries)) return std::nullopt;
  if (form.keys.op() == Op::Mul && form.keys.arg(1).op() == Op::Const) {
    form.queries = form.queries * form.keys.arg(1);
    form.keys = Expr(form.keys.arg(0));
  }

  form.key = join_axes(form, kernel.program, stages[kPeak].reduced);
  form.depth = join_axes(form, kernel.program, stages[kProduct].reduced);
  // Where one axis was split into heads and columns, the scores list both. With fixed sizes that stays three
  // kernels, but others have no room for the scores.
  const Expr scoring =
      form.queries * form.keys + form.score_at({}, number(0)) + form.normalizer({}, number(0), number(0));
  form.column = take_axis(form, [&](int axis) {
    return is_fixed(form.extents) ? std::ranges::count(stages[kPeak].axes, axis) == 0
                                  : !depends_on(scoring, axis);
  });
  form.query = take_axis(
      form, [&](int axis) { return !depends_on(form.keys, axis) && !depends_on(form.values, axis); });
  return form.extents[form.depth].is_constant() && form.extents[form.column].is_constant()
             ? std::optional(form)
             : std::nullopt;
}

}  // namespace sureshot::te
