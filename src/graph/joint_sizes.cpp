#include "graph/joint_sizes.h"

namespace sureshot {

Shape joint_sizes(const std::vector<Tensor>& scalars, const Dim& most) {
  Builder& builder = scalars.front().builder();
  ScriptWriter& script = builder.script();
  Shape sizes;
  bool has_new_symbols = false;
  for (const Tensor& scalar : scalars) {
    const int segment = script.segment();
    // A scalar is not looked into, or it might be written in terms of a symbol that is not set yet.
    sizes.push_back(
        builder.size_from(builder.is_known(scalar) ? builder.element(scalar, 0) : scalar({}), most));
    if (script.segment() == segment) continue;
    ScriptWriter::Mark before_its_end = script.mark();
    --before_its_end.statements;
    --before_its_end.segment;
    script.rewind(before_its_end);
    has_new_symbols = true;
  }
  if (has_new_symbols) script.end_segment();
  return sizes;
}

}  // namespace sureshot
