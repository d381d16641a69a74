#include "graph/evaluate.h"

#include <cstring>

#include "graph/operands.h"
#include "support/error.h"
#include "te/interpreter.h"
#include "te/symbols.h"

namespace sureshot {

Constant evaluate(const Graph& graph, const Node& node) {
  std::vector<Bytes> inputs;
  std::vector<const std::byte*> addresses;
  for (const ValueId input : node.inputs)
    addresses.push_back(inputs.emplace_back(plain_bytes(graph[input])).data());

  const te::Kernel kernel = dense_kernel(graph, node);
  return {make_bytes(kernel.output.span() * size_of(kernel.output.type), Held::Long,
                     [&](std::span<std::byte> result) { te::interpret(kernel, addresses, result.data()); })};
}

std::vector<float> evaluate_along(const Graph& graph, const Shape& extents, int axis, const te::Expr& expr) {
  const Bytes bytes =
      evaluate(graph, node_over_operands({extents, {{{axis}, {}, te::Reducer::None, expr}}}, {})).bytes;
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

std::vector<Bytes> evaluate(Graph graph, const std::vector<Bytes>& inputs, std::vector<int64_t> symbols) {
  CHECK_EQ(inputs.size(), graph.inputs.size());
  symbols.resize(graph.symbols.size());
  for (size_t i = 0; i < inputs.size(); ++i) graph[graph.inputs[i].value].definition = Constant{inputs[i]};
  for (ValueId id = 0; id < graph.size(); ++id) {
    Value& value = graph[id];
    value.shape = te::fixed_at(std::move(value.shape), symbols);
    if (Node* node = value.node()) {
      node->program = te::fixed_at(std::move(node->program), symbols);
      value.definition = evaluate(graph, *node);
    }
    for (const Port& port : graph.outputs) {
      if (port.symbol && port.value == id)
        symbols[*port.symbol] = te::Scalar::read(DType::I64, plain_bytes(value).data()).integer;
    }
  }
  std::vector<Bytes> outputs;
  for (const Port& port : graph.outputs) {
    if (!port.symbol) outputs.push_back(plain_bytes(graph[port.value]));
  }
  return outputs;
}

}  // namespace sureshot
