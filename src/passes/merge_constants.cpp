#include "passes/merge_constants.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

#include "graph/operands.h"
#include "passes/prune.h"

namespace sureshot {
namespace {

/// Smaller ones save little, and a second reader keeps passes from changing a constant.
constexpr size_t kFewestBytes = 4096;

/// A few bytes tell most weights apart, so that the others are not read here.
auto key_of(const Value& value) {
  constexpr size_t kSampled = 64;
  const Constant& constant = *value.constant();
  const auto* middle = reinterpret_cast<const char*>(constant.bytes.data()) + constant.bytes.size() / 2;
  return std::tuple(value.type, constant.stored, constant.may_meet_bytes, values_of(value.shape),
                    std::string(middle, kSampled));
}

bool are_equal(const Constant& a, const Constant& b) {
  if (a.scale.has_value() != b.scale.has_value()) return false;
  if (a.scale && b.scale && (a.scale->axis != b.scale->axis || a.scale->factors != b.scale->factors))
    return false;
  return a.bytes.data() == b.bytes.data() || std::memcmp(a.bytes.data(), b.bytes.data(), a.bytes.size()) == 0;
}

/// Of each constant that repeats an earlier one, that one.
std::map<ValueId, ValueId> find_copies(const Graph& graph) {
  std::map<decltype(key_of(Value())), std::vector<ValueId>> originals;
  std::map<ValueId, ValueId> copies;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Constant* constant = graph[id].constant();
    if (constant == nullptr || !constant->is_dense() || constant->bytes.size() < kFewestBytes) continue;
    std::vector<ValueId>& alike = originals[key_of(graph[id])];
    const auto same = std::ranges::find_if(
        alike, [&](ValueId other) { return are_equal(*constant, *graph[other].constant()); });
    same == alike.end() ? alike.push_back(id) : void(copies.emplace(id, *same));
  }
  return copies;
}

}  // namespace

Graph merge_constants(Graph graph) {
  if (!has_control_flow(graph.script)) return graph;
  const std::map<ValueId, ValueId> copies = find_copies(graph);
  const auto is_copy = [&](ValueId id) { return copies.contains(id); };
  for (Value& value : graph.values) {
    Node* node = value.node();
    if (node == nullptr || node->joins_along || std::ranges::none_of(node->inputs, is_copy)) continue;
    te::Program program = rewrite_loads(program_over_values(*node), [&](const te::Expr& load) {
      return is_copy(load.id()) ? load.with_id(copies.at(load.id())) : load;
    });
    *node = node_over_operands(std::move(program), node->sources);
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
