#include "ops/rotary.h"

#include <algorithm>
#include <numeric>

#include "ops/axes.h"
#include "ops/require.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// Where an element of a head lies among the pairs.
struct Place {
  Expr pair;
  Expr side;  // 0 or 1
  Expr partner;
  Expr is_turned;
};

Place among_neighbours(const Expr& i, const Dim& pairs) {
  const Expr pair = floor_div(i, 2);
  const Expr side = mod(i, 2);
  return {pair, side, pair * 2 + 1 - side, pair < pairs};
}

/// The head is only divided by a number that divides its width. Flattening then splits its axis there, and
/// leaves an inner one along which all loads are contiguous.
Place among_halves(const Expr& i, const Dim& pairs, const Dim& width) {
  const Dim run = is_fixed(Shape{pairs, width}) ? Dim(std::gcd(pairs.value(), width.value())) : pairs;
  const Dim runs = exact_div(pairs, run).value();
  const Expr number = floor_div(i, run);
  const Expr side = runs == 1 ? number : select(number < runs, 0, 1);
  const Expr pair = runs == 1 ? mod(i, run) : i - side * pairs;
  return {pair, side, (1 - side) * pairs + pair, number < runs * 2};
}

/// A model with long-context rotary picks one of two constant tables in a branch, which would copy it in each
/// run. If their lengths tell which it is, it is read where it lies.
Builder::Element without_copy(const Tensor& table) {
  Builder& builder = table.builder();
  std::vector<Tensor> choices;
  for (const Port& port : builder.script().effects()) {
    if (port.effect && port.effect->variable == table.id()) choices.emplace_back(builder, port.value);
  }
  const auto is_candidate = [&](const Tensor& x) { return builder.is_known(x) && x.rank() == table.rank(); };
  if (choices.size() != 2 || !std::ranges::all_of(choices, is_candidate) ||
      choices[0].dim(0) == choices[1].dim(0))
    return table;
  return [=](const te::Indices& at) {
    return guard(te::equal(table.dim(0), choices[0].dim(0)), choices[0](at), choices[1](at));
  };
}

}  // namespace

Builder::Element rotated(const Tensor& x, const Rotation& rotation) {
  require_float(x);
  require_rank(x, 4);
  require_rank_at_least(rotation.cosines, 1);
  const Dim pairs = rotation.cosines.shape().back();
  const std::string reason =
      fmt::format("the heads of {} do not have {} pairs", to_string(x.shape()), to_string(pairs));
  x.builder().require_at_most(1, pairs, reason);
  x.builder().require_at_most(pairs * 2, x.dim(3), reason);
  require_same_type(x, rotation.cosines);
  require_same_type(x, rotation.sines);
  require_shape(rotation.sines, rotation.cosines.shape());

  const Builder::Element cosine = without_copy(rotation.cosines);
  const Builder::Element sine = without_copy(rotation.sines);
  return [=](const te::Indices& at) {
    const Place place =
        rotation.is_interleaved ? among_neighbours(at[3], pairs) : among_halves(at[3], pairs, x.dim(3));
    const te::Indices angle = appended(rotation.row_of(at[0], at[2]), place.pair);
    const Expr other = x(with_axis(at, 3, place.partner));
    const Expr turned = x(at) * cosine(angle) + select(equal(place.side, 0), -other, other) * sine(angle);
    return guard(place.is_turned, turned, x(at));
  };
}

}  // namespace sureshot::ops
