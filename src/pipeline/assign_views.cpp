#include "pipeline/assign_views.h"

#include <numeric>
#include <ranges>

#include "graph/operands.h"
#include "graph/segments.h"
#include "pipeline/variables.h"
#include "support/cache_line.h"
#include "te/flatten.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

struct View {
  Location location;
  te::Operand operand;
  Dim shift;  // in bytes; only a destination has one

  /// Whether both name the same elements. The stride of an axis of extent 1 means nothing.
  bool is_same_as(const View& other) const {
    for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
      if (operand.shape[axis] != 1 && operand.strides[axis] != other.operand.strides[axis]) return false;
    }
    return location == other.location && shift == other.shift;
  }
};

te::Operand with_padded_rows(const Value& value) {
  constexpr int64_t kAliasingPitch = 2048;
  te::Operand operand = operand_in_order(value);
  std::vector<int> axes = value.order;
  std::erase_if(axes, [&](int axis) { return value.shape[axis] == 1; });
  if (axes.size() <= value.row_axes) return operand;

  const Dim row = operand.strides[axes.end()[-1 - value.row_axes]];
  if (!row.is_constant() || row.value() * size_of(value.type) % kAliasingPitch != 0) return operand;
  Dim stride = row + kCacheLine / size_of(value.type);
  for (const int axis : axes | std::views::reverse | std::views::drop(value.row_axes)) {
    operand.strides[axis] = stride;
    stride = stride * value.shape[axis];
  }
  return operand;
}

/// Cuts an input of a flattened kernel down to the part that it reads, if that is at most half or the launch
/// is a strip's. So the steps of a loop, each with a slice of its own, are one kernel, and so are the inner
/// strips of a chain.
void narrow_input(Launch& launch, int input) {
  te::Program& program = launch.kernel.program;
  te::Operand& operand = launch.kernel.inputs[input];
  if (!is_fixed(operand.shape)) return;
  const Interval whole{0, operand.span() - 1};
  Interval read{whole.max, whole.min};
  for (const te::Stage& stage : program.stages) {
    for (const te::Expr& load : te::find_all(stage.body, te::Op::Load)) {
      if (load.id() != input) continue;
      const Interval range = te::bounds_of(load.arg(0), te::ranges_of(program.extents)).value_or(whole);
      read = {std::max(std::min(read.min, range.min), whole.min),
              std::min(std::max(read.max, range.max), whole.max)};
    }
  }
  const int64_t count = read.max - read.min + 1;
  if (count < 1 || (2 * count > operand.span() && !launch.strip)) return;

  program = te::simplify(rewrite_loads(program, [&](const te::Expr& load) {
    return load.id() == input ? load.with_args({load.arg(0) - read.min}) : load;
  }));
  operand.shape = {count};
  launch.inputs[input].offset += read.min * size_of(operand.type);
}

class ViewAssigner {
 public:
  ViewAssigner(const Graph& graph, const ViewOptions& options)
      : graph_(graph),
        options_(options),
        segments_(segments_of(graph)),
        nodes_(nodes_by_segment(graph)),
        views_(graph.size()) {}

