// Branches and loops.

#include <array>

#include "frontend/onnx/control_call.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

using frontend::Iteration;
using frontend::Yield;
using Values = std::vector<Typed>;

Tensor as_condition(const Object& object) {
  const Tensor& condition = as_tensor(object, "its condition").tensor;
  ops::require_type(condition, DType::Bool);
  return condition;
}

Objects if_else(ControlCall& node) {
  const auto then = node.required<GraphAttribute>("then_branch");
  const auto otherwise = node.required<GraphAttribute>("else_branch");
  return node.chooser().choose(
      as_condition(node.typed_input(0)), [&] { return node.apply(*then, {}); },
      [&] { return node.apply(*otherwise, {}); });
}

/// A loop over this body, whose first outputs are carried and whose others are rows.
Iteration iteration_of(const GraphProto& body, size_t carried) {
  if (body.outputs.size() < carried)
    refuse("its body has {} outputs, too few for what it carries", body.outputs.size());
  return {.has_rows = body.outputs.size() > carried, .nodes = std::ssize(body.nodes)};
}

Yield yield_of(const Objects& outputs, size_t carried) {
  Yield yield{Objects(outputs.begin(), outputs.begin() + static_cast<ptrdiff_t>(carried))};
  for (size_t i = carried; i < outputs.size(); ++i)
    yield.rows.push_back(as_tensor(outputs[i], "a scan output"));
  return yield;
}

/// One of a body's first inputs. As in ONNX Runtime, it is a vector if it is declared as one.
Typed as_declared(const Tensor& x, const GraphProto& body, size_t i) {
  const auto declared = i < body.inputs.size() ? body.inputs[i].shape : std::nullopt;
  return ops::reshape(x, declared && !declared->empty() ? Shape{1} : Shape());
}

/// The body takes the trip's number and the condition first, and gives the condition first. If the node has
/// none, that is carried like the rest, and ends nothing.
Objects loop(ControlCall& node) {
  Builder& builder = node.builder();
  const auto body = node.required<GraphAttribute>("body");
  const Typed yes = ops::scalar(builder, te::Scalar::of_integer(DType::Bool, 1));
  const std::optional<Tensor> condition = node.optional_input(1);
  const Objects carried = node.objects(2);

  Iteration loop = iteration_of(*body, carried.size() + 1);
  loop.count = node.optional_input(0);
  loop.carried = carried;
  if (condition) loop.condition = as_condition(Typed(*condition));
  if (!condition) loop.carried.insert(loop.carried.begin(), yes);
  loop.body = [&](const Dim& trip, Objects arguments) {
    if (condition) arguments.emplace(arguments.begin(), as_declared(yes.tensor, *body, 1));
    arguments.emplace(arguments.begin(), as_declared(ops::sizes(builder, {trip}), *body, 0));
    Yield yield = yield_of(node.apply(*body, arguments), carried.size() + 1);
    if (condition) {
      yield.condition = as_condition(yield.carried.front());
      yield.carried.erase(yield.carried.begin());
    }
    return yield;
  };

  const Yield all = node.iterate(loop);
  Objects results(all.carried.begin() + (condition ? 0 : 1), all.carried.end());
  results.insert(results.end(), all.rows.begin(), all.rows.end());
  return results;
}

/// The last inputs, each with the axis to scan first, and in the order to scan it.
Values scanned_inputs(ControlCall& node, const Values& inputs, std::string_view directions) {
  const auto count = node.required<int64_t>("num_scan_inputs");
  if (count < 1 || count > inputs.size()) refuse("it cannot scan {} of {} inputs", count, inputs.size());
  const Integers axes = node.list("scan_input_axes", count, 0);
  const Integers backwards = node.list(directions, count, 0);
  Values scanned(inputs.end() - count, inputs.end());
  for (int64_t i = 0; i < count; ++i) {
    Tensor& x = scanned[i].tensor;
    x = ops::transpose(x, ops::moving_axis(x.rank(), ops::resolve_axis(axes[i], x.rank()), 0));
    if (backwards[i] != 0) x = ops::reverse(x, {0});
    node.builder().require_equal(x.dim(0), scanned[0].tensor.dim(0), "its sequences differ in length");
  }
  return scanned;
}

/// An empty tensor gives zeros, for a body that only has to show its shapes.
Tensor row_of(const Tensor& x, const Dim& position) {
  const Tensor row = x.dim(0) == 0
                         ? ops::broadcast_to(ops::scalar_like(x, 0), ops::with_axis(x.shape(), 0, 1))
                         : ops::slice(x, {{0, position, 1}});
  return ops::squeeze(row, {0});
}

Values scan_over(ControlCall& node, const Values& inputs, std::string_view directions) {
  const auto body = node.required<GraphAttribute>("body");
  const Values scanned = scanned_inputs(node, inputs, directions);
  Iteration loop = iteration_of(*body, inputs.size() - scanned.size());
  loop.count = ops::sizes(node.builder(), {scanned[0].tensor.dim(0)});
  loop.carried = Objects(inputs.begin(), inputs.end() - std::ssize(scanned));
  loop.body = [&](const Dim& trip, Objects arguments) {
    for (const auto& [x, type] : scanned) arguments.emplace_back(Typed(row_of(x, trip), type));
    return yield_of(node.apply(*body, arguments), loop.carried.size());
  };

  const Yield all = node.iterate(loop);
  Values results;
  for (const Object& state : all.carried) results.push_back(as_tensor(state, "a state"));
  const Integers axes = node.list("scan_output_axes", all.rows.size(), 0);
  const Integers prepends = node.list("scan_output_directions", all.rows.size(), 0);
  for (size_t i = 0; i < all.rows.size(); ++i) {
    const Tensor rows = prepends[i] != 0 ? ops::reverse(all.rows[i].tensor, {0}) : all.rows[i].tensor;
    const ops::Axes order = ops::moving_axis(rows.rank(), 0, ops::resolve_axis(axes[i], rows.rank()));
    results.emplace_back(ops::transpose(rows, order), all.rows[i].type);
  }
  return results;
}

/// Opset 8 scans each member of a batch. Its first input, their lengths, is not supported.
Values scan_batch(ControlCall& node) {
  const Values inputs = node.typed_inputs(1);
  ops::require_rank_at_least(node.input(1), 1);
  const Dim batch = node.input(1).dim(0);
  for (const auto& [x, type] : inputs) {
    ops::require_rank_at_least(x, 1);
    node.builder().require_equal(x.dim(0), batch, "its inputs differ in their batch");
  }
  Iteration loop{.count = ops::sizes(node.builder(), {batch}), .has_rows = true};
  loop.body = [&](const Dim& member, const Objects&) {
    Values own = inputs;
    for (auto& [x, type] : own) x = row_of(x, member);
    return Yield{.rows = scan_over(node, own, "directions")};
  };
  return node.iterate(loop).rows;
}

Objects scan(ControlCall& node) {
  const Values results =
      node.opset() >= 9 ? scan_over(node, node.typed_inputs(0), "scan_input_directions") : scan_batch(node);
  return Objects(results.begin(), results.end());
}

constexpr auto kConverters = std::to_array<ControlConverter>({
    {"If", if_else},
    {"Loop", loop},
    {"Scan", scan},
});

}  // namespace

std::span<const ControlConverter> subgraph_converters() { return kConverters; }

}  // namespace sureshot::onnx
