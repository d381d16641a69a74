// Calls, branches and loops, in their functional forms.

#include <array>

#include "frontend/tensorflow/control_call.h"
#include "ops/arithmetic.h"
#include "ops/logic.h"

namespace sureshot::tensorflow {
namespace {

Objects pass_on(ControlCall& node) { return node.objects(0); }

Objects call(ControlCall& node) {
  node.ignore({"config", "config_proto", "executor_type"});
  return node.invoke(node.function("f"), node.objects(0));
}

Objects if_else(ControlCall& node) {
  node.ignore({"output_shapes", "then_branch", "else_branch"});
  const auto arm = [&](std::string_view name) {
    return [&node, name] { return node.invoke(node.function(name), node.objects(1)); };
  };
  return node.chooser().choose(node.input(0), arm("then_branch"), arm("else_branch"));
}

Objects loop(ControlCall& node) {
  node.ignore({"output_shapes", "parallel_iterations"});
  const FunctionDef& test = node.function("cond");
  const FunctionDef& body = node.function("body");
  const auto condition = [&](const Objects& carried) {
    const Objects results = node.invoke(test, carried);
    if (results.size() != 1) refuse("its condition has {} results", results.size());
    return ops::cast(as_tensor(results.front(), "its condition").tensor, DType::Bool);
  };

  frontend::Iteration loop{.carried = node.objects(0),
                           .nodes = std::ssize(body.nodes) + std::ssize(test.nodes) + 1};
  const Tensor starts = condition(loop.carried);
  loop.condition = node.when() ? ops::logical_and(starts, node.when().value()) : starts;
  loop.body = [&](const Dim&, const Objects& carried) {
    const Objects next = node.invoke(body, carried);
    if (next.size() != carried.size())
      refuse("its body carries {} values, not {}", next.size(), carried.size());
    return frontend::Yield{next, {}, condition(next)};
  };
  return node.iterate(loop).carried;
}

constexpr auto kConverters = std::to_array<ControlConverter>({
    {"Exit", pass_on},
    {"If", if_else},
    {"PartitionedCall", call},
    {"StatefulPartitionedCall", call},
    {"StatelessIf", if_else},
    {"StatelessWhile", loop},
    {"While", loop},
});

}  // namespace

std::span<const ControlConverter> function_converters() { return kConverters; }

}  // namespace sureshot::tensorflow
