#include "graph/numbering.h"

#include <fmt/core.h>

#include "graph/constant.h"

namespace sureshot {

int Numbering::number_of(const Graph& graph, ValueId id, const std::set<ValueId>& nodes) {
  for (const ValueId each : nodes) {
    const Node* node = graph[each].node();
    if (node == nullptr || numbers_.contains(each)) continue;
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
