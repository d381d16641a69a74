#pragma once

#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "support/dim.h"

/// The order of a run, where it is more than one kernel after another:
///
///     run 0                      # a kernel of segment 0 sets the symbol `found`
///     if found: run 1
///     else: run 2
///     while min(length - trip, 1): run 3; trip = trip + 1
///     run 4
///
/// A segment is a stretch of kernels during which no symbol changes for them: those that its kernels set are
/// for the statements after it. Segments are numbered as they stand in the script, from 0.
namespace sureshot {

struct Statement;
using Script = std::vector<Statement>;

/// Runs a segment's kernels.
struct RunSegment {
  int segment = 0;

  bool operator==(const RunSegment&) const = default;
};

/// Fails the run unless `a <= b`, or `a == b`.
struct Requirement {
  Dim a;
  Dim b;
  bool is_equality = false;
  std::string reason;  ///< what is wrong otherwise; it names the model's node

  bool holds(std::span<const int64_t> symbols) const;
  bool operator==(const Requirement&) const = default;
};

/// Gives symbols new values, all at once.
struct SetSymbols {
  std::vector<std::pair<int, Dim>> values;

  bool operator==(const SetSymbols&) const = default;
};

/// A condition holds where it is positive.
struct Branch {
  Dim condition;
  Script then;
  Script otherwise;

  bool operator==(const Branch&) const;
};

struct Repeat {
  Dim condition;  ///< tested before each trip
  Script body;

  bool operator==(const Repeat&) const;
};

struct Statement {
  std::variant<RunSegment, Requirement, SetSymbols, Branch, Repeat> what;

  bool operator==(const Statement&) const = default;
};

/// Calls `action` with each statement, nested ones too, in the order that they stand.
void for_each_statement(const Script& script, const std::function<void(const Statement&)>& action);

/// Whether a run may skip or repeat a segment.
bool has_control_flow(const Script& script);

/// Of each segment, the last before it that has run whenever it runs; -1 for the first.
std::vector<int> dominators_of(const Script& script);

/// The first and the last segment of each loop's body, with inner loops before those that hold them.
std::vector<Interval> loops_of(const Script& script);
bool is_in_loop(const Script& script, int segment);

/// Follows a script. `run` runs a segment, and may set symbols; if it returns false, so does this, at once.
/// Refuses where a requirement fails.
bool follow(const Script& script, std::span<int64_t> symbols, const std::function<bool(int segment)>& run);

std::string to_string(const Script& script);

}  // namespace sureshot
