// Branches and loops. Their conditions are known when compiling, so they leave a plain graph.

#include <algorithm>
#include <array>

#include "frontend/onnx/converters.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

using Values = std::vector<Typed>;

bool holds(const Tensor& condition, std::string_view what) {
  ops::require_type(condition, DType::Bool);
  return frontend::require_known(ops::reshape(condition, {}), what).front().integer != 0;
}

Results branch(Call& node) {
  const auto then = node.required<GraphAttribute>("then_branch");
  const auto otherwise = node.required<GraphAttribute>("else_branch");
  return node.apply(holds(node.input(0), "its condition") ? *then : *otherwise, {});
}

/// The values that a body carries from trip to trip, and those that it gives on each.
class Trips {
 public:
  Trips(Call& node, Values carried)
      : node_(node), body_(node.required<GraphAttribute>("body")), carried_(std::move(carried)) {}

  const Values& carried() const { return carried_; }

  /// The body takes `before`, the carried values, then `after`.
  void run(const Values& before, const Values& after) {
    node_.builder().count_trips(1);
    given_.push_back(apply(before, after));
    std::copy_n(given_.back().begin(), carried_.size(), carried_.begin());
  }

  /// Without a trip the body still has to show the shapes that it would give.
  void run_for_shapes(const Values& before, const Values& after) {
    if (given_.empty() && scanned_count() > 0) specimen_ = apply(before, after);
  }

  size_t scanned_count() const {
    return body_->outputs.size() - std::min(carried_.size(), body_->outputs.size());
  }

  /// What all trips gave as their output i after the carried ones, along a new axis.
  Typed scanned(size_t i, int64_t axis, bool backwards) const {
    i += carried_.size();
    std::vector<Tensor> parts;
    for (const Values& trip : given_) parts.push_back(trip[i].tensor);
    if (backwards) std::ranges::reverse(parts);
    const Typed& first = (given_.empty() ? specimen_ : given_.front())[i];
    const int along = ops::resolve_axis(axis, first.tensor.rank() + 1);
    return {parts.empty() ? ops::slice(ops::unsqueeze(first.tensor, {along}), {{along}})
                          : ops::stack(parts, along),
            first.type};
  }

 private:
  Values apply(Values arguments, const Values& after) const {
    arguments.insert(arguments.end(), carried_.begin(), carried_.end());
    arguments.insert(arguments.end(), after.begin(), after.end());
    Values results = node_.apply(*body_, arguments);
    if (results.size() < carried_.size())
      refuse("its body has {} outputs, too few for what it carries", results.size());
    return results;
  }

  Call& node_;
  GraphAttribute body_;
  Values carried_;
  std::vector<Values> given_;
  Values specimen_;
};

Results loop(Call& node) {
  const auto number = [&](DType type, int64_t value) {
    return ops::scalar(node.builder(), te::Scalar::of_integer(type, value));
  };
  const int64_t most = node.optional_input(0) ? node.known_integer(0) : INT64_MAX;
  const bool has_condition = node.optional_input(1).has_value();
  Values carried = node.typed_inputs(2);
  carried.insert(carried.begin(), has_condition ? node.input(1) : number(DType::Bool, 1));

  Trips trips(node, carried);
  for (int64_t trip = 0; trip < most && (!has_condition || holds(trips.carried()[0].tensor, "its condition"));
       ++trip)
    trips.run({number(DType::I64, trip)}, {});
  trips.run_for_shapes({number(DType::I64, 0)}, {});

  Values results(trips.carried().begin() + 1, trips.carried().end());
  for (size_t i = 0; i < trips.scanned_count(); ++i) results.push_back(trips.scanned(i, 0, false));
  return results;
}

Values scan_over(Call& node, const Values& inputs, std::string_view directions) {
  const auto count = node.required<int64_t>("num_scan_inputs");
  if (count < 1 || count > inputs.size()) refuse("it cannot scan {} of {} inputs", count, inputs.size());
  const Integers axes = node.list("scan_input_axes", count, 0);
  const Integers backwards = node.list(directions, count, 0);
  Values sequences(inputs.end() - count, inputs.end());
  for (int64_t i = 0; i < count; ++i) {
    Tensor& x = sequences[i].tensor;
    x = ops::transpose(x, ops::moving_axis(x.rank(), ops::resolve_axis(axes[i], x.rank()), 0));
    if (backwards[i] != 0) x = ops::reverse(x, {0});
    if (x.dim(0) != sequences[0].tensor.dim(0)) refuse("its sequences differ in length");
  }
  const int64_t length = sequences[0].tensor.dim(0).value();
  const auto elements_at = [&](int64_t step) {
    Values elements = sequences;
    for (auto& [x, type] : elements)
      x = ops::take(
          length > 0 ? x : ops::broadcast_to(ops::scalar_like(x, 0), ops::with_axis(x.shape(), 0, 1)), 0,
          step);
    return elements;
  };

  Trips trips(node, {inputs.begin(), inputs.end() - count});
  for (int64_t step = 0; step < length; ++step) trips.run({}, elements_at(step));
  trips.run_for_shapes({}, elements_at(0));

  Values results = trips.carried();
  const Integers output_axes = node.list("scan_output_axes", trips.scanned_count(), 0);
  const Integers prepends = node.list("scan_output_directions", trips.scanned_count(), 0);
  for (size_t i = 0; i < trips.scanned_count(); ++i)
    results.push_back(trips.scanned(i, output_axes[i], prepends[i] != 0));
  return results;
}

Results scan(Call& node) {
  if (node.opset() >= 9) return scan_over(node, node.typed_inputs(0), "scan_input_directions");

  // Opset 8 scans each member of a batch. Its first input, their lengths, is not supported.
  ops::require_rank_at_least(node.input(1), 1);
  const int64_t batch = node.input(1).dim(0).value();
  if (batch == 0) refuse("its batch is empty");
  node.builder().count_trips(batch);
  std::vector<Values> members;
  for (int64_t member = 0; member < batch; ++member) {
    Values inputs = node.typed_inputs(1);
    for (auto& [x, type] : inputs) {
      if (x.rank() == 0 || x.dim(0) != batch) refuse("its inputs differ in their batch");
      x = ops::take(x, 0, member);
    }
    members.push_back(scan_over(node, inputs, "directions"));
  }
  Values results = members.front();
  for (size_t i = 0; i < results.size(); ++i) {
    std::vector<Tensor> parts;
    for (const Values& member : members) parts.push_back(member[i].tensor);
    results[i].tensor = ops::stack(parts, 0);
  }
  return results;
}

constexpr auto kConverters = std::to_array<Converter>({
    {"If", branch},
    {"Loop", loop},
    {"Scan", scan},
});

}  // namespace

std::span<const Converter> control_converters() { return kConverters; }

}  // namespace sureshot::onnx
