#include "support/script_runner.h"

#include <algorithm>

#include "support/error.h"

namespace sureshot {

ScriptRunner::ScriptRunner(const Script& script, FormulaTable& table, Explain explain,
                           std::function<void()> after_trip)
    : table_(table), explain_(std::move(explain)), after_trip_(std::move(after_trip)) {
  flatten(script);
}

int ScriptRunner::next() {
  using enum Instruction::Kind;
  while (position_ < code_.size()) {
    const auto& [kind, a, b, requirement] = code_[position_++];
    switch (kind) {
      case Run: return a;
      case Require:
        if (requirement->is_equality ? table_[a] != table_[b] : table_[a] > table_[b])
          refuse("{}", explain_(*requirement));
        break;
      case Stash: stash_[b] = table_[a]; break;
      case Assign: table_.set(a, stash_[b]); break;
      case JumpUnless:
        if (table_[a] <= 0) position_ = b;
        break;
      case Jump: position_ = b; break;
      case EndTrip:
        position_ = b;
        if (after_trip_) after_trip_();
        break;
    }
  }
  return -1;
}

void ScriptRunner::flatten(const Script& script) {
  for (const Statement& statement : script)
    std::visit([this](const auto& what) { flatten(what); }, statement.what);
}

void ScriptRunner::flatten(const RunSegment& run) { emit({Instruction::Kind::Run, run.segment}); }

void ScriptRunner::flatten(const Requirement& needed) {
  emit({Instruction::Kind::Require, table_.add(needed.a), table_.add(needed.b), &needed});
}

void ScriptRunner::flatten(const SetSymbols& set) {
  const auto& values = set.values;
  stash_.resize(std::max(stash_.size(), values.size()));
  for (int i = 0; i < values.size(); ++i) emit({Instruction::Kind::Stash, table_.add(values[i].second), i});
  for (int i = 0; i < values.size(); ++i) emit({Instruction::Kind::Assign, values[i].first, i});
}

void ScriptRunner::flatten(const Branch& branch) {
  const int to_otherwise = emit({Instruction::Kind::JumpUnless, table_.add(branch.condition)});
  flatten(branch.then);
  const int to_end = emit({Instruction::Kind::Jump});
  land(to_otherwise);
  flatten(branch.otherwise);
  land(to_end);
}

void ScriptRunner::flatten(const Repeat& loop) {
  const int test = emit({Instruction::Kind::JumpUnless, table_.add(loop.condition)});
  flatten(loop.body);
  emit({Instruction::Kind::EndTrip, 0, test});
  land(test);
}

int ScriptRunner::emit(const Instruction& instruction) {
  code_.push_back(instruction);
  return static_cast<int>(code_.size()) - 1;
}

}  // namespace sureshot
