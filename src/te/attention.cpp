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
    if (stage.reducer != (i == kPeak ? Reducer::Max : Reducer::Sum) || stage.reduced.size() != 1 ||
        stage.body.type() != DType::F32 || (i > kPeak && stage.reduced != stages[kPeak].reduced))
      return false;
  }
  return stages[kProduct].body.op() == Op::Mul && stages[kMix].body.op() == Op::Mul &&
         stages[kMass].axes == stages[kPeak].axes && stages[kMix].axes == stages.back().axes;
}

/// They are the factor of the mix's term that is not the softmax.
bool find_values(Attention& form, const Expr& term, const Expr& power, const Expr& mass) {
  for (const Expr& share : {power * (number(1) / mass), power / mass}) {
    for (const int side : {0, 1}) {
      form.drops_nan = term.arg(side) == select(!equal(share, share), number(0), share);
      form.values = term.arg(1 - side);
      if (form.drops_nan || term.arg(side) == share) return true;
    }
  }
  return false;
}

/// `rows` are the axes of a peak. The longest of them that shares its keys and values counts the queries.
bool sort_axes(Attention& form, const Program& program, const std::vector<int>& rows) {
  std::vector<int> columns;
  std::ranges::set_difference(form.axes, rows, std::back_inserter(columns));
  std::vector<int> sharing = rows;
  std::erase_if(sharing,
                [&](int axis) { return depends_on(form.keys, axis) || depends_on(form.values, axis); });
  if (columns.size() != 1 || sharing.empty()) return false;
  form.column = columns.front();
  form.query = std::ranges::max(sharing, {}, [&](int axis) { return program.extents[axis].range().max; });
  form.batch = rows;
  std::erase(form.batch, form.query);
  return true;
}

}  // namespace

Expr Attention::least_peak() { return number(std::numeric_limits<float>::lowest()); }

Expr Attention::mixed(const Expr& weight) const {
  return drops_nan ? select(equal(weight, weight), weight, number(0)) : weight;
}

Expr Attention::normalizer(const Expr& mass) const {
  return drops_nan ? select(number(0) < mass, number(1) / mass, number(0)) : number(1) / mass;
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
  Attention form{.axes = stages.back().axes,
                 .key = stages[kPeak].reduced.front(),
                 .depth = stages[kProduct].reduced.front(),
                 .score = stages[kPeak].body,
                 .epilogue = stages.size() > kMix + 1 ? stages.back().body : total_of(kMix)};

  const Expr power = apply(Op::Exp, {form.score - total_of(kPeak)});
  if (stages[kMass].body != power || !find_values(form, stages[kMix].body, power, total_of(kMass)) ||
      !reads_only(form.epilogue, total_of(kMix)) || !find_all(form.values, Op::Read).empty())
    return std::nullopt;

  form.queries = stages[kProduct].body.arg(0);
  form.keys = stages[kProduct].body.arg(1);
  if (depends_on(form.queries, form.key)) std::swap(form.queries, form.keys);
  if (form.keys.op() == Op::Mul && form.keys.arg(1).op() == Op::Const) {
    form.queries = form.queries * form.keys.arg(1);
    form.keys = Expr(form.keys.arg(0));
  }
  if (depends_on(form.queries, form.key) || !sort_axes(form, kernel.program, stages[kPeak].axes))
    return std::nullopt;
  return form;
}

}  // namespace sureshot::te
