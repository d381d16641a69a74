#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "frontend/choose.h"
#include "frontend/onnx/proto.h"
#include "frontend/onnx/tensor_loader.h"
#include "frontend/walk.h"

namespace sureshot::onnx {

class Call;

/// The names of a model's graph, of a subgraph or of one call of a function, and what they stand for.
class Scope {
 public:
  /// What all of a model's scopes have in common.
  struct Shared {
    Shared(const ModelProto& model, const std::filesystem::path& file, Builder& builder);

    Builder& builder;
    TensorLoader loader;
    frontend::Guesses guesses;
    frontend::Chooser chooser{guesses};
    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*>
        functions;
    std::vector<std::string> kept_inputs;                ///< names, or patterns with a `*`
    std::vector<std::pair<int64_t, int>> cache_lengths;  ///< kinds of caches, and symbols of the inputs
  };

  Scope(Shared& shared, const GraphProto& graph, int64_t opset);

  Shared& shared() const { return shared_; }
  int64_t opset() const { return opset_; }

  /// Gives an input its value. A function's optional input may have none.
  void define(std::string_view name, const std::optional<frontend::Object>& value);
  /// Makes reading an input an error.
  void forbid(std::string_view name, std::string reason) { forbidden_.emplace(name, std::move(reason)); }

  /// Converts the nodes that `outputs` need, and returns those.
  std::vector<frontend::Typed> run(std::span<const std::string_view> outputs);

  /// Runs one of a node's subgraphs, which sees this scope's names.
  frontend::Objects apply(const NodeProto& node, const GraphProto& subgraph,
                          const frontend::Objects& arguments);

 private:
  using Arguments = std::vector<std::optional<frontend::Object>>;

  Scope nested(const NodeProto& node, const GraphProto& graph, int64_t opset) const;
  frontend::Objects evaluate(std::span<const std::string_view> outputs);
  frontend::Objects run_on(const Arguments& arguments);
  frontend::Objects call(const NodeProto& node, const FunctionProto& function, Arguments arguments);

  frontend::Walk plan(std::span<const std::string_view> outputs) const;
  const FunctionProto* function_of(const NodeProto& node) const;
  NodeProto with_references_resolved(NodeProto node) const;
  bool is_supported(const NodeProto& node) const;
  frontend::Objects convert(const NodeProto& written);
  frontend::Objects convert_control(const NodeProto& node, Arguments inputs);
  frontend::Objects convert_tensors(const NodeProto& node, const Arguments& inputs);
  void require_known_attributes(const Call& call) const;
  void require_plain(const std::optional<frontend::Object>& value, std::string_view name) const;
  std::optional<frontend::Object> value_of(std::string_view name);

  Shared& shared_;
  const GraphProto& graph_;
  int64_t opset_;
  int depth_ = 0;
  std::string path_;  // the labels of the nodes that it lies in
  Scope* outer_ = nullptr;
  std::vector<AttributeProto> attributes_;  // of the function's caller, then the defaults
  std::unordered_map<std::string_view, const TensorProto*> initializers_;
  std::unordered_map<std::string_view, std::optional<frontend::Object>> values_;
  std::unordered_map<std::string_view, std::string> forbidden_;
};

}  // namespace sureshot::onnx
