#include "graph/evaluate.h"

#include <cstring>

#include "graph/operands.h"
#include "support/error.h"
#include "te/interpreter.h"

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

std::vector<Bytes> evaluate(Graph graph, const std::vector<Bytes>& inputs) {
  CHECK_EQ(inputs.size(), graph.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) graph[graph.inputs[i].value].definition = Constant{inputs[i]};
  for (Value& value : graph.values) {
    if (const Node* node = value.node()) value.definition = evaluate(graph, *node);
  }
  std::vector<Bytes> outputs;
  for (const Port& port : graph.outputs) outputs.push_back(plain_bytes(graph[port.value]));
  return outputs;
}

}  // namespace sureshot
