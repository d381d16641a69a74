#pragma once

#include "frontend/choose.h"
#include "frontend/iterate.h"
#include "frontend/tensorflow/call.h"

namespace sureshot::tensorflow {

using frontend::Object;
using frontend::Objects;
using frontend::Sequence;

class Scope;

/// A node that calls functions, or that takes or gives lists. To `Call`, a list is an input left out.
class ControlCall : public Call {
 public:
  ControlCall(const NodeDef& node, const std::vector<std::string_view>& names, Objects inputs,
              const Scope& scope);

  /// The inputs from `first` on.
  Objects objects(size_t first) const;
  const Sequence& list(size_t i) const;

  /// The one that an attribute names.
  const FunctionDef& function(std::string_view attribute);
  /// Adds a function's nodes to the graph once more, and returns its outputs.
  Objects invoke(const FunctionDef& function, const Objects& arguments) const;
  frontend::Chooser& chooser() const;
  frontend::Yield iterate(const frontend::Iteration& loop) const;

 private:
  const NodeDef& node_;
  Objects inputs_;
  const Scope& scope_;
};

struct ControlConverter {
  std::string_view op;
  Objects (*convert)(ControlCall& node);
};

/// Null if the operator is of another kind.
const ControlConverter* find_control_converter(std::string_view op);

std::span<const ControlConverter> function_converters();
std::span<const ControlConverter> list_converters();

}  // namespace sureshot::tensorflow
