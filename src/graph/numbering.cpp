#include "graph/numbering.h"

#include <fmt/core.h>

#include <set>

#include "graph/constant.h"

namespace sureshot {

int Numbering::number_of(const Graph& graph, ValueId id) {
  std::set<ValueId> new_nodes;
  for (std::vector<ValueId> pending{id}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    const Node* node = graph[next].node();
    if (node != nullptr && !numbers_.contains(next) && new_nodes.insert(next).second)
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
  }
  for (const ValueId each : new_nodes) {
    const Node* node = graph[each].node();
    std::string form = to_string(node->program);
    for (const ValueId input : node->inputs) form += fmt::format(" {}", number_of_leaf(graph, input));
    numbers_[each] = intern(std::move(form));
  }
  return number_of_leaf(graph, id);
}

/// Small constants go by their elements.
int Numbering::number_of_leaf(const Graph& graph, ValueId id) {
  constexpr int64_t kMostCompared = 64;
  if (const auto known = numbers_.find(id); known != numbers_.end()) return known->second;
  const Value& value = graph[id];
  if (value.constant() == nullptr || element_count(value.shape).value() > kMostCompared)
    return intern(fmt::format("%{}", id));
  const Bytes bytes = plain_bytes(value);
  return intern(fmt::format("{} {} {}", name_of(value.type), to_string(value.shape),
                            std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())));
}

}  // namespace sureshot
