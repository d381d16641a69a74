#include "passes/keep_state.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace sureshot {
namespace {

/// The name of the input that an output feeds, if the output's pattern matches it.
std::optional<std::string> input_for(std::string_view name, std::string_view outputs, std::string inputs) {
  const size_t star = outputs.find('*');
  if (star == std::string_view::npos) return name == outputs ? std::optional(inputs) : std::nullopt;
  const size_t fixed = outputs.size() - 1;
  if (name.size() < fixed || !name.starts_with(outputs.substr(0, star)) ||
      !name.ends_with(outputs.substr(star + 1)))
    return std::nullopt;
  return inputs.replace(inputs.find('*'), 1, name.substr(star, name.size() - fixed));
}

std::string list_names(const std::vector<Port>& ports) {
  constexpr size_t kMostListed = 8;
  std::vector<std::string> names;
  for (const Port& port : ports) {
    if (!port.effect && names.size() <= kMostListed)
      names.push_back(names.size() < kMostListed ? in_quotes(port.name) : "...");
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

class Pairing {
 public:
  Pairing(Graph graph, std::string cropped) : graph_(std::move(graph)), cropped_(std::move(cropped)) {}

  void add(const std::string& outputs, const std::string& inputs) {
    context_ = fmt::format("{}: {}", graph_.origin.name, shell_flag("--state", outputs + "=" + inputs));
    const int64_t stars = std::ranges::count(outputs, '*');
    if (stars > 1 || std::ranges::count(inputs, '*') != stars)
      refuse("{}: each side needs one *, or neither has any", context_);

    const size_t count = kept_outputs_.size();
    for (Port& output : graph_.outputs) {
      const std::optional<std::string> name = input_for(output.name, outputs, inputs);
      if (name && !output.effect) pair(output, *name);
    }
    if (kept_outputs_.size() == count)
      refuse("{}: no output matches; the outputs are {}", context_, list_names(graph_.outputs));
  }

  Graph finish() && {
    std::erase_if(graph_.inputs, [](const Port& port) { return port.is_kept; });
    std::erase_if(graph_.outputs, [](const Port& port) { return port.is_kept; });
    const auto hidden =
        std::ranges::find_if(graph_.outputs, [](const Port& port) { return port.effect.has_value(); });
    if (hidden == graph_.outputs.begin())
      refuse("{}: the state would take every output, and a run would give nothing", context_);
    graph_.outputs.insert(hidden, kept_outputs_.begin(), kept_outputs_.end());
    graph_.inputs.insert(graph_.inputs.end(), kept_inputs_.begin(), kept_inputs_.end());
    return std::move(graph_);
  }

 private:
  void pair(Port& output, const std::string& name) {
    const auto input = std::ranges::find(graph_.inputs, name, &Port::name);
    const std::string pair =
        fmt::format("{}: the output {} cannot feed {}", context_, in_quotes(output.name), in_quotes(name));
    if (input == graph_.inputs.end())
      refuse("{}, which is no input; the inputs are {}", pair, list_names(graph_.inputs));
    if (input->is_kept || output.is_kept) refuse("{}: one of them is paired already", pair);
    if (output.name == cropped_) refuse("{}: --last-row leaves only its last row", pair);
    if (!can_feed(output, *input))
      refuse("{}: it is {}, and not {}", pair, describe(output), describe(*input));
    input->is_kept = output.is_kept = true;
    kept_inputs_.push_back(*input);
    kept_outputs_.push_back(output);
  }

  DType type_of(const Port& port) const { return port.half.value_or(graph_[port.value].type); }

  std::string describe(const Port& port) const {
    return fmt::format("{} {}", name_of(type_of(port)), to_string(graph_[port.value].shape));
  }

  bool can_feed(const Port& output, const Port& input) const {
    const auto may_be_equal = [](const Dim& a, const Dim& b) {
      return a.range().min <= b.range().max && b.range().min <= a.range().max;
    };
    return type_of(output) == type_of(input) &&
           std::ranges::equal(graph_[output.value].shape, graph_[input.value].shape, may_be_equal);
  }

  Graph graph_;
  std::string cropped_;
  std::string context_;  // the file and the flag, for messages
  std::vector<Port> kept_inputs_;
  std::vector<Port> kept_outputs_;
};

}  // namespace

Graph keep_state(Graph graph, const std::map<std::string, std::string>& patterns,
                 const std::string& cropped) {
  Pairing pairing(std::move(graph), cropped);
  for (const auto& [outputs, inputs] : patterns) pairing.add(outputs, inputs);
  return std::move(pairing).finish();
}

}  // namespace sureshot
