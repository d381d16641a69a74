#include "frontend/narrow.h"

#include <fmt/format.h>

#include <algorithm>

#include "frontend/solve.h"
#include "frontend/usual_sizes.h"

namespace sureshot::frontend {
namespace {

/// Those of a script itself, and those that both arms of a branch have.
std::vector<Requirement> unavoidable_in(const Script& script) {
  std::vector<Requirement> all;
  for (const Statement& statement : script) {
    if (const auto* needed = std::get_if<Requirement>(&statement.what)) all.push_back(*needed);
    const auto* branch = std::get_if<Branch>(&statement.what);
    if (branch == nullptr) continue;
    const std::vector<Requirement> others = unavoidable_in(branch->otherwise);
    std::ranges::copy_if(unavoidable_in(branch->then), std::back_inserter(all), [&](const Requirement& one) {
      return std::ranges::any_of(others, [&](const Requirement& other) {
        return one.is_equality == other.is_equality &&
               (one.a - one.b == other.a - other.b ||
                (one.is_equality && one.a - one.b == other.b - other.a));
      });
    });
  }
  return all;
}

Graph settle(Threads threads, const Attempt& attempt, OpenAxes& axes) {
  constexpr int kMostAttempts = 12;  // a run checks whatever is left after them
  for (int count = 1;; ++count) {
    Builder builder(threads);
    std::optional<std::string> refusal;
    try {
      attempt(builder, axes);
    } catch (const UserError& error) {
      if (builder.graph().symbols.empty()) throw;
      refusal = error.what();
    }
    const std::vector<Symbol> before = axes.symbols();
    const Script& script = builder.script().outermost();
    auto [symbols, faults] = solve(axes, builder.graph().symbols, unavoidable_in(script));
    const Shape renewed = axes.update(symbols);
    axes.update(with_usual_sizes(axes, builder.graph(), script, renewed));

    // The reasons for faults show the sizes best once those are narrowed, so they too wait for the last
    // attempt.
    const bool has_learned = refusal || !faults.empty() ? symbols != before : axes.symbols() != before;
    if (has_learned && count < kMostAttempts) continue;
    if (refusal) faults.push_back(*refusal);
    if (!faults.empty()) refuse("{}", fmt::join(faults, "\n"));
    return std::move(builder).finish();
  }
}

/// Says whether there were any to tie.
bool tie_namesakes(OpenAxes& axes, bool only_at_one_position) {
  std::vector<Requirement> equalities;
  for (int b = 0; b < std::ssize(axes.symbols()); ++b) {
    for (int a = 0; a < b; ++a) {
      if (!axes.are_namesakes(a, b)) continue;
      if (only_at_one_position && axes.owner_of(a).position != axes.owner_of(b).position) continue;
      equalities.push_back({formula_of(axes.symbols(), a), formula_of(axes.symbols(), b), true});
      break;
    }
  }
  const size_t count = axes.symbols().size();
  axes.update(solve(axes, axes.symbols(), std::move(equalities)).symbols);
  return axes.symbols().size() < count;
}

}  // namespace

Graph import_narrowing(Threads threads, const Attempt& attempt) {
  OpenAxes axes;
  std::optional<std::string> first_refusal;
  for (;;) {
    try {
      return settle(threads, attempt, axes);
    } catch (const UserError& error) {
      first_refusal = first_refusal.value_or(error.what());
      // A node may need a constant, such as `seq - seq#2`, that is one only if the names are to be trusted.
      if (!tie_namesakes(axes, true) && !tie_namesakes(axes, false)) refuse("{}", *first_refusal);
    }
  }
}

}  // namespace sureshot::frontend
