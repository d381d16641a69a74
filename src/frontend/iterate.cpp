#include "frontend/iterate.h"

#include <algorithm>

#include "frontend/choose.h"
#include "frontend/parts.h"
#include "frontend/rolled_loop.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/limits.h"

namespace sureshot::frontend {
namespace {

/// How far a loop may be unrolled.
struct Budget {
  int64_t trips = 0;
  int64_t values = 0;
};

/// Within this, the passes gain more from seeing all trips than the compile loses.
constexpr Budget kShort{8, 1000};

/// Each first trip that is compiled apart lets the sizes settle of values that are computed from the last
/// ones.
constexpr int kMostPeeledTrips = 3;

Dim count_of(Builder& builder, const std::optional<Tensor>& count) {
  if (!count) return limits::kSize;
  ops::require_integer(*count);
  const te::Expr given = te::cast(DType::I64, builder.element(ops::reshape(*count, {}), 0));
  const std::optional<Dim> formula = builder.formula_for(given);
  if (formula && !formula->is_constant()) return greater(*formula, 0);
  return builder.size_from(clamp(given, 0, limits::kSize));
}

/// The first trip's row, and then those of the others. If there are none, their sizes say nothing.
Tensor prepend(const Tensor& first, const Tensor& others) {
  Builder& builder = first.builder();
  const Dim count = others.dim(0);
  if (count == 0) return ops::unsqueeze(first, {0});
  ops::require_rank(others, first.rank() + 1);
  Shape shape{count + 1};
  for (int axis = 0; axis < first.rank(); ++axis) {
    shape.push_back(first.dim(axis));
    builder.require_equal(count * first.dim(axis), count * others.dim(axis + 1),
                          "its trips give results of different shapes");
  }
  return builder.compute(shape, [&](const te::Indices& at) {
    te::Indices earlier = at;
    earlier[0] = at[0] - 1;
    return guard(at[0] > 0, others(earlier), first(te::Indices(at.begin() + 1, at.end())));
  });
}

Objects results_of(Yield yield) {
  yield.carried.insert(yield.carried.end(), yield.rows.begin(), yield.rows.end());
  return std::move(yield.carried);
}

class Importer {
 public:
  Importer(Builder& builder, Guesses& guesses, const Iteration& loop, int peeled = 0)
      : builder_(builder),
        guesses_(guesses),
        loop_(loop),
        peeled_(peeled),
        start_(builder.mark()),
        source_(builder.source()) {}

  Yield run() && {
    const Dim count = count_of(builder_, loop_.count);
    const bool may_be_known = count.is_constant();
    if (may_be_known && count.value() <= kShort.trips) {
      if (std::optional<Yield> unrolled = unroll(kShort)) return *std::move(unrolled);
    }
    RolledLoop rolled(builder_, loop_, count);
    std::optional<Yield> results;
    try {
      results = rolled.build();
    } catch (const UserError&) {
      if (std::optional<Yield> unrolled = unroll_for_values()) return *std::move(unrolled);
      throw;
    }
    if (may_be_known && rolled.count().is_constant() && !rolled.ends_by_data()) {
      // What follows may yet need one of the results when compiling.
      const bool must_unroll = rolled.hides_sizes() || guesses_.is_reversed("loops are repeated");
      const Budget budget = must_unroll ? most() : kShort;
      if (rolled.has_condition() || rolled.count().value() <= budget.trips) {
        if (std::optional<Yield> unrolled = unroll(budget)) return *std::move(unrolled);
        results.reset();
      }
    }
    if (rolled.may_broadcast() && peeled_ < kMostPeeledTrips) return peel();
    return results ? *std::move(results) : rolled.build();
  }

 private:
  /// It leaves enough of the model's limit to build the loop again.
  Budget most() const {
    constexpr int64_t kSpareTrips = 16;
    return {std::min(limits::kTrips, limits::kUnrolledNodes / (loop_.nodes + 1) - kSpareTrips),
            limits::kValues};
  }

  void start_over() {
    builder_.rewind(start_);
    builder_.set_source(source_);
  }

