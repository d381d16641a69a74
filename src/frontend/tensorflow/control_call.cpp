#include "frontend/tensorflow/control_call.h"

#include "frontend/tensorflow/scope.h"

namespace sureshot::tensorflow {

ControlCall::ControlCall(const NodeDef& node, const std::vector<std::string_view>& names, Objects inputs,
                         const Scope& scope)
    : Call(node,
           {scope.builder(), names,
            frontend::tensors_among(std::vector<std::optional<Object>>(inputs.begin(), inputs.end()))},
           scope.when_of(node)),
      node_(node),
      inputs_(std::move(inputs)),
      scope_(scope) {
  ignore({"element_dtype", "shape_type"});  // mostly, they repeat the operands' types
}

Objects ControlCall::objects(size_t first) const {
  if (first > inputs_.size()) refuse("its input {} is missing", inputs_.size());
  return Objects(inputs_.begin() + static_cast<ptrdiff_t>(first), inputs_.end());
}

const Sequence& ControlCall::list(size_t i) const {
  if (i >= inputs_.size()) refuse("its input {} is missing", i);
  return as_sequence(inputs_[i], fmt::format("its input {}", i));
}

const FunctionDef& ControlCall::function(std::string_view attribute) {
  const std::string_view name = required<FunctionName>(attribute).name;
  const auto found = scope_.graph().functions.find(name);
  if (found == scope_.graph().functions.end()) refuse(R"(the graph has no function "{}")", name);
  return found->second;
}

Objects ControlCall::invoke(const FunctionDef& function, const Objects& arguments) const {
  return scope_.invoke(node_, function, arguments);
}

frontend::Chooser& ControlCall::chooser() const { return scope_.choices().chooser; }

frontend::Yield ControlCall::iterate(const frontend::Iteration& loop) const {
  return frontend::iterate(builder(), scope_.choices().guesses, loop);
}

const ControlConverter* find_control_converter(std::string_view op) {
  for (const auto family : {function_converters(), list_converters()}) {
    const auto found = std::ranges::find(family, op, &ControlConverter::op);
    if (found != family.end()) return &*found;
  }
  return nullptr;
}

}  // namespace sureshot::tensorflow
