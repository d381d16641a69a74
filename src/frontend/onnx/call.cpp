#include "frontend/onnx/call.h"

#include <algorithm>

#include "frontend/onnx/converters.h"
#include "frontend/onnx/scope.h"
#include "support/namesake.h"

namespace sureshot::onnx {

Call::Call(const NodeProto& node, std::vector<std::optional<Typed>> inputs, Scope& scope)
    : Operands(scope.shared().builder, node.inputs, std::move(inputs)),
      Attributes(node.attributes),
      node_(node),
      scope_(scope) {}

int64_t Call::opset() const { return scope_.opset(); }

std::optional<ops::Packed> Call::packed_input(size_t i) {
  const std::optional<Tensor> given = optional_input(i);
  return given ? scope_.shared().loader.packed(*given) : std::nullopt;
}

std::optional<Tensor> Call::unpacked_input(size_t i) {
  const std::optional<ops::Packed> codes = packed_input(i);
  return codes ? ops::unpack_now(*codes) : optional_input(i);
}

std::optional<Typed> Call::tensor(std::string_view name) {
  const auto stored = find<TensorAttribute>(name);
  if (!stored) return std::nullopt;
  TensorLoader& loader = scope_.shared().loader;
  const Typed value = loader.load(**stored);
  if (find_converter(node_)->takes == Takes::Plain) loader.require_plain(value.tensor, name);
  return value;
}

DType Call::type(std::string_view name, DType otherwise) {
  const int64_t number = integer(name, 0);
  return number == 0 ? otherwise : element_type(number);
}

ops::Axes Call::axes(const Tensor& x) {
  const std::optional<Integers> listed = find<Integers>("axes");
  return listed ? ops::resolve_axes(*listed, x.rank()) : ops::axes_between(0, x.rank());
}

std::optional<Integers> Call::moved_integers(std::string_view name, int64_t since, size_t i) {
  if (opset() < since) return find<Integers>(name);
  return optional_input(i) ? std::optional(known_integers(i)) : std::nullopt;
}

bool Call::is_kept(const Tensor& x) const {
  const Graph& graph = builder().graph();
  const Node* node = graph[x.id()].node();
  const auto port = std::ranges::find_if(graph.inputs, [&](const Port& input) {
    if (!input.half || node == nullptr) return input.value == x.id();
    return node->inputs == std::vector{input.value};  // only its widening reads the bits of a 16-bit input
  });
  if (port == graph.inputs.end()) return false;
  const std::string_view name = port->name;
  return std::ranges::any_of(scope_.shared().kept_inputs, [&](std::string_view pattern) {
    const size_t star = pattern.find('*');
    if (star == std::string_view::npos) return name == pattern;
    return name.starts_with(pattern.substr(0, star)) && name.substr(star).ends_with(pattern.substr(star + 1));
  });
}

void Call::tie_cache_lengths(const Dim& length, int64_t kind) {
  const std::span<const Symbol> symbols = builder().graph().symbols;
  const std::set<int> own = symbols_in(length);
  if (own.empty()) return;
  const int symbol = *own.begin();
  if (length != builder().dim_of(symbol) || symbols[symbol].from_data) return;
  for (const auto& [other_kind, other] : scope_.shared().cache_lengths) {
    if (other_kind == kind && shared_name(symbols[other], symbols) == shared_name(symbols[symbol], symbols))
      return builder().require_equal(length, builder().dim_of(other), "the layers' caches differ in length");
  }
  scope_.shared().cache_lengths.emplace_back(kind, symbol);
}

std::vector<Typed> Call::apply(const GraphProto& subgraph, const std::vector<Typed>& arguments) {
  std::vector<Typed> results;
  for (const auto& result :
       scope_.apply(node_, subgraph, frontend::Objects(arguments.begin(), arguments.end())))
    results.push_back(as_tensor(result, "an output of its subgraph"));
  return results;
}

}  // namespace sureshot::onnx
