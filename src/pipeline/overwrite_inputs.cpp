#include "pipeline/overwrite_inputs.h"

#include <algorithm>

#include "support/overloaded.h"
#include "te/form_of.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;

bool can_overwrite(const te::Kernel& kernel, int input) {
  const te::Program& program = kernel.program;
  const Expr address = te::simplify(kernel.output.address(te::as_indices(program.stages.back().axes)),
                                    te::ranges_of(program.extents));
  const auto loads_in = [&](const Expr& root) {
    std::vector<Expr> loads = te::find_all(root, te::Op::Load);
    std::erase_if(loads, [&](const Expr& load) { return load.id() != input; });
    return loads;
  };
  for (const te::Stage& stage : program.stages) {
    for (const Expr& load : loads_in(stage.body)) {
      if (load.type() != kernel.output.type || load.arg(0) != address) return false;
    }
  }

  // Spare lanes and threads repeat others' terms, and drop them. They must not fail on what they find.
  return std::visit(
      Overloaded{[](const te::Attention&) { return false; }, [](const te::Sequential&) { return false; },
                 [&](const te::Pointwise& form) {
                   return form.reducer == te::Reducer::None ||
                          (loads_in(form.term).empty() && loads_in(form.inside).empty());
                 },
                 [&](const te::Rows&) {
                   return std::ranges::all_of(program.stages, [](const te::Stage& stage) {
                     return te::find_all(stage.body, te::Op::Checked).empty();
                   });
                 }},
      te::form_of(kernel));
}

}  // namespace

Pipeline overwrite_inputs(Pipeline pipeline, int64_t least_bytes) {
  std::vector<std::vector<const Launch*>> users(pipeline.storages.size());  // once for each operand
  std::vector<int> writers(pipeline.storages.size());
  for (const Launch& launch : pipeline.launches) {
    for (const Location& input : launch.inputs) users[input.storage].push_back(&launch);
    users[launch.output.storage].push_back(&launch);
    ++writers[launch.output.storage];
  }
  const auto dies_in = [&](int storage, const Launch& launch) {
    const Launch* previous = users[storage].end()[-2];  // there is a writer
    // What comes from another segment may be needed again, on the next trip of a loop.
    return users[storage].back() == &launch && previous != &launch &&
           users[storage].front()->segment == launch.segment &&
           (previous->step < launch.step || pipeline.storages[storage].kind == Storage::Kind::Scratch);
  };

  for (Launch& launch : pipeline.launches) {
    const Storage& result = pipeline.storages[launch.output.storage];
    if (result.kind < Storage::Kind::Arena || result.bytes.planned() < least_bytes || result.is_variable ||
        writers[launch.output.storage] > 1)
      continue;
    for (int i = 0; i < launch.inputs.size() && !launch.overwrites; ++i) {
      const auto [storage, offset] = launch.inputs[i];
      const bool fits = pipeline.storages[storage].kind == result.kind &&
                        !pipeline.storages[storage].is_variable &&
                        pipeline.storages[storage].bytes == result.bytes && offset == launch.output.offset;
      if (fits && dies_in(storage, launch) && can_overwrite(launch.kernel, i)) launch.overwrites = i;
    }
  }
  return pipeline;
}

}  // namespace sureshot
