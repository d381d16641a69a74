#include "passes/last_row.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "graph/operands.h"
#include "graph/segments.h"
#include "ops/axes.h"
#include "passes/prune.h"
#include "support/error.h"
#include "support/text.h"
#include "te/forms.h"
#include "te/linear.h"
#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;

/// The `i` of an index `i * length + length - 1`. An axis may hold several sequences, as exporters merge the
/// batch with the positions round a matrix product.
std::optional<Expr> sequence_ending_at(const Expr& index, const Dim& length) {
  Expr sequence = 0;
  te::Substitution origin;
  for (const int axis : te::variables_in(index)) {
    const std::optional<Dim> stride = te::formula_stride_along(index, axis);
    const std::optional<Dim> step = stride ? exact_div(*stride, length) : std::nullopt;
    if (!step) return std::nullopt;
    sequence = sequence + te::var(axis) * *step;
    origin.emplace(axis, 0);
  }
  const std::optional<Dim> last = te::as_dim(te::simplify(te::substitute(index, origin), {}));
  const std::optional<Dim> count = last ? exact_div(*last + 1, length) : std::nullopt;
  return count ? std::optional(sequence + (*count - 1)) : std::nullopt;
}

/// Leaves an axis of a node `count` elements, each the last of `length` old ones.
void crop_node(Node& node, int axis, const Dim& count, const Dim& length) {
  te::Program program = program_over_values(node);
  const int variable = program.stages.front().axes[axis];
  program.extents[variable] = count;

  // The position is a variable at first. The simplifier knows that one to lie in [0, length), as it does not
  // know of `length - 1`.
  const int position = static_cast<int>(program.extents.size());
  Expr& body = program.stages.front().body;
  body = te::simplify(te::substitute(body, {{variable, te::var(variable) * length + te::var(position)}}),
                      te::ranges_of(ops::appended(program.extents, length)));
  body = te::substitute(body, {{position, length - 1}});
  node = node_over_operands(te::simplify(std::move(program)), node.sources);
}

/// Puts each segment's requirements before it.
void require_before(Script& script, const std::multimap<int, Requirement>& requirements) {
  Script checked;
  for (Statement& statement : script) {
    if (auto* branch = std::get_if<Branch>(&statement.what)) {
      require_before(branch->then, requirements);
      require_before(branch->otherwise, requirements);
    } else if (const auto* run = std::get_if<RunSegment>(&statement.what)) {
      for (auto [entry, end] = requirements.equal_range(run->segment); entry != end; ++entry) {
        if (const Statement check{entry->second}; std::ranges::count(checked, check) == 0)
          checked.push_back(check);
      }
    }
    checked.push_back(std::move(statement));
  }
  script = std::move(checked);
}

class Cropper {
 public:
  explicit Cropper(Graph& graph) : graph_(graph), whole_readers_(count_readers(graph)) {}

  void run(Port& output) && {
    const std::string reason =
        fmt::format("the output {} has no last row: it is empty", in_quotes(output.name));
    read_last(output, static_cast<int>(graph_[output.value].shape.size()) - 2);
    while (!pending_.empty()) {
      const ValueId id = pending_.back();
      pending_.pop_back();
      crop(id);
    }
    for (Port* port : ports_) skip_copy(*port);

    const std::vector<int> segments = segments_of(graph_);
    std::multimap<int, Requirement> requirements;
    for (const auto& [id, length] : lengths_) {
      if (!never_exceeds(1, length))
        requirements.emplace(segments[id], Requirement{1, length, false, reason});
    }
    require_before(graph_.script, requirements);
  }

 private:
  /// Gives a port a copy of its value's last position.
  void read_last(Port& port, int axis) {
    const ValueId source = port.value;
    const Shape shape = graph_[source].shape;
    const DType type = graph_[source].type;
    const std::vector<int> axes = ops::axes_between(0, static_cast<int>(shape.size()));
    const te::Stage copy{axes, {}, te::Reducer::None, te::load(source, type, te::as_indices(axes))};
    Node node = node_over_operands({shape, {copy}}, {port.name});
    crop_node(node, axis, 1, shape[axis]);
    port.value = graph_.add({type, ops::with_axis(shape, axis, 1), {}, std::move(node)});
    ports_.push_back(&port);
    note_cropped(port.value, shape[axis]);
  }

