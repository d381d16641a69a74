#include "te/accesses.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "te/linear.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

void add_accesses(const Expr& root, const std::vector<Expr>& conditions, std::vector<Access>& accesses) {
  std::unordered_set<Expr> seen;
  for (std::vector<Expr> pending{root}; !pending.empty();) {
    const Expr node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    if (node.op() == Op::Load) accesses.push_back({node, conditions});
    if (node.op() != Op::Guard) {
      pending.insert(pending.end(), node.args().begin(), node.args().end());
      continue;
    }
    pending.push_back(node.arg(0));
    for (const int arm : {1, 2}) {
      std::vector<Expr> inside = conjuncts(arm == 1 ? node.arg(0) : !node.arg(0));
      inside.insert(inside.end(), conditions.begin(), conditions.end());
      add_accesses(node.arg(arm), inside, accesses);
    }
  }
}

/// An index that is at most 0 where the condition holds.
std::optional<Expr> excess_of(const Expr& condition, const Ranges& ranges) {
  const bool is_negated = condition.op() == Op::Not;
  const Expr& comparison = is_negated ? condition.arg(0) : condition;
  if (comparison.op() != Op::Less && comparison.op() != Op::LessEqual) return std::nullopt;
  if (!bounds_of(comparison.arg(0), ranges) || !bounds_of(comparison.arg(1), ranges)) return std::nullopt;
  const Expr excess = comparison.arg(0) - comparison.arg(1) + (comparison.op() == Op::Less ? 1 : 0);
  return is_negated ? 1 - excess : excess;
}

class Prover {
 public:
  Prover(std::span<const Expr> conditions, const Ranges& ranges) : ranges_(ranges) {
    for (const Expr& condition : conditions) {
      if (const std::optional<Expr> excess = excess_of(condition, ranges)) excesses_.push_back(*excess);
    }
  }

  std::optional<Interval> bounds(const Expr& index) {
    if (const auto found = done_.find(index); found != done_.end()) return found->second;
    std::optional<Interval> result = from_arguments(index);
    if (!result) return done_[index] = result;
    for (const Expr& excess : excesses_) {
      if (const Linear rest = linearize(index - excess); rest.terms.empty())
        result->max = std::min(result->max, rest.constant);
      if (const Linear rest = linearize(index + excess); rest.terms.empty())
        result->min = std::max(result->min, rest.constant);
    }
    return done_[index] = result->min <= result->max ? result : std::nullopt;
  }

 private:
  /// Each argument is taken for a variable with its own bounds.
  std::optional<Interval> from_arguments(const Expr& index) {
    if (index.args().empty() || index.op() == Op::Load || index.op() == Op::Read)
      return bounds_of(index, ranges_);
    Ranges known;
    std::vector<Expr> args;
    for (const Expr& arg : index.args()) {
      const int id = static_cast<int>(args.size());
      if (const std::optional<Interval> range = bounds(arg)) known[id] = *range;
      args.push_back(var(id));
    }
    return bounds_of(index.with_args(std::move(args)), known);
  }

  const Ranges& ranges_;
  std::vector<Expr> excesses_;
  std::unordered_map<Expr, std::optional<Interval>> done_;
};

}  // namespace

std::vector<Access> accesses_of(const Program& program) {
  std::vector<Access> accesses;
  for (const Stage& stage : program.stages) add_accesses(stage.body, {}, accesses);
  return accesses;
}

std::optional<Interval> bounds_where(const Expr& index, std::span<const Expr> conditions,
                                     const Ranges& ranges) {
  return Prover(conditions, ranges).bounds(index);
}

}  // namespace sureshot::te
