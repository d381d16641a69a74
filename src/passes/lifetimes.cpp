#include "passes/lifetimes.h"

#include <algorithm>
#include <ranges>

#include "support/arithmetic.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// For each value, the outermost concatenation that holds it, or itself.
std::vector<ValueId> find_homes(const Graph& graph) {
  std::vector<ValueId> homes(graph.size(), -1);
  for (const Port& port : graph.outputs) homes[port.value] = port.value;
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    const Node* node = graph[id].node();
    const bool joins = node != nullptr && node->joins_along;
    if (homes[id] < 0 && joins) {
      const ValueId first = homes[node->inputs.front()];
      if (std::ranges::all_of(node->inputs, [&](ValueId part) { return homes[part] == first; }))
        homes[id] = first;
    }
    if (homes[id] < 0) homes[id] = id;
    if (!joins) continue;
    for (const ValueId part : node->inputs) {
      if (homes[part] < 0 && graph[part].node() != nullptr) homes[part] = homes[id];
    }
  }
  return homes;
}

/// Whether each element of an operand goes only into the element of the result that would lie in its place.
bool reads_in_step(const Graph& graph, const Value& result, int operand) {
  const Node& node = *result.node();
  const Value& input = graph[node.inputs[operand]];
  if (node.joins_along || input.type != result.type || input.shape != result.shape ||
      input.order != result.order)
    return false;
  return std::ranges::all_of(node.program.stages, [&](const te::Stage& stage) {
    return std::ranges::all_of(te::find_all(stage.body, te::Op::Load), [&](const te::Expr& load) {
      return load.id() != operand || is_elementwise(node.program, load, input);
    });
  });
}

}  // namespace

Lifetimes::Lifetimes(const Graph& graph) {
  const std::vector<ValueId> homes = find_homes(graph);
  std::vector<int> positions(graph.size(), -1);
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node* node = graph[id].node();
    blocks.push_back({node != nullptr ? bytes_of(graph[id]) : 0});
    if (node == nullptr) continue;

    positions[id] = size();
    Entry entry{.value = id, .block = homes[id], .blocks = {homes[id]}};
    for (int operand = 0; operand < node->inputs.size(); ++operand) {
      const ValueId input = node->inputs[operand];
      if (positions[input] < 0) continue;
      nodes[positions[input]].last_reader = positions[id];
      entry.producers.push_back(positions[input]);
      entry.blocks.push_back(homes[input]);
      if (homes[id] == id && homes[input] == input && reads_in_step(graph, graph[id], operand))
        entry.overwritable.push_back(input);
    }
    std::ranges::sort(entry.blocks);
    entry.blocks.erase(std::ranges::unique(entry.blocks).begin(), entry.blocks.end());
    nodes.push_back(std::move(entry));
  }
  for (const Port& port : graph.outputs) {
    if (!port.effect) blocks[port.value].bytes = 0;
    if (positions[port.value] >= 0) nodes[positions[port.value]].last_reader = size();
  }
  for (int position = 0; position < size(); ++position) {
    Entry& entry = nodes[position];
    blocks[entry.block].writers.push_back(position);
    for (const int block : entry.blocks) blocks[block].users.push_back(position);
    std::erase_if(entry.overwritable,
                  [&](int block) { return blocks[block].bytes != blocks[entry.block].bytes; });
  }

  int64_t live = 0;
  for (int position = 0; position < size(); ++position) {
    Entry& entry = nodes[position];
    const auto ends = [&](int block) { return blocks[block].users.back() == position; };
    entry.bytes_before = live;
    if (blocks[entry.block].writers.front() == position) live += blocks[entry.block].bytes;
    entry.bytes_during = std::ranges::any_of(entry.overwritable, ends) ? entry.bytes_before : live;
    for (const int block : entry.blocks | std::views::filter(ends)) live -= blocks[block].bytes;
  }
}

int64_t Lifetimes::peak() const {
  int64_t most = 0;
  for (const Entry& entry : nodes) most = std::max(most, entry.bytes_during);
  return most;
}

int64_t bytes_of(const Value& value) {
  return checked_mul(element_count(value.shape).planned(), size_of(value.type));
}

}  // namespace sureshot
