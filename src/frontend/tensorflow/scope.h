#pragma once

#include <map>
#include <span>

#include "frontend/choose.h"
#include "frontend/tensorflow/call.h"
#include "frontend/tensorflow/reference.h"
#include "frontend/walk.h"

namespace sureshot::tensorflow {

/// The nodes of a graph, or of one call of a function, and the tensors that they give.
///
/// Switch and Merge leave no trace if the predicate is known: the nodes of the other branch are dead, and are
/// not read. Otherwise both branches are computed, and Merge chooses between them.
class Scope {
 public:
  /// What all of a graph's scopes have in common.
  struct Choices {
    frontend::Guesses guesses;
    frontend::Chooser chooser{guesses};
  };

  Scope(Builder& builder, const GraphDef& graph);

  Builder& builder() const { return builder_; }
  const GraphDef& graph() const { return graph_; }
  Choices& choices() const { return *choices_; }

  /// Makes a node, or a function's argument, stand for this tensor.
  void define(std::string_view name, const frontend::Object& value) { states_[name].outputs = {Flow{value}}; }
  /// Makes reading a node an error.
  void forbid(std::string_view name, std::string reason) { faults_.emplace(name, std::move(reason)); }

  /// Converts the nodes that these tensors need, and returns them.
  std::vector<Typed> run(const std::vector<std::string>& outputs);
  /// Converts the nodes that these need, and returns all their tensors by name, but for those inside a
  /// branch.
  std::vector<std::pair<std::string, Typed>> run_nodes(const std::vector<std::string>& names);

  /// Whether TensorFlow would run the node, if only a run can tell.
  std::optional<Tensor> when_of(const NodeDef& node) const;
  frontend::Objects invoke(const NodeDef& call, const FunctionDef& function,
                           const frontend::Objects& arguments) const;

 private:
  /// A tensor, unless it lies in a branch that is known not to be taken.
  struct Flow {
    std::optional<frontend::Object> value;
    std::optional<Tensor> when;  // the bool that says whether its branch is taken, if only a run can tell
    int branches = 0;            // how many it lies in
  };
  struct State {
    std::vector<Flow> outputs;
    bool is_dead = false;
    Flow branch;  // that the node lies in
  };

  Scope(const Scope& caller, const NodeDef& call, const FunctionDef& function);

  void search(const std::vector<std::string>& tensors);
  void walk(const std::vector<std::string>& tensors);
  frontend::Walk plan(const std::vector<std::string>& tensors) const;
  Flow flow_of(std::string_view input) const;
  bool is_dead(const NodeDef& node) const;
  Flow branch_of(const NodeDef& node) const;
  frontend::Object output(std::string_view name) const;
  std::vector<Flow> convert(const NodeDef& node);
  frontend::Objects compute(const NodeDef& node, const std::vector<std::string_view>& names,
                            const frontend::Objects& inputs) const;
  std::vector<Flow> route(const NodeDef& node) const;
  std::vector<Flow> merge(const NodeDef& node) const;

  Builder& builder_;
  const GraphDef& graph_;
  std::shared_ptr<Choices> choices_;
  std::span<const NodeDef> nodes_;
  std::optional<Tensor> when_;  // of the call
  int depth_ = 0;
  std::string path_;  // the names of the calls that it lies in
  std::map<std::string_view, State> states_;
  std::map<std::string_view, std::string> faults_;
};

}  // namespace sureshot::tensorflow
