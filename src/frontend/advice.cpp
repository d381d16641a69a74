#include "frontend/advice.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/namesake.h"
#include "support/text.h"
#include "te/symbols.h"

namespace sureshot::frontend {
namespace {

using Names = std::set<std::string>;

/// What a tensor's elements follow from, beside constants.
struct Sources {
  std::set<int> symbols;
  std::vector<const Port*> inputs;
  bool has_variable = false;
};

Sources sources_of(const Graph& graph, ValueId root) {
  Sources sources;
  std::set<ValueId> seen;
  for (std::vector<ValueId> pending{root}; !pending.empty();) {
    const Value& value = graph[pending.back()];
    const bool is_new = seen.insert(pending.back()).second;
    pending.pop_back();
    sources.has_variable = sources.has_variable || value.is_variable();
    if (const Node* node = value.node(); is_new && node != nullptr) {
      sources.symbols.merge(te::symbols_in(node->program));
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  for (const Port& port : graph.inputs) {
    if (seen.contains(port.value)) sources.inputs.push_back(&port);
  }
  return sources;
}

/// Whether it is a setting, such as a sample rate, rather than the data that the model works on.
bool is_setting(const Value& input) {
  constexpr int64_t kMostElements = 16;
  return is_fixed(input.shape) && element_count(input.shape).value() <= kMostElements;
}

}  // namespace

std::string how_to_fix(const Graph& graph, const std::set<int>& symbols) {
  Names flags;
  Names ranged;
  for (const int index : symbols) {
    if (index >= std::ssize(graph.symbols)) return "";
    const Symbol& symbol = graph.symbols[index];
    if (symbol.from_data)
      return fmt::format("; the node {} sets it as the model runs", in_quotes(symbol.name));
    const std::string_view name = shared_name(symbol, graph.symbols);
    symbol.is_open() ? flags.insert(shell_flag("--dim", fmt::format("{}=N", name)))
                     : ranged.insert(in_quotes(name));
  }
  std::string text;
  if (!flags.empty()) text += fmt::format("; add {}, with a size for N", fmt::join(flags, " "));
  if (!ranged.empty())
    text += fmt::format("; give {} one value in place of a range", fmt::join(ranged, " and "));
  return text;
}

void refuse_unknown(const Tensor& tensor, std::string_view what) {
  const Graph& graph = tensor.builder().graph();
  const Sources sources = sources_of(graph, tensor.id());
  const std::string fault = fmt::format("{} must be known when compiling, but", what);
  if (sources.has_variable) refuse("{} comes out of a branch or a loop", fault);
  if (sources.inputs.empty())
    refuse("{} follows from sizes that vary{}", fault, how_to_fix(graph, sources.symbols));

  Names inputs;
  Names flags;
  for (const Port* port : sources.inputs) {
    inputs.insert(in_quotes(port->name));
    flags.insert(shell_flag("--value", port->name + "=VALUE"));
  }
  const bool can_be_built_in =
      std::ranges::all_of(sources.inputs, [&](const Port* port) { return is_setting(graph[port->value]); });
  refuse("{} depends on the values of the input{} {}{}", fault, inputs.size() > 1 ? "s" : "",
         fmt::join(inputs, ", "),
         can_be_built_in
             ? fmt::format("; add {}{}", fmt::join(flags, " "), how_to_fix(graph, sources.symbols))
             : "");
}

}  // namespace sureshot::frontend
