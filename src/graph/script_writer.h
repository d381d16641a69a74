#pragma once

#include <vector>

#include "graph/graph.h"

namespace sureshot {

/// The script of a graph that is being built, and the outputs through which it acts. One segment is always
/// open. It joins the script when it ends, so a statement that is added now goes before it.
class ScriptWriter {
 public:
  /// How far it has got.
  struct Mark {
    size_t depth = 0;
    size_t statements = 0;
    size_t effects = 0;
    int segment = 0;
  };

  int segment() const { return segment_; }
  void add(Statement statement) { blocks_.back().statements.push_back(std::move(statement)); }
  /// Unless every way here has passed the same already.
  void require(Requirement requirement);
  void add_effect(std::string name, ValueId value, Effect effect);
  void end_segment() { add({RunSegment{segment_++}}); }

  /// Begins an arm or, with the number of its trip, a loop's body. The segment before it must have ended.
  void begin_block(std::optional<Dim> trip = {}) { blocks_.push_back({{}, std::move(trip)}); }
  /// Ends its last segment too.
  Script end_block();

  /// The statements so far that every run passes.
  const Script& outermost() const { return blocks_.front().statements; }
  /// Of the loops that are open, the outermost first.
  Shape trips() const;
  std::span<const Port> effects() const { return effects_; }

  Mark mark() const { return {blocks_.size(), blocks_.back().statements.size(), effects_.size(), segment_}; }
  void rewind(const Mark& mark);

 private:
  struct Block {
    Script statements;
    std::optional<Dim> trip;
  };

  std::vector<Block> blocks_{1};
  std::vector<Port> effects_;
  int segment_ = 0;
};

}  // namespace sureshot
