#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "frontend/onnx/proto.h"
#include "frontend/onnx/tensor_loader.h"
#include "frontend/typed.h"
#include "frontend/walk.h"

namespace sureshot::onnx {

/// The names of a model's graph, of a subgraph or of one call of a function, and the tensors that they stand
/// for.
class Scope {
 public:
  /// What all of a model's scopes have in common.
  struct Shared {
    Shared(const ModelProto& model, const std::filesystem::path& file, Builder& builder);

    Builder& builder;
    TensorLoader loader;
    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*>
        functions;
  };

  Scope(Shared& shared, const GraphProto& graph, int64_t opset);

  Shared& shared() const { return shared_; }
  int64_t opset() const { return opset_; }

  /// Gives an input its value. A function's optional input may have none.
  void define(std::string_view name, const std::optional<frontend::Typed>& value);
  /// Makes reading an input an error.
  void forbid(std::string_view name, std::string reason) { forbidden_.emplace(name, std::move(reason)); }

  /// Converts the nodes that `outputs` need, and returns those.
  std::vector<frontend::Typed> run(std::span<const std::string_view> outputs);

  /// Runs one of a node's subgraphs, which sees this scope's names.
  std::vector<frontend::Typed> apply(const NodeProto& node, const GraphProto& subgraph,
                                     const std::vector<frontend::Typed>& arguments);

 private:
  using Arguments = std::vector<std::optional<frontend::Typed>>;

  Scope nested(const NodeProto& node, const GraphProto& graph, int64_t opset) const;
  std::vector<frontend::Typed> run_on(const Arguments& arguments);
  std::vector<frontend::Typed> call(const NodeProto& node, const FunctionProto& function,
                                    Arguments arguments);

  frontend::Walk plan(std::span<const std::string_view> outputs) const;
  const FunctionProto* function_of(const NodeProto& node) const;
  NodeProto with_references_resolved(NodeProto node) const;
  std::vector<frontend::Typed> convert(const NodeProto& written);
  std::optional<frontend::Typed> value_of(std::string_view name);

  Shared& shared_;
  const GraphProto& graph_;
  int64_t opset_;
  int depth_ = 0;
  std::string path_;  // the labels of the nodes that it lies in
  Scope* outer_ = nullptr;
  std::vector<AttributeProto> attributes_;  // of the function's caller, then the defaults
  std::unordered_map<std::string_view, const TensorProto*> initializers_;
  std::unordered_map<std::string_view, std::optional<frontend::Typed>> values_;
  std::unordered_map<std::string_view, std::string> forbidden_;
};

}  // namespace sureshot::onnx