  /// The copy is not needed if its source has been cropped in turn.
  void skip_copy(Port& port) const {
    const ValueId source = graph_[port.value].node()->inputs.front();
    if (graph_[source].shape == graph_[port.value].shape) port.value = source;
  }

  void note_cropped(ValueId id, const Dim& length) {
    lengths_.emplace(id, length);
    for (const ValueId input : graph_[id].node()->inputs) {
      readers_[input].push_back(id);
      if (--whole_readers_[input] == 0) pending_.push_back(input);
    }
  }

  void crop(ValueId id) {
    const Dim length = lengths_.at(readers_.at(id).front());
    const Shape shape = graph_[id].shape;
    for (int axis = 0; axis < std::ssize(shape) && length != 1; ++axis) {
      const std::optional<Dim> count = exact_div(shape[axis], length);
      if (!count || !can_crop(id, axis, *count) || !redirect_readers(id, axis, length)) continue;
      graph_[id].shape[axis] = *count;
      if (Node* node = graph_[id].node()) {
        crop_node(*node, axis, *count, length);
        note_cropped(id, length);
      }
      for (Port* assignment : assignments_to(id)) read_last(*assignment, axis);
      return;
    }
  }

  std::vector<Port*> assignments_to(ValueId id) const {
    std::vector<Port*> ports;
    for (Port& port : graph_.outputs) {
      if (port.effect && port.effect->variable == id) ports.push_back(&port);
    }
    return ports;
  }

  bool can_crop(ValueId id, int axis, const Dim& count) const {
    if (const Node* node = graph_[id].node()) return !node->program.is_procedure();
    const std::vector<Interval> loops = loops_of(graph_.script);
    const auto is_arms_result = [&](const Port* port) {
      const int segment = port->effect.value().segment;
      const auto holds = [&](const Interval& loop) { return loop.min <= segment && segment <= loop.max; };
      return std::ranges::none_of(loops, holds) && graph_[port->value].shape[axis].most() > 0;
    };
    return graph_[id].is_variable() && count == 1 && std::ranges::all_of(assignments_to(id), is_arms_result);
  }

  /// If they load only the last position of each sequence along the axis, they now index the sequences.
  bool redirect_readers(ValueId id, int axis, const Dim& length) {
    std::map<ValueId, te::Program> programs;
    bool are_last = true;
    for (const ValueId reader : readers_.at(id)) {
      const Node& node = *graph_[reader].node();
      programs[reader] = rewrite_loads(node.program, [&](const Expr& load) {
        if (node.inputs[load.id()] != id) return load;
        const std::optional<Expr> sequence = sequence_ending_at(load.arg(axis), length);
        are_last = are_last && sequence;
        te::Indices at(load.args().begin(), load.args().end());
        at[axis] = sequence.value_or(0);
        return load.with_args(std::move(at));
      });
    }
    if (!are_last) return false;
    for (auto& [reader, program] : programs)
      graph_[reader].node()->program = te::simplify(std::move(program));
    return true;
  }

  Graph& graph_;
  std::vector<int> whole_readers_;                   // of each value, how many are not cropped
  std::map<ValueId, std::vector<ValueId>> readers_;  // and those that are
  std::map<ValueId, Dim> lengths_;                   // of the sequences that each cropped node had
  std::vector<ValueId> pending_;
  std::vector<Port*> ports_;  // that were given copies
};

Port& output_named(Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (Port& port : graph.outputs) {
    if (port.effect) continue;
    if (port.name == name) return port;
    names.push_back(in_quotes(port.name));
  }
  constexpr size_t kMostListed = 8;
  if (names.size() > kMostListed) {
    names.resize(kMostListed);
    names.emplace_back("...");
  }
  refuse("{}: --last-row names {}, which is not among the outputs: {}", graph.origin.name, in_quotes(name),
         fmt::join(names, ", "));
}

}  // namespace

Graph keep_last_row(Graph graph, const std::string& output) {
  Port& port = output_named(graph, output);
  const Shape shape = graph[port.value].shape;
  if (shape.size() < 2 || shape[shape.size() - 2].most() < 1) {
    refuse("{}: --last-row needs positions along the axis before the last, but {} is {}", graph.origin.name,
           in_quotes(output), to_string(shape));
  }
  Cropper(graph).run(port);
  return prune(std::move(graph));
}

}  // namespace sureshot
