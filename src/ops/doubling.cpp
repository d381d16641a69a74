#include "ops/doubling.h"

#include <algorithm>
#include <bit>

#include "graph/control.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// That one trip of a search settles. More would spare launches, but probe further than a short range needs.
constexpr int kBitsPerTrip = 4;

/// How many digits of so many bits the positions of an axis have. As a formula it needs no kernel, for which
/// a GPU's host would wait.
Dim count_digits(const Dim& extent, int bits) {
  Dim digits = 0;
  for (int64_t power = 1; power < std::min(extent.most(), Dim::kBeyondMemory); power <<= bits)
    digits = digits + lesser(greater(extent - power, 0), 1);
  return digits;
}

/// Goes on from `found` by up to `longest` times `unit`.
Expr advance(const Search& search, const te::Indices& at, Expr found, int64_t longest, const Expr& unit) {
  const Expr most = search.most(at);
  for (uint64_t step = std::bit_floor(static_cast<uint64_t>(longest)); step > 0; step /= 2) {
    const Expr further = min(found + unit * step, most);
    found = select(search.holds(at, further), further, found);
  }
  return found;
}

}  // namespace

Expr two_to_the(const Expr& level) { return te::apply(te::Op::ShiftLeft, {1, level}); }

bool takes_loop(const Builder& builder, const Dim& size) {
  constexpr int64_t kFew = 256;
  const auto is_found = [&](int symbol) { return builder.graph().symbols[symbol].from_data; };
  return size.is_open() || (size.most() > kFew && std::ranges::any_of(symbols_in(size), is_found));
}

Tensor by_doubling(const Tensor& start, const Dim& extent,
                   const std::function<Tensor(const Tensor&, const Dim&)>& step) {
  if (takes_loop(start.builder(), extent)) {
    const auto body = [&](const Dim& level, const Tensors& carried) {
      return Trip{{step(carried[0], level)}};
    };
    return repeat(start.builder(), {.count = count_digits(extent, 1), .carried = {start}}, body).front();
  }
  Tensor result = start;
  for (int level = 0; int64_t{1} << level < extent.most(); ++level) result = step(result, level);
  return result;
}

Expr bisect(const Search& search, const te::Indices& at, int64_t longest) {
  return advance(search, at, search.least(at), longest, 1);
}

Tensor bisect_in_loop(Builder& builder, const Search& search, const Shape& shape, const Dim& bits) {
  const Dim trips = ceil_div(bits, kBitsPerTrip);
  const auto body = [&](const Dim& trip, const Tensors& found) {
    const Expr unit = two_to_the((trips - 1 - trip) * kBitsPerTrip);
    return Trip{{builder.compute(shape, [&](const te::Indices& at) {
      return advance(search, at, found[0](at), (1 << kBitsPerTrip) - 1, unit);
    })}};
  };
  return repeat(builder, {.count = trips, .carried = {builder.compute(shape, search.least)}}, body).front();
}

Builder::Element bisect_axis(Builder& builder, const Shape& shape, const Dim& extent,
                             const decltype(Search::holds)& holds) {
  const Search search{[](const te::Indices&) { return Expr(0); },
                      [extent](const te::Indices&) { return Expr(extent - 1); }, holds};
  if (extent.is_open())
    return bisect_in_loop(builder, search, shape, count_digits(extent, kBitsPerTrip) * kBitsPerTrip);
  const int64_t longest = std::max<int64_t>(extent.most() - 1, 0);
  return [search, longest](const te::Indices& at) { return bisect(search, at, longest); };
}

}  // namespace sureshot::ops
