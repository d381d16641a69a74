#include "tuner/layer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/operands.h"
#include "passes/choose_algorithms.h"
#include "pipeline/assign_views.h"
#include "support/error.h"
#include "support/json.h"
#include "te/forms.h"
#include "te/narrow.h"
#include "te/resize.h"
#include "te/serialize.h"
#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot::tuner {
namespace {

std::vector<FoundLayer> launched_by(const Graph& graph) {
  std::vector<te::Kernel> kernels;
  const Pipeline pipeline = assign_views(
      graph, {.before_flattening = [&](const te::Kernel& kernel) { kernels.push_back(kernel); }});
  std::vector<FoundLayer> found;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const Launch& launch = pipeline.launches[i];
    const auto has_fixed_strides = [](const te::Operand& input) { return is_fixed(input.strides); };
    if (kernels[i].program.is_procedure()) continue;  // it has one schedule
    if (!te::is_fixed(kernels[i]) || !std::ranges::all_of(kernels[i].inputs, has_fixed_strides)) continue;
    Layer layer{std::move(kernels[i])};
    for (int input = 0; input < launch.inputs.size(); ++input) {
      if (pipeline.storages[launch.inputs[input].storage].kind == Storage::Kind::Input)
        layer.given.push_back(input);
    }
    found.push_back({std::move(layer), launch.sources});
  }
  return found;
}

/// A graph of one layer, with the neighbours that make its operands lie in memory as they did.
class Surroundings {
 public:
  Surroundings(const Layer& layer, bool channels_last) {
    const te::Kernel& kernel = layer.kernel;
    Node node{.program = kernel.program, .sources = {"layer"}};
    for (int i = 0; i < kernel.inputs.size(); ++i) {
      te::Operand operand = kernel.inputs[i];
      if (operand.constant) {
        node.inputs.push_back(weights(operand));
      } else if (std::ranges::count(layer.given, i) == 0) {
        node.inputs.push_back(activation(operand));
      } else {
        if (channels_last && is_image(operand)) move_channels_last(node.program, i, operand.shape);
        node.inputs.push_back(input(operand.type, operand.shape));
      }
    }
    const te::Arrangement result = te::arrangement_of(kernel.output);
    keep(with_gaps(graph.add({kernel.output.type, kernel.output.shape, result.order, node}), result.gaps));
  }

  Graph graph;

 private:
  static bool is_image(const te::Operand& operand) {
    constexpr int64_t kMostColours = 4;
    return operand.shape.size() == 4 && operand.shape[1].value() <= kMostColours;
  }

  static void move_channels_last(te::Program& program, int input, Shape& shape) {
    shape = {shape[0], shape[2], shape[3], shape[1]};
    program = rewrite_loads(std::move(program), [&](const te::Expr& load) {
      return load.id() == input ? load.with_args({load.arg(0), load.arg(2), load.arg(3), load.arg(1)}) : load;
    });
  }

  /// Zeros, which are written only if a pass looks at them, and which rule out no algorithm or precision.
  ValueId weights(const te::Operand& operand) {
    const auto clear = [](std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{0}); };
    return graph.add({operand.type, operand.shape, {}, Constant{.recipe = clear}});
  }

  ValueId input(DType type, const Shape& shape) {
    graph.inputs.push_back({std::to_string(graph.size()), graph.add({type, shape, {}, Input()})});
    return graph.inputs.back().value;
  }

  /// A value that an earlier kernel has computed. It is larger than the operand by the operand's gaps, which
  /// the layer does not load.
  ValueId activation(const te::Operand& operand) {
    const te::Arrangement arrangement = te::arrangement_of(operand);
    Shape shape = operand.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] + arrangement.gaps[axis];
    const ValueId id = copy(input(operand.type, shape), arrangement.order);
    keep(id);
    return id;
  }

  /// The value as the first part of a concatenation.
  ValueId with_gaps(ValueId id, std::span<const int64_t> gaps) {
    for (int axis = 0; axis < gaps.size(); ++axis) {
      if (gaps[axis] == 0) continue;
      Value whole = graph[id];
      const Dim own = std::exchange(whole.shape[axis], gaps[axis]);
      const ValueId rest = copy(input(whole.type, whole.shape), whole.order);
      whole.shape[axis] = own + gaps[axis];

      const std::vector<int> axes = all_axes(whole.shape);
      te::Indices beyond = te::as_indices(axes);
      beyond[axis] = beyond[axis] - own;
      const te::Expr body = guard(te::var(axis) < own, te::load(0, whole.type, te::as_indices(axes)),
                                  te::load(1, whole.type, beyond));
      whole.definition = Node{{id, rest}, {whole.shape, {{.axes = axes, .body = body}}}, {}, axis};
      id = graph.add(std::move(whole));
    }
    return id;
  }

  /// Gives the value two readers, so that it stays in memory as it is. As an output of the graph it would be
  /// row-major, and with only one reader it might be cut into strips together with that reader.
  void keep(ValueId id) {
    for (int reader = 0; reader < 2; ++reader)
      graph.outputs.push_back({std::to_string(graph.size()), copy(id, all_axes(graph[id].shape))});
  }

  ValueId copy(ValueId id, const std::vector<int>& order) {
    const Value& value = graph[id];
    const std::vector<int> axes = all_axes(value.shape);
    const te::Stage stage{.axes = axes, .body = te::load(0, value.type, te::as_indices(axes))};
    return graph.add({value.type, value.shape, order, Node{{id}, te::simplify({value.shape, {stage}})}});
  }

  static std::vector<int> all_axes(const Shape& shape) {
    std::vector<int> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }
};

