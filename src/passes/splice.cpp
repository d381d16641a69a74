#include "passes/splice.h"

#include <algorithm>

#include "graph/operands.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

Node finish(te::Program program, const Node& reader, const Node& producer) {
  std::vector<std::string> sources = producer.sources;
  for (const std::string& source : reader.sources) {
    if (std::ranges::count(producer.sources, source) == 0) sources.push_back(source);
  }
  return node_over_operands(te::simplify(std::move(program)), std::move(sources));
}

}  // namespace

bool is_map(const Node& node) {
  return node.program.stages.size() == 1 && node.program.stages[0].reducer == te::Reducer::None;
}

bool is_small(const Node& node) {
  constexpr int kMostNodes = 320;
  constexpr size_t kMostOperands = 24;
  int nodes = 0;
  for (const te::Stage& stage : node.program.stages) nodes += te::count_nodes(stage.body);
  return nodes <= kMostNodes && node.inputs.size() <= kMostOperands;
}

Node inline_into(const Node& reader, ValueId input, const Node& producer) {
  const te::Stage stage = program_over_values(producer).stages.back();
  const auto replace = [&](const te::Expr& load) {
    return load.id() == input ? te::substitute(stage.body, te::pair_up(stage.axes, load.args())) : load;
  };
  return finish(rewrite_loads(program_over_values(reader), replace), reader, producer);
}

Node prepend_stages(const Node& reader, ValueId input, const Node& producer, const te::Indices& at,
                    const std::vector<int>& over) {
  const te::Program before = program_over_values(producer);
  const te::Program after = program_over_values(reader);
  te::Program merged{after.extents};

  const std::set<int> used = te::variables_in(te::load(input, before.type(), at));
  const std::vector<int> axes(used.begin(), used.end());
  te::Substitution recast = te::pair_up(before.stages.back().axes, at);
  std::vector<int> reduced;
  for (int axis = 0; axis < before.extents.size(); ++axis) {
    if (recast.contains(axis)) continue;
    if (before.extents[axis] == 1) {
      recast.emplace(axis, 0);
      continue;
    }
    reduced.push_back(over.empty() ? static_cast<int>(merged.extents.size()) : over.at(reduced.size()));
    if (over.empty()) merged.extents.push_back(before.extents[axis]);
    recast.emplace(axis, te::var(reduced.back()));
  }

  for (const te::Stage& stage : before.stages) {
    const te::Expr body = te::rewrite(te::substitute(stage.body, recast), [&](const te::Expr& node) {
      return node.op() == te::Op::Read ? node.with_args(te::as_indices(axes)) : node;
    });
    const bool reduces = stage.reducer != te::Reducer::None;
    merged.stages.push_back({axes, reduces ? reduced : std::vector<int>(), stage.reducer, body});
  }

  const int shift = static_cast<int>(before.stages.size());
  for (te::Stage stage : after.stages) {
    stage.body = te::rewrite(stage.body, [&](const te::Expr& node) {
      if (node.op() == te::Op::Read) return node.with_id(node.id() + shift);
      const bool produced = node.op() == te::Op::Load && node.id() == input;
      return produced ? te::read(shift - 1, node.type(), te::as_indices(axes)) : node;
    });
    merged.stages.push_back(std::move(stage));
  }
  return finish(std::move(merged), reader, producer);
}

}  // namespace sureshot
