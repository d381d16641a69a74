#include "runtime/task_counts.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "support/runs.h"
#include "support/text.h"

namespace sureshot::runtime {

using artifact::Kernel;
using Cell = FormulaTable::Cell;

TaskCounts::TaskCounts(std::span<const Kernel> kernels, int64_t target, FormulaTable& formulas)
    : formulas_(formulas) {
  std::map<std::tuple<Cell, Cell, Interval>, int> numbers;
  for (const Kernel& kernel : kernels) {
    const Case when = kernel.when.value_or(Case());
    Count count{formulas.add(kernel.target == target ? kernel.tasks : 0), formulas.add(when.size),
                when.range};
    count.value = present_value(count);
    const auto [entry, is_new] = numbers.try_emplace({count.tasks, count.size, count.range}, counts_.size());
    if (is_new) counts_.push_back(count);
    count_of_kernel_.push_back(entry->second);
  }

  for (const std::span<const Kernel> step : runs_of(kernels, &Kernel::step)) {
    if (std::ranges::none_of(step, &Dim::is_open, &Kernel::tasks)) continue;
    const auto first = count_of_kernel_.begin() + (step.data() - kernels.data());
    std::vector<int> counts(first, first + std::ssize(step));
    if (std::ranges::count(open_steps_, counts, &OpenStep::counts) == 0)
      open_steps_.push_back({&step.front(), std::move(counts)});
  }
}

int64_t TaskCounts::present_value(const Count& count) const {
  const int64_t size = formulas_[count.size];
  if (size == FormulaTable::kOverflow) return size;
  return size >= count.range.min && size <= count.range.max ? std::max<int64_t>(formulas_[count.tasks], 0)
                                                            : 0;
}

void TaskCounts::update() {
  int64_t changes = 0;
  for (Count& count : counts_) {
    const int64_t value = present_value(count);
    changes += std::exchange(count.value, value) != value ? 1 : 0;
  }
  changes_ += changes;
  if (checked_changes_ == changes_) return;
  for (const OpenStep& step : open_steps_) check(step);
  checked_changes_ = changes_;
}

void TaskCounts::check(const OpenStep& step) const {
  int64_t tasks = 0;
  for (const int count : step.counts) tasks += std::min(counts_[count].value, artifact::kMostTasksInStep + 1);
  if (tasks <= artifact::kMostTasksInStep) return;
  const Kernel& kernel = *step.kernel;
  refuse("these sizes are too large for the node {}: its step comes to more than {} tasks",
         in_quotes(kernel.nodes.empty() ? kernel.name : kernel.nodes.front()), artifact::kMostTasksInStep);
}

}  // namespace sureshot::runtime