  Pipeline run() && {
    for (int i = 0; i < graph_.inputs.size(); ++i) {
      views_[graph_.inputs[i].value] = row_major(graph_.inputs[i].value, Storage::Kind::Input, i);
    }
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].constant() != nullptr) views_[id] = row_major(id, Storage::Kind::Constant, id);
    }
    std::vector<View> outputs;
    for (int i = 0; i < graph_.outputs.size() && !graph_.outputs[i].effect; ++i) {
      outputs.push_back(row_major(graph_.outputs[i].value, Storage::Kind::Output, i));
      offer(graph_.outputs[i].value, outputs.back());
    }
    place_variables();
    std::vector<std::vector<std::pair<const Port*, View>>> effects(nodes_.size());
    for (const Port& port : graph_.outputs) {
      if (const std::optional<View> destination = destination_of(port))
        effects[port.effect.value().segment].emplace_back(&port, *destination);
    }
    // Later concatenations go first, since they are the ones that hold the earlier.
    for (ValueId id = graph_.size() - 1; id >= 0; --id) place(id);

    for (size_t segment = 0; segment < nodes_.size(); ++segment) {
      segment_ = static_cast<int>(segment);
      for (const ValueId id : nodes_[segment]) launch(id);
      for (const auto& [port, destination] : effects[segment]) copy(port->value, destination, {port->name});
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      copy(graph_.outputs[i].value, outputs[i], {graph_.outputs[i].name});
    pipeline_.script = graph_.script;
    return std::move(pipeline_);
  }

 private:
  View new_storage(const te::Operand& operand, Storage::Kind kind, int index) {
    pipeline_.storages.push_back({kind, index, operand.exact_span() * size_of(operand.type)});
    return {{static_cast<int>(pipeline_.storages.size()) - 1}, operand};
  }

  void place_variables() {
    for (const auto& [id, bytes] : bytes_of_variables(graph_)) {
      if (!views_[id]) views_[id] = row_major(id, Storage::Kind::Arena, 0);
      Storage& storage = pipeline_.storages[views_[id]->location.storage];
      storage.bytes = bytes;
      storage.is_variable = true;
    }
  }

  /// Where an output that is not the caller's goes. Its value is computed there, if that is safe.
  std::optional<View> destination_of(const Port& port) {
    if (!port.effect) return std::nullopt;
    const auto& [segment, symbol, variable, row] = *port.effect;
    if (symbol) {
      const View view = row_major(port.value, Storage::Kind::Symbol, *symbol);
      offer(port.value, view);
      return view;
    }
    if (!variable) return std::nullopt;
    const Value& value = graph_[port.value];
    View view{views_[*variable]->location, te::dense_operand(value.type, value.shape)};
    if (row) view.shift = *row * element_count(value.shape) * size_of(value.type);
    if (!row && can_compute_in_variable(graph_, segments_, nodes_[segment], port)) offer(port.value, view);
    return view;
  }

  View row_major(ValueId id, Storage::Kind kind, int index) {
    return new_storage(te::dense_operand(graph_[id].type, graph_[id].shape, kind == Storage::Kind::Constant),
                       kind, index);
  }

  void offer(ValueId id, const View& view) {
    if (!views_[id]) views_[id] = view;
  }

  /// Where each part of a concatenation belongs, if the whole lies at `whole`. Nothing if a part would begin
  /// where a symbol decides; the concatenation is then computed like any node.
  std::vector<View> slots(const Node& join, View whole) const {
    const int axis = *join.joins_along;
    std::vector<View> parts;
    Dim offset = whole.location.offset;
    for (const ValueId part : join.inputs) {
      if (!offset.is_constant()) return {};
      whole.operand.shape = graph_[part].shape;
      whole.location.offset = offset.value();
      parts.push_back(whole);
      offset = offset + whole.operand.shape[axis] * whole.operand.strides[axis] * size_of(whole.operand.type);
    }
    return parts;
  }

  std::optional<View> view_of_parts(const Value& value) const {
    const Node& join = *value.node();
    std::optional<View> whole = views_[join.inputs.front()];
    if (!whole || pipeline_.storages[whole->location.storage].is_variable) return std::nullopt;
    const std::vector<View> wanted = slots(join, *whole);
    if (wanted.empty()) return std::nullopt;
    for (size_t i = 0; i < wanted.size(); ++i) {
      const std::optional<View>& part = views_[join.inputs[i]];
      if (!part || !part->is_same_as(wanted[i])) return std::nullopt;
    }
    whole->operand.shape = value.shape;
    return whole;
  }

  void place(ValueId id) {
    const Value& value = graph_[id];
    const Node* node = value.node();
    if (node == nullptr) return;
    if (!views_[id] && node->joins_along) views_[id] = view_of_parts(value);
    if (!views_[id]) {
      const auto kind =
          node->strip && options_.strips_in_scratch ? Storage::Kind::Scratch : Storage::Kind::Arena;
      views_[id] =
          new_storage(options_.pad_rows ? with_padded_rows(value) : operand_in_order(value), kind, 0);
    }
    if (!node->joins_along) return;
    const std::vector<View> parts = slots(*node, *views_[id]);
    for (size_t i = 0; i < parts.size(); ++i) {
      // In an earlier segment, the whole may not have its size yet.
      if (segments_[node->inputs[i]] == segments_[id]) offer(node->inputs[i], parts[i]);
    }
  }

  void launch(ValueId id) {
    const Node* node = graph_[id].node();
    const std::vector<View> parts = node->joins_along ? slots(*node, *views_[id]) : std::vector<View>();
    if (parts.empty()) return add_launch(*node, *views_[id]);
    for (size_t i = 0; i < parts.size(); ++i) copy(node->inputs[i], parts[i], node->sources, node->strip);
  }

  void copy(ValueId id, const View& destination, std::vector<std::string> sources,
            std::optional<Strip> strip = {}) {
    const Value& value = graph_[id];
    if (views_[id]->is_same_as(destination) || element_count(value.shape) == 0) return;
    te::Stage stage{std::vector<int>(value.shape.size())};
    std::iota(stage.axes.begin(), stage.axes.end(), 0);
    stage.body = te::load(0, value.type, te::as_indices(stage.axes));
    add_launch({{id}, {value.shape, {stage}}, std::move(sources), std::nullopt, strip}, destination);
  }

  void add_launch(const Node& node, const View& output) {
    Launch launch{
        {{}, output.operand, node.program}, {}, output.location, node.sources, step_for(node), node.strip};
    for (const ValueId input : node.inputs) {
      launch.kernel.inputs.push_back(views_[input]->operand);
      launch.inputs.push_back(views_[input]->location);
    }
    if (options_.before_flattening) options_.before_flattening(launch.kernel);
    launch.kernel = te::flatten(launch.kernel);
    constexpr int64_t kWidestAccess = 16;
    for (int i = 0; i < launch.inputs.size(); ++i) {
      narrow_input(launch, i);
      launch.kernel.inputs[i].aligned = launch.inputs[i].offset % kWidestAccess == 0;
    }
    launch.kernel.output.aligned = exact_div(output.shift + launch.output.offset, kWidestAccess).has_value();
    launch.segment = segment_;
    launch.shift = output.shift;
    if (!options_.strips_in_scratch) launch.strip.reset();
    pipeline_.launches.push_back(std::move(launch));
  }

  int64_t step_for(const Node& node) const {
    if (pipeline_.launches.empty()) return 0;
    const Launch& previous = pipeline_.launches.back();
    return previous.step +
           (node.strip && previous.strip && node.strip->chain == previous.strip->chain ? 0 : 1);
  }

  const Graph& graph_;
  ViewOptions options_;
  std::vector<int> segments_;
  std::vector<std::vector<ValueId>> nodes_;  // of each segment
  std::vector<std::optional<View>> views_;
  int segment_ = 0;  // whose launches are being made
  Pipeline pipeline_;
};

}  // namespace

Pipeline assign_views(const Graph& graph, const ViewOptions& options) {
  return ViewAssigner(graph, options).run();
}

}  // namespace sureshot
