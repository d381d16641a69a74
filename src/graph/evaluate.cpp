#include "graph/evaluate.h"

#include <cstring>

#include "support/error.h"
#include "support/half.h"
#include "te/interpreter.h"

namespace sureshot {

Bytes plain_bytes(const Value& value) {
  const Constant& constant = std::get<Constant>(value.definition);
  if (!constant.scale && !constant.narrowed) return constant.bytes;

  std::vector<float> elements(constant.bytes.size() / sizeof(float));
  std::memcpy(elements.data(), constant.bytes.data(), constant.bytes.size());
  if (constant.scale) {
    const auto& [axis, factors] = *constant.scale;
    const size_t run = row_major_strides(value.shape)[axis].value();
    for (size_t i = 0; i < elements.size(); ++i) elements[i] *= factors[i / run % factors.size()];
  }
  return constant.narrowed ? Bytes(std::vector<Half>(elements.begin(), elements.end()))
                           : Bytes(std::move(elements));
}

Constant evaluate(const Graph& graph, const Node& node) {
  std::vector<Bytes> inputs;
  std::vector<const std::byte*> addresses;
  for (const ValueId input : node.inputs)
    addresses.push_back(inputs.emplace_back(plain_bytes(graph[input])).data());

  const te::Kernel kernel = dense_kernel(graph, node);
  std::vector<std::byte> result(kernel.output.span() * size_of(kernel.output.type));
  te::interpret(kernel, addresses, result.data());
  return {Bytes(std::move(result))};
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
