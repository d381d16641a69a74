#include "graph/script_writer.h"

namespace sureshot {

void ScriptWriter::require(Requirement requirement) {
  for (const Block& block : blocks_) {
    for (const Statement& statement : block.statements) {
      const auto* old = std::get_if<Requirement>(&statement.what);
      if (old != nullptr && old->a == requirement.a && old->b == requirement.b &&
          old->is_equality == requirement.is_equality)
        return;
    }
  }
  add({std::move(requirement)});
}

void ScriptWriter::add_effect(std::string name, ValueId value, Effect effect) {
  effects_.push_back({.name = std::move(name), .value = value, .effect = std::move(effect)});
}

Script ScriptWriter::end_block() {
  end_segment();
  Script statements = std::move(blocks_.back().statements);
  blocks_.pop_back();
  return statements;
}

Shape ScriptWriter::trips() const {
  Shape numbers;
  for (const auto& [statements, trip] : blocks_) {
    if (trip) numbers.push_back(*trip);
  }
  return numbers;
}

void ScriptWriter::rewind(const Mark& mark) {
  blocks_.resize(mark.depth);
  blocks_.back().statements.resize(mark.statements);
  effects_.resize(mark.effects);
  segment_ = mark.segment;
}

}  // namespace sureshot
