#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/formula_table.h"
#include "support/script.h"

namespace sureshot {

/// Leads through a script, from one segment to the next. The script is flattened into jumps over the cells of
/// a table, so a loop's trip takes nanoseconds and allocates nothing.
///
///     runner.restart();
///     for (int segment = runner.next(); segment >= 0; segment = runner.next()) run(segment);
class ScriptRunner {
 public:
  using Explain = std::function<std::string(const Requirement&)>;

  /// The script and the table outlive it. `explain` words the refusal where a requirement fails.
  /// `after_trip`, if there is one, is called after each trip of a loop, and may throw.
  ScriptRunner(const Script& script, FormulaTable& table, Explain explain,
               std::function<void()> after_trip = nullptr);

  void restart() { position_ = 0; }
  /// Obeys the statements up to the next segment, and gives that; or -1 at the end.
  int next();

 private:
  struct Instruction {
    enum class Kind : uint8_t {
      Run,         // the segment a
      Require,     // the cell a against the cell b
      Stash,       // the cell a, in the place b
      Assign,      // to the symbol a what is in the place b
      JumpUnless,  // the cell a is positive, to b
      Jump,        // to b
      EndTrip      // and jump back to b
    };

    Kind kind;
    int a = 0;
    int b = 0;
    const Requirement* requirement = nullptr;
  };

  void flatten(const Script& script);
  void flatten(const RunSegment& run);
  void flatten(const Requirement& needed);
  void flatten(const SetSymbols& set);
  void flatten(const Branch& branch);
  void flatten(const Repeat& loop);
  int emit(const Instruction& instruction);
  /// Makes a jump lead to what is emitted next.
  void land(int jump) { code_[jump].b = static_cast<int>(code_.size()); }

  FormulaTable& table_;
  Explain explain_;
  std::function<void()> after_trip_;
  std::vector<Instruction> code_;
  std::vector<int64_t> stash_;
  size_t position_ = 0;
};

}  // namespace sureshot
