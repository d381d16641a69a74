#pragma once

#include <span>
#include <vector>

#include "artifact/manifest.h"
#include "support/formula_table.h"

namespace sureshot::runtime {

/// How many tasks the kernels of one segment have, at the present sizes. A network's layers repeat, so few
/// counts differ, and each is worked out once.
class TaskCounts {
 public:
  /// Kernels for another of the manifest's targets have none. The kernels and the table outlive it.
  TaskCounts(std::span<const artifact::Kernel> kernels, int64_t target, FormulaTable& formulas);

  /// As the segment begins. Refuses a step with too many tasks.
  void update();
  /// Goes up whenever a count changes.
  int64_t changes() const { return changes_; }
  /// Of the segment's kernel with that number.
  int64_t operator[](size_t kernel) const { return counts_[count_of_kernel_[kernel]].value; }

 private:
  struct Count {
    FormulaTable::Cell tasks;
    FormulaTable::Cell size;  // it is 0 unless this lies in the range
    Interval range;
    int64_t value = 0;
  };
  /// A step whose tasks may be too many.
  struct OpenStep {
    const artifact::Kernel* kernel;
    std::vector<int> counts;
  };

  int64_t present_value(const Count& count) const;
  void check(const OpenStep& step) const;

  const FormulaTable& formulas_;
  std::vector<Count> counts_;
  std::vector<int> count_of_kernel_;
  std::vector<OpenStep> open_steps_;
  int64_t changes_ = 0;
  int64_t checked_changes_ = -1;
};

}  // namespace sureshot::runtime