bool is_product_of_wide_factors(const te::Kernel& kernel) {
  const auto is_byte = [](const te::Expr& x) { return te::fits(x, DType::I8) || te::fits(x, DType::U8); };
  const std::optional<te::Contraction> form = te::match_contraction(kernel);
  return form && !(is_byte(form->left) && is_byte(form->right));
}

/// Misjudges a GPU's kernels, and a CPU's narrow ones, by a factor that follows from each. Otherwise a way of
/// computing a layer that the predictor overrates would never be sampled, and it would never learn better.
class Wavering : public Picker {
 public:
  Wavering(Picker& judge, bool on_gpu) : judge_(judge), on_gpu_(on_gpu) {}

  std::vector<Pick> rank(const te::Kernel& kernel, const Space& space) override {
    constexpr double kMostError = 3;
    // Layers that are small enough to sample would seldom pay for the launches that quantise their data.
    constexpr double kHandicap = 8;
    std::vector<Pick> picks = judge_.rank(kernel, space);
    if (!on_gpu_ && space.arithmetic() == Arithmetic::Plain) return picks;
    const double exponent =
        static_cast<double>(kernel.program.stages.front().body.fingerprint().low % 101) / 50 - 1;
    const double handicap = on_gpu_ && is_product_of_wide_factors(kernel) ? kHandicap : 1;
    for (Pick& pick : picks) pick.predicted_us *= handicap * std::pow(kMostError, exponent);
    return picks;
  }
  bool is_thread_safe() const override { return judge_.is_thread_safe(); }
  std::string description() const override { return judge_.description(); }

 private:
  Picker& judge_;
  bool on_gpu_;
};

}  // namespace

void to_json(nlohmann::json& json, const Layer& layer) {
  json = layer.kernel;
  json["given"] = layer.given;
}

void from_json(const nlohmann::json& json, Layer& layer) { layer = {json, json.at("given")}; }

std::vector<FoundLayer> layers_of(Graph imported, const CompileJob& job) {
  const Graph graph = fuse_layers(std::move(imported), job);
  std::vector<FoundLayer> found = launched_by(graph);

  // With every kernel taking as long as any other, the fewest win.
  const Judge alike = [](std::span<const te::Kernel> kernels) { return std::vector(kernels.size(), 1.0); };
  for (const bool on_cpu : {false, true}) {
    std::vector<FoundLayer> merged =
        launched_by(choose_algorithms(graph, {.online_softmax = true, .on_cpu = on_cpu}, alike));
    std::erase_if(merged, [&](const FoundLayer& each) {
      return std::ranges::find(found, each.layer, &FoundLayer::layer) != found.end();
    });
    found.insert(found.end(), merged.begin(), merged.end());
  }
  return found;
}

std::vector<te::Kernel> kernels_of(const Layer& layer, CompileJob job, bool channels_last) {
  std::optional<Wavering> judge;
  if (job.judge != nullptr) job.judge = &judge.emplace(*job.judge, job.target.gpu.has_value());
  std::vector<te::Kernel> kernels;
  for (const Launch& launch :
       prepare_fused(Surroundings(layer, channels_last).graph, job).pipeline.launches) {
    if (!launch.sources.empty()) kernels.push_back(launch.kernel);
  }
  return kernels;
}

}  // namespace sureshot::tuner
