#include "graph/evaluate.h"

#include <algorithm>
#include <cstring>

#include "graph/operands.h"
#include "graph/segments.h"
#include "support/error.h"
#include "te/interpreter.h"
#include "te/symbols.h"

namespace sureshot {
namespace {

Bytes interpret(const te::Kernel& kernel, std::span<const Bytes> inputs) {
  std::vector<const std::byte*> addresses;
  for (const Bytes& input : inputs) addresses.push_back(input.data());
  return make_bytes(kernel.output.span() * size_of(kernel.output.type), Held::Long,
                    [&](std::span<std::byte> result) { te::interpret(kernel, addresses, result.data()); });
}

class Interpreter {
 public:
  Interpreter(const Graph& graph, std::vector<int64_t> symbols)
      : graph_(graph), nodes_(nodes_by_segment(graph)), values_(graph.size()), symbols_(std::move(symbols)) {
    symbols_.resize(graph.symbols.size());
  }

  std::vector<Bytes> run(const std::vector<Bytes>& inputs) && {
    CHECK_EQ(inputs.size(), graph_.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) values_[graph_.inputs[i].value] = inputs[i];
    follow(graph_.script, symbols_, [&](int segment) {
      for (const ValueId id : nodes_[segment]) values_[id] = compute(*graph_[id].node());
      for (const Port& port : graph_.outputs) {
        if (port.effect && port.effect->segment == segment) apply(*port.effect, bytes_of(port.value));
      }
      return true;
    });
    std::vector<Bytes> outputs;
    for (const Port& port : graph_.outputs) {
      if (!port.effect) outputs.push_back(bytes_of(port.value));
    }
    return outputs;
  }

 private:
  Bytes bytes_of(ValueId id) const {
    return graph_[id].constant() != nullptr ? plain_bytes(graph_[id]) : values_[id];
  }

  Bytes compute(const Node& node) const {
    std::vector<Bytes> inputs;
    for (const ValueId input : node.inputs) inputs.push_back(bytes_of(input));
    return interpret(te::fixed_at(dense_kernel(graph_, node), symbols_), inputs);
  }

  void apply(const Effect& effect, const Bytes& value) {
    if (effect.symbol) symbols_[*effect.symbol] = te::Scalar::read(DType::I64, value.data()).integer;
    if (!effect.variable) return;
    Bytes& variable = values_[*effect.variable];
    const int64_t rows_before = effect.row ? effect.row->evaluate(symbols_) : 0;
    std::vector<std::byte> bytes(variable.data(), variable.data() + rows_before * value.size());
    std::ranges::copy(value.span(), std::back_inserter(bytes));
    variable = Bytes(std::move(bytes));
  }

  const Graph& graph_;
  std::vector<std::vector<ValueId>> nodes_;
  std::vector<Bytes> values_;
  std::vector<int64_t> symbols_;
};

}  // namespace

Constant evaluate(const Graph& graph, const Node& node) {
  std::vector<Bytes> inputs;
  for (const ValueId input : node.inputs) inputs.push_back(plain_bytes(graph[input]));
  return {interpret(dense_kernel(graph, node), inputs)};
}

std::vector<float> evaluate_along(const Graph& graph, const Shape& extents, int axis, const te::Expr& expr) {
  const Bytes bytes =
      evaluate(graph, node_over_operands({extents, {{{axis}, {}, te::Reducer::None, expr}}}, {})).bytes;
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

std::vector<Bytes> evaluate(const Graph& graph, const std::vector<Bytes>& inputs,
                            std::vector<int64_t> symbols) {
  return Interpreter(graph, std::move(symbols)).run(inputs);
}

}  // namespace sureshot
