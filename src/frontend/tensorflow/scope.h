#pragma once

#include <map>
#include <span>

#include "frontend/tensorflow/call.h"
#include "frontend/walk.h"

namespace sureshot::tensorflow {

/// A tensor's full name: "x" is "x:0".
std::string tensor_name(std::string_view given);

/// The nodes of a graph, or of one call of a function, and the tensors that they give.
///
/// Switch and Merge leave no trace if the predicate is known: the nodes of the other branch are dead, and are
/// not read. Otherwise both branches are computed, and Merge chooses between them.
class Scope {
 public:
  Scope(Builder& builder, const GraphDef& graph);

  /// Makes a node, or a function's argument, stand for this tensor.
  void define(std::string_view name, const Typed& value) { states_[name].outputs = {Flow{value}}; }
  /// Makes reading a node an error.
  void forbid(std::string_view name, std::string reason) { faults_.emplace(name, std::move(reason)); }

  /// Converts the nodes that these tensors need, and returns them.
  std::vector<Typed> run(const std::vector<std::string>& outputs);
  /// Converts the nodes that these need, and returns all their tensors by name, but for those inside a
  /// branch.
  std::vector<std::pair<std::string, Typed>> run_nodes(const std::vector<std::string>& names);

 private:
  /// A tensor, unless it lies in a branch that is known not to be taken.
  struct Flow {
    std::optional<Typed> value;
    std::optional<Tensor> when;  // the bool that says whether its branch is taken, if only a run can tell
    int branches = 0;            // how many it lies in
  };
  struct State {
    std::vector<Flow> outputs;
    bool is_dead = false;
    Flow branch;  // that the node lies in
  };

  Scope(const Scope& caller, const NodeDef& call, const FunctionDef& function);

  void walk(const std::vector<std::string>& tensors);
  frontend::Walk plan(const std::vector<std::string>& tensors) const;
  Flow flow_of(std::string_view input) const;
  bool is_dead(const NodeDef& node) const;
  Flow branch_of(const NodeDef& node) const;
  std::optional<Tensor> when_of(const NodeDef& node) const;
  std::vector<Flow> convert(const NodeDef& node);
  std::vector<Flow> route(const NodeDef& node) const;
  std::vector<Flow> merge(const NodeDef& node) const;
  std::vector<Typed> invoke(const NodeDef& call, std::string_view name,
                            const std::vector<Typed>& arguments) const;

  Builder& builder_;
  const GraphDef& graph_;
  std::span<const NodeDef> nodes_;
  std::optional<Tensor> when_;  // of the call
  int depth_ = 0;
  std::string path_;  // the names of the calls that it lies in
  std::map<std::string_view, State> states_;
  std::map<std::string_view, std::string> faults_;
};

}  // namespace sureshot::tensorflow
