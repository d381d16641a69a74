#include "pipeline/assign_views.h"

#include <numeric>
#include <ranges>
#include <set>

#include "graph/operands.h"
#include "graph/segments.h"
#include "pipeline/plan_state.h"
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
        readers_(count_readers(graph)),
        assignments_(nodes_.size()),
        views_(graph.size()) {}

  Pipeline run() && {
    for (int i = 0; i < graph_.inputs.size() && !graph_.inputs[i].is_kept; ++i) {
      views_[graph_.inputs[i].value] = row_major(graph_.inputs[i].value, Storage::Kind::Input, i);
    }
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].constant() != nullptr) views_[id] = row_major(id, Storage::Kind::Constant, id);
    }
    place_state();
    std::vector<View> outputs;
    for (int i = 0; i < graph_.outputs.size() && !graph_.outputs[i].effect && !graph_.outputs[i].is_kept;
         ++i) {
      outputs.push_back(row_major(graph_.outputs[i].value, Storage::Kind::Output, i));
      offer(graph_.outputs[i].value, outputs.back());
    }
    place_variables();
    for (const Port& port : graph_.outputs) {
      if (const std::optional<View> destination = destination_of(port))
        assignments_[port.effect.value().segment].push_back({port.value, *destination, port.name});
    }
    // Later concatenations go first, since they are the ones that hold the earlier.
    for (ValueId id = graph_.size() - 1; id >= 0; --id) place(id);

    for (size_t segment = 0; segment < nodes_.size(); ++segment) {
      segment_ = static_cast<int>(segment);
      for (const ValueId id : nodes_[segment]) launch(id);
      for (const auto& [id, destination, name] : assignments_[segment]) copy(id, destination, {name});
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      copy(graph_.outputs[i].value, outputs[i], {graph_.outputs[i].name});
    pipeline_.script = graph_.script;
    return std::move(pipeline_);
  }

 private:
  struct Assignment {
    ValueId value;
    View destination;
    std::string name;
  };

  View new_storage(const te::Operand& operand, Storage::Kind kind, int index) {
    pipeline_.storages.push_back({kind, index, operand.exact_span() * size_of(operand.type)});
    return {{static_cast<int>(pipeline_.storages.size()) - 1}, operand};
  }

  void place_state() {
    const std::vector<KeptPlan> plans = plan_state(graph_, segments_);
    for (const KeptPlan& plan : plans) {
      const ValueId id = graph_.inputs[plan.ports.input].value;
      views_[id] = new_storage(kept_operand(graph_[id], plan.tensor), Storage::Kind::State, plan.ports.input);
      needless_.insert(plan.variables.begin(), plan.variables.end());
    }
    for (const KeptPlan& plan : plans) {
      for (const KeptPlan::Write& write : plan.writes)
        pipeline_.state.writes.push_back(write.in_place ? update_in_place(plan, write)
                                                        : replace(plan, write));
      pipeline_.state.tensors.push_back(plan.tensor);
    }
  }

  int next_tensor() const { return static_cast<int>(pipeline_.state.tensors.size()); }

  StateWrite update_in_place(const KeptPlan& plan, const KeptPlan::Write& write) {
    if (!write.update) return {write.segment, next_tensor(), true};
    const Location home = views_[graph_.inputs[plan.ports.input].value]->location;
    const te::Operand operand = kept_operand(graph_[write.value], plan.tensor);
    views_[write.value] = {home, operand};
    Dim& bytes = pipeline_.storages[home.storage].bytes;
    bytes = greater(bytes, operand.exact_span() * size_of(operand.type));

    const auto& [axis, begin, end, own_parts] = *write.update;
    needless_.insert(own_parts.begin(), own_parts.end());
    if (!write.is_direct) overwriting_.insert(write.value);
    const Dim row_bytes = operand.strides[axis] * size_of(operand.type);
    return {write.segment, next_tensor(), true, begin * row_bytes, end * row_bytes};
  }

  StateWrite replace(const KeptPlan& plan, const KeptPlan::Write& write) {
    const Value& value = graph_[write.value];
    const View view = new_storage(kept_operand(value, plan.tensor), Storage::Kind::Output, plan.ports.output);
    if (value.node() != nullptr && segments_[write.value] == write.segment) offer(write.value, view);
    assignments_[write.segment].push_back({write.value, view, graph_.outputs[plan.ports.output].name});
    return {write.segment, next_tensor(), false, 0, element_count(value.shape) * size_of(value.type)};
  }

  void place_variables() {
    for (const auto& [id, bytes] : bytes_of_variables(graph_)) {
      if (needless_.contains(id)) continue;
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
    if (!variable || needless_.contains(*variable)) return std::nullopt;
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

  /// Where each part of a concatenation belongs, if the whole lies at `whole`. Nothing if many parts, or
  /// those of a variable, would begin where symbols decide; the concatenation is then computed like any node.
  std::vector<View> slots(const Node& join, View whole) const {
    constexpr size_t kMostShifted = 3;  // a cache with rows put into it
    const Storage& storage = pipeline_.storages[whole.location.storage];
    const bool may_shift =
        storage.kind == Storage::Kind::State || (join.inputs.size() <= kMostShifted && !storage.is_variable);
    const int axis = *join.joins_along;
    std::vector<View> parts;
    Dim offset = whole.shift + whole.location.offset;
    for (const ValueId part : join.inputs) {
      if (offset.is_constant()) {
        whole.location.offset = offset.value();
      } else if (!may_shift) {
        return {};
      }
      whole.shift = offset - whole.location.offset;
      whole.operand.shape = graph_[part].shape;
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
    if (node == nullptr || needless_.contains(id)) return;
    if (!views_[id] && node->joins_along) views_[id] = view_of_parts(value);
    if (!views_[id]) {
      const auto kind =
          node->strip && options_.strips_in_scratch ? Storage::Kind::Scratch : Storage::Kind::Arena;
      views_[id] =
          new_storage(options_.pad_rows ? with_padded_rows(value) : operand_in_order(value), kind, 0);
    }
    if (!node->joins_along || overwriting_.contains(id)) return;
    const std::vector<View> parts = slots(*node, *views_[id]);
    for (size_t i = 0; i < parts.size(); ++i) {
      // In an earlier segment, the whole may not have its size yet.
      const ValueId part = node->inputs[i];
      if (segments_[part] == segments_[id] && (parts[i].shift == 0 || takes_shift(part)))
        offer(part, parts[i]);
    }
  }

  /// Only the result of a launch of its own can be shifted: no operand can, nor the result of a strip.
  bool takes_shift(ValueId part) const {
    const Node* node = graph_[part].node();
    return readers_[part] == 1 && node != nullptr && !node->joins_along && !node->strip;
  }

  void launch(ValueId id) {
    if (needless_.contains(id)) return;
    const Node* node = graph_[id].node();
    const std::vector<View> parts = node->joins_along ? slots(*node, *views_[id]) : std::vector<View>();
    if (parts.empty()) return add_launch(*node, *views_[id]);
    for (size_t i = 0; i < parts.size(); ++i) {
      const ValueId part = node->inputs[i];
      const bool is_there = graph_[part].node() != nullptr && needless_.contains(part);
      if (!is_there) copy(part, parts[i], node->sources, node->strip);
    }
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
  std::vector<int> readers_;
  std::vector<std::vector<Assignment>> assignments_;  // at the end of each segment
  std::vector<std::optional<View>> views_;
  std::set<ValueId> needless_;  // a state's rows that stay where they are, and what only leads to a state
  std::set<ValueId>
      overwriting_;  // updates of a state whose new rows may be computed from those they replace
  int segment_ = 0;  // whose launches are being made
  Pipeline pipeline_;
};

}  // namespace

Pipeline assign_views(const Graph& graph, const ViewOptions& options) {
  return ViewAssigner(graph, options).run();
}

}  // namespace sureshot