  /// Compiles the first trip by itself, under a branch, so that the loop starts from the sizes that it gives.
  Yield peel() {
    start_over();
    const Dim count = count_of(builder_, loop_.count);
    const Dim starts = lesser(count, truth(loop_.condition));
    const Objects results = Chooser(guesses_).choose(
        builder_.compute({}, [&](const te::Indices&) { return te::Expr(starts) > 0; }),
        [&] { return results_of(first_trip_and_others(count)); },
        [&] { return results_of({loop_.carried, Importer(builder_, guesses_, loop_).no_rows()}); });
    Yield all{Objects(results.begin(), results.begin() + std::ssize(loop_.carried))};
    for (size_t i = all.carried.size(); i < results.size(); ++i)
      all.rows.push_back(std::get<Typed>(results[i]));
    return all;
  }

  Yield first_trip_and_others(const Dim& count) {
    const Yield first = loop_.body(0, loop_.carried);
    builder_.set_source(source_);
    Iteration others = loop_;
    if (count != limits::kSize) others.count = ops::sizes(builder_, {greater(count - 1, 0)});
    others.condition = first.condition;
    others.carried = first.carried;
    others.body = [&](const Dim& trip, const Objects& carried) { return loop_.body(trip + 1, carried); };
    Yield all = Importer(builder_, guesses_, others, peeled_ + 1).run();
    for (size_t i = 0; i < all.rows.size(); ++i)
      all.rows[i].tensor = prepend(first.rows[i].tensor, all.rows[i].tensor);
    return all;
  }

  /// For a body that cannot be compiled for all trips at once.
  std::optional<Yield> unroll_for_values() {
    start_over();
    if (loop_.count) builder_.specialize(*loop_.count);
    specializes_ = true;
    return unroll(most());
  }

  /// Nothing if the trips are not known, or are too many.
  std::optional<Yield> unroll(const Budget& budget) {
    start_over();
    const Dim count = count_of(builder_, loop_.count);
    const int64_t first_value = builder_.graph().size();
    std::vector<std::vector<Typed>> rows;
    Yield last{loop_.carried, {}, loop_.condition};
    const bool may_fit = count.is_constant() && (loop_.condition || count.value() <= budget.trips);
    for (int64_t trip = 0; may_fit; ++trip) {
      const Dim goes_on = trip < count.value() ? truth(last.condition) : 0;
      if (goes_on == 0) return Yield{last.carried, trip == 0 ? no_rows() : stack(rows)};
      if (goes_on != 1 || trip >= budget.trips || builder_.graph().size() - first_value > budget.values)
        break;
      last = loop_.body(trip, last.carried);
      rows.push_back(last.rows);
    }
    start_over();
    return std::nullopt;
  }

  Dim truth(const std::optional<Tensor>& condition) {
    if (!condition) return 1;
    if (specializes_) builder_.specialize(*condition);
    return truth_of(*condition);
  }

  static std::vector<Typed> stack(const std::vector<std::vector<Typed>>& trips) {
    std::vector<Typed> stacked;
    for (size_t i = 0; i < trips.front().size(); ++i) {
      Tensors parts;
      for (const std::vector<Typed>& trip : trips) parts.push_back(trip[i].tensor);
      stacked.emplace_back(ops::stack(parts, 0), trips.front()[i].type);
    }
    return stacked;
  }

  /// Without a trip, the body still has to show the shapes that it would give.
  std::vector<Typed> no_rows() {
    if (!loop_.has_rows) return {};
    std::vector<Typed> rows = loop_.body(0, loop_.carried).rows;
    start_over();
    for (Typed& row : rows) {
      Shape shape{0};
      for (const Dim& size : row.tensor.shape()) shape.push_back(is_local(size, start_.symbols) ? 0 : size);
      row.tensor = builder_.constant(row.tensor.type(), shape, {});
    }
    return rows;
  }

  Builder& builder_;
  Guesses& guesses_;
  const Iteration& loop_;
  int peeled_;  // the trips before this loop's first
  Builder::Mark start_;
  std::string source_;
  bool specializes_ = false;
};

}  // namespace

Yield iterate(Builder& builder, Guesses& guesses, const Iteration& loop) {
  return Importer(builder, guesses, loop).run();
}

}  // namespace sureshot::frontend
