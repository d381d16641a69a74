#pragma once

#include <map>
#include <vector>

#include "runtime/pages.h"
#include "schedule/space.h"
#include "te/kernel.h"

namespace sureshot::tuner {

/// Seeded operands for one kernel, on which its candidates are run and checked.
class Trial {
 public:
  explicit Trial(te::Kernel kernel);

  /// Runs all of a candidate's tasks on this thread, with its weights in no cache. Returns microseconds.
  double run(const Lowered& candidate, const std::byte* code);

  /// As `run`, and checks the result: the first candidate's against the interpreter at some hundred elements,
  /// the corners among them, and each later one's against the first's in full. A difference is a bug.
  double run_and_check(const Lowered& candidate, const std::byte* code, const std::string& label);

 private:
  struct Memory {
    runtime::Pages pages;
    size_t bytes = 0;
  };

  const Memory& operand(const Lowered& candidate, int input);
  void check_against_interpreter(const std::string& label) const;
  void check_against_first(const std::string& label) const;
  void compare(const te::Scalar& got, const te::Scalar& expected, const std::string& label) const;

  te::Kernel kernel_;
  std::vector<Memory> inputs_;
  std::map<std::pair<int, te::Packing>, Memory> packed_;
  Memory output_;
  Memory scratch_;
  std::vector<std::byte> first_result_;
  double typical_size_ = 0;  // of an element of the result
};

}  // namespace sureshot::tuner
