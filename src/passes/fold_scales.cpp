#include "passes/fold_scales.h"

#include <algorithm>
#include <cmath>

#include "graph/constant.h"
#include "graph/evaluate.h"
#include "graph/operands.h"
#include "passes/prune.h"
#include "passes/whole_numbers.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

class ScaleFolder {
 public:
  explicit ScaleFolder(Graph graph)
      : graph_(std::move(graph)), readers_(count_readers(graph_)), whole_(graph_) {}

  Graph run() && {
    for (ValueId id = 0; id < readers_.size(); ++id) fold(id);
    return prune(std::move(graph_));
  }

 private:
  /// A node whose body is `op(other, constant)`, in either order.
  struct Match {
    te::Program program;
    Expr other;
    Expr constant;
  };

  std::optional<Match> match(ValueId id, Op op, te::Reducer reducer) const {
    const Node* node = graph_[id].node();
    if (node == nullptr || node->joins_along || graph_[id].type != DType::F32) return std::nullopt;
    const te::Program program = program_over_values(*node);
    const te::Stage& stage = program.stages.back();
    const bool padded = reducer == te::Reducer::Sum && stage.body.op() == Op::Guard &&
                        stage.body.arg(2) == te::constant(DType::F32, 0);
    const Expr& body = padded ? stage.body.arg(1) : stage.body;
    if (stage.reducer != reducer || body.op() != op) return std::nullopt;
    for (const int side : {1, 0}) {
      const Expr& constant = body.arg(side);
      const Expr& other = body.arg(1 - side);
      if (constant.op() == Op::Load && graph_[constant.id()].constant() != nullptr &&
          other.op() == Op::Load && other != constant) {
        return Match{program, other, constant};
      }
    }
    return std::nullopt;
  }

  /// Whether `other` is a node with no other reader, taken element for element.
  bool owns_other(const Match& match) const {
    const Value& value = graph_[match.other.id()];
    return value.node() != nullptr && readers_[match.other.id()] == 1 &&
           is_elementwise(match.program, match.other, value);
  }

  /// The axis of the constant that the result's `axis` indexes directly.
  std::optional<int> scalable_axis(const Match& match, int axis, size_t count) const {
    const Value& value = graph_[match.constant.id()];
    const auto indices = match.constant.args();
    const int found = static_cast<int>(std::ranges::find(indices, te::var(axis)) - indices.begin());
    if (found == indices.size() || value.shape[found] != static_cast<int64_t>(count)) return std::nullopt;
    const auto& scale = value.constant()->scale;
    return scale && scale->axis != found ? std::nullopt : std::optional(found);
  }

  /// Makes `id` read a scaled copy of its constant.
  void scale_constant(ValueId id, const Match& match, int axis, std::vector<float> factors) {
    Value value = graph_[match.constant.id()];
    auto& scale = std::get<Constant>(value.definition).scale;
    if (scale) std::ranges::transform(factors, scale->factors, factors.begin(), std::multiplies());
    scale = Constant::Scale{axis, std::move(factors)};
    const ValueId scaled = graph_.add(std::move(value));
    const auto replace = [&](const Expr& load) {
      return load == match.constant ? load.with_id(scaled) : load;
    };
    Node& node = *graph_[id].node();
    node = node_over_operands(rewrite_loads(match.program, replace), node.sources);
  }

  /// Scales the value `id` along an axis through its constants: a product's, and a bias's on the way to one.
  bool push_scale(ValueId id, int axis, const std::vector<float>& factors, bool through_bias) {
    if (whole_.has_exact_sum(id)) return false;
    auto found = match(id, Op::Mul, te::Reducer::Sum);
    if (found && half_that_holds(graph_[found->constant.id()])) return false;
    const bool is_bias = !found && through_bias;
    if (is_bias) found = match(id, Op::Add, te::Reducer::None);
    const auto along = found ? scalable_axis(*found, axis, factors.size()) : std::nullopt;
    if (!along || (is_bias && !(owns_other(*found) && push_scale(found->other.id(), axis, factors, false))))
      return false;
    scale_constant(id, *found, *along, factors);
    return true;
  }

  void fold(ValueId id) {
    const auto scaling = match(id, Op::Mul, te::Reducer::None);
    if (!scaling || !owns_other(*scaling) || te::find_all(scaling->constant, Op::Load).size() != 1) return;
    const std::set<int> axes = te::variables_in(scaling->constant);
    if (axes.size() != 1) return;

    // An infinite factor would turn the zeros among the terms into NaN.
    const std::vector<float> factors =
        evaluate_along(graph_, scaling->program.extents, *axes.begin(), scaling->constant);
    if (!std::ranges::all_of(factors, [](float factor) { return std::isfinite(factor); })) return;
    const ValueId product = scaling->other.id();
    if (!push_scale(product, *axes.begin(), factors, true)) return;

    const std::vector<std::string> sources = graph_[id].node()->sources;
    graph_[id] = graph_[product];
    std::ranges::copy(sources, std::back_inserter(graph_[id].node()->sources));
  }

  Graph graph_;
  std::vector<int> readers_;
  WholeNumbers whole_;
};

}  // namespace

Graph fold_scales(Graph graph) { return ScaleFolder(std::move(graph)).run(); }

}  // namespace sureshot
