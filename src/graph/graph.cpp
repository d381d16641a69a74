#include "graph/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "support/error.h"
#include "support/progress.h"
#include "te/flatten.h"
#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot {
namespace {

std::string describe(const Effect& effect) {
  const std::string row = effect.row ? fmt::format("[{}]", to_string(*effect.row)) : "";
  return fmt::format("in segment {}, {}", effect.segment,
                     effect.symbol     ? fmt::format("symbol {}", *effect.symbol)
                     : effect.variable ? fmt::format("%{}{}", *effect.variable, row)
                                       : "an invariant");
}

}  // namespace

ValueId Graph::add(Value value) {
  checkpoint();
  values.push_back(std::move(value));
  return size() - 1;
}

std::vector<int> count_readers(const Graph& graph) {
  std::vector<int> readers(graph.size());
  for (const Value& value : graph.values) {
    if (const Node* node = value.node()) {
      for (const ValueId input : node->inputs) ++readers[input];
    }
  }
  for (const Port& port : graph.outputs) ++readers[port.value];
  return readers;
}

std::vector<bool> find_known(const Graph& graph) {
  std::vector<bool> is_known(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node* node = graph[id].node();
    is_known[id] =
        node == nullptr
            ? graph[id].constant() != nullptr
            : te::is_fixed(node->program) &&
                  std::ranges::all_of(node->inputs, [&](ValueId input) -> bool { return is_known[input]; });
  }
  return is_known;
}

bool is_fixed(const Graph& graph, const Node& node) {
  return te::is_fixed(node.program) &&
         std::ranges::all_of(node.inputs, [&](ValueId input) { return is_fixed(graph[input].shape); });
}

te::Operand operand_in_order(const Value& value) {
  te::Operand operand = te::dense_operand(value.type, value.shape, value.constant() != nullptr);
  Dim stride = 1;
  for (const int axis : std::views::reverse(value.order)) {
    operand.strides[axis] = stride;
    stride = stride * value.shape[axis];
  }
  return operand;
}

bool is_elementwise(const te::Program& program, const te::Expr& load, const Value& value) {
  if (value.shape != program.shape()) return false;
  const te::Expr same = load.with_args(te::as_indices(program.stages.back().axes));
  return te::simplify(same, te::ranges_of(program.extents)) == load;
}

te::Kernel dense_kernel(const Graph& graph, const Node& node) {
  te::Kernel kernel{{}, te::dense_operand(node.program.type(), node.program.shape()), node.program};
  for (const ValueId input : node.inputs) {
    const Value& value = graph[input];
    kernel.inputs.push_back(te::dense_operand(value.type, value.shape, value.constant() != nullptr));
  }
  return kernel;
}

te::Kernel flat_kernel(const Graph& graph, const Value& value) {
  te::Kernel kernel{{}, operand_in_order(value), value.node()->program};
  for (const ValueId input : value.node()->inputs) kernel.inputs.push_back(operand_in_order(graph[input]));
  return te::flatten(kernel);
}

void verify(const Graph& graph) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    CHECK(value.order.empty() || value.order.size() == value.shape.size());
    if (const Constant* constant = value.constant()) {
      const int64_t size = size_of(constant->stored.value_or(value.type));
      CHECK(!constant->is_dense() || constant->bytes.size() == element_count(value.shape).value() * size)
          << "%" << id;
    } else if (const Node* node = value.node()) {
      for (const ValueId input : node->inputs)
        CHECK(input >= 0 && input < id) << "%" << id << " reads %" << input;
      CHECK(node->program.shape() == value.shape && node->program.type() == value.type) << "%" << id;
      te::verify(dense_kernel(graph, *node));
    }
  }
  for (const Port& port : graph.inputs)
    CHECK(std::holds_alternative<Input>(graph.values.at(port.value).definition));
  for (const Port& port : graph.outputs) {
    CHECK(port.value >= 0 && port.value < graph.size());
    if (!port.effect || !port.effect->variable) continue;
    const Value& variable = graph.values.at(*port.effect->variable);
    CHECK(variable.is_variable() && variable.type == graph[port.value].type);
    CHECK_EQ(variable.shape.size(), graph[port.value].shape.size() + (port.effect->row ? 1 : 0));
  }
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Port& port : graph.inputs) text += fmt::format("input {:?} = %{}\n", port.name, port.value);
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    text += fmt::format("%{}: {} {}", id, name_of(value.type), to_string(value.shape));
    if (!value.order.empty()) text += fmt::format(" in order {}", fmt::join(value.order, " "));
    if (const Constant* constant = value.constant()) {
      text += constant->scale ? fmt::format(" = constant, scaled along {}\n", constant->scale->axis)
                              : " = constant\n";
    } else if (const Node* node = value.node()) {
      text += fmt::format(" = {}(%{}) for {:?}\n{}", node->joins_along ? "join" : "compute",
                          fmt::join(node->inputs, ", %"), fmt::format("{}", fmt::join(node->sources, ", ")),
                          to_string(node->program));
    } else {
      text += value.is_variable() ? " = variable\n" : " = input\n";
    }
  }
  for (const Port& port : graph.outputs) {
    text +=
        fmt::format("{} = %{}\n",
                    port.effect ? describe(*port.effect) : fmt::format("output {:?}", port.name), port.value);
  }
  return graph.script.size() > 1 ? text + to_string(graph.script) : text;
}

}  // namespace sureshot
