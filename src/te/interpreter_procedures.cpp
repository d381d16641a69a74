// The part of the interpreter that runs procedures. It catches a read of what was never assigned.

#include <algorithm>

#include "support/error.h"
#include "support/progress.h"
#include "te/interpreter.h"

namespace sureshot::te {

Interpreter::Cell& Interpreter::result_at(std::span<const int64_t> indices) {
  int64_t position = 0;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const int64_t extent = kernel_.output.shape[axis].value();
    CHECK(indices[axis] >= 0 && indices[axis] < extent)
        << "the index " << indices[axis] << " lies outside axis " << axis << " of the result";
    position = position * extent + indices[axis];
  }
  return results_[position];
}

Interpreter::Cell& Interpreter::cell_of(Frame& frame, Node& place) {
  place.indices.clear();
  for (const int arg : place.args) place.indices.push_back(value_of(frame, arg).integer);
  if (place.expr.op() == Op::Result) return result_at(place.indices);
  std::vector<Cell>& array = locals_[place.expr.id()];
  array.resize(place.indices.back());
  return array.at(place.indices.front());
}

void Interpreter::run_lines(Frame& frame) {
  results_.resize(element_count(kernel_.output.shape).value());
  if (std::ranges::any_of(frame.reduced_extents, [](int64_t extent) { return extent <= 0; })) return;
  const std::vector<int>& lines = kernel_.program.stages.front().reduced;
  std::vector<int64_t> line(lines.size());
  do {
    for (size_t i = 0; i < line.size(); ++i) frame.variables[lines[i]] = line[i];
    locals_.clear();
    execute(frame, static_cast<int>(frame.nodes.size()) - 1);
  } while (next_point(line, frame.reduced_extents));
}

void Interpreter::execute(Frame& frame, int position) {
  const Node& node = frame.nodes[position];
  const auto afresh = [&](int arg) {
    if (++frame.now % 4096 == 0) checkpoint();
    return value_of(frame, node.args[arg]);
  };
  switch (node.expr.op()) {
    case Op::Assign: {
      const Scalar value = afresh(1);
      cell_of(frame, frame.nodes[node.args[0]]) = value;
      return;
    }
    case Op::Sequence:
      for (const int statement : node.args) execute(frame, statement);
      return;
    case Op::Branch: return execute(frame, node.args[afresh(0).integer != 0 ? 1 : 2]);
    default: {
      const int counter = node.expr.id();
      const int64_t count = std::min(afresh(0).integer, kernel_.program.extents[counter].value());
      for (int64_t turn = 0; turn < count && (node.expr.op() == Op::Spread || afresh(1).integer != 0);
           ++turn) {
        frame.variables[counter] = turn;
        execute(frame, node.args.back());
      }
    }
  }
}

}  // namespace sureshot::te
