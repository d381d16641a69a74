#include "frontend/tensorflow/unsupported.h"

#include "frontend/tensorflow/control_call.h"
#include "frontend/tensorflow/converters.h"

namespace sureshot::tensorflow {

bool is_supported(const NodeDef& node) {
  return node.op == "Switch" || node.op == "Merge" || node.op == "NoOp" ||
         find_converter(node.op) != nullptr || find_control_converter(node.op) != nullptr;
}

frontend::Unsupported UnsupportedFinder::inside(const NodeDef& outermost) {
  frontend::Unsupported found;
  for (std::vector<const NodeDef*> callers{&outermost}; !callers.empty();) {
    const NodeDef& caller = *callers.back();
    callers.pop_back();
    for (const AttrValue& attribute : caller.attributes) {
      const auto* callee = std::get_if<FunctionName>(&attribute.value);
      if (callee == nullptr || !graph_.functions.contains(callee->name) || !seen_.insert(callee->name).second)
        continue;
      for (const NodeDef& node : graph_.functions.at(callee->name).nodes) {
        // An assertion gives no tensor, so nothing needs it.
        if (!is_supported(node) && node.op != "Assert") found[std::string(node.op)].emplace_back(node.name);
        callers.push_back(&node);
      }
    }
  }
  return found;
}

}  // namespace sureshot::tensorflow
