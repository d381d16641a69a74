#include "pipeline/share_tables.h"

#include <algorithm>
#include <set>

#include "loop/redirect.h"
#include "support/cache_line.h"
#include "te/visit.h"

namespace sureshot {
namespace {

bool holds_each_once(const te::Packing& packing, int64_t elements) {
  std::vector<te::Packing::Axis> axes = packing.outer;
  axes.insert(axes.end(), packing.depth.begin(), packing.depth.end());
  axes.push_back(packing.columns);
  std::erase_if(axes, [](const te::Packing::Axis& axis) { return axis.extent == 1; });
  std::ranges::sort(axes, {}, &te::Packing::Axis::stride);
  int64_t stride = 1;
  for (const te::Packing::Axis& axis : axes) {
    if (axis.stride != stride) return false;
    stride *= axis.extent;
  }
  return packing.offset == 0 && stride == elements;
}

/// How many elements of an operand a kernel reads, at the typical sizes.
int64_t count_reads(const te::Program& program, int operand) {
  std::set<int> axes;
  for (const te::Stage& stage : program.stages) {
    for (const te::Expr& load : te::find_all(stage.body, te::Op::Load)) {
      if (load.id() == operand) axes.merge(te::variables_in(load));
    }
  }
  return element_count(program.extents_of(std::vector(axes.begin(), axes.end()))).typical();
}

}  // namespace

void share_tables(const Pipeline& pipeline, Selection& selection) {
  std::map<int, te::Packing> packed;                            // by storage
  std::map<std::pair<size_t, int>, std::set<int>> plain_reads;  // by choice and input: its launches' storages
  for (size_t launch = 0; launch < pipeline.launches.size(); ++launch) {
    const te::Kernel& kernel = pipeline.launches[launch].kernel;
    const std::vector<Argument> arguments = selection.arguments_of(pipeline, launch);
    for (int i = 0; i < kernel.inputs.size(); ++i) {
      const auto& [location, packing, bytes] = arguments[i];
      const int64_t elements =
          pipeline.storages[location.storage].bytes.planned() / size_of(kernel.inputs[i].type);
      if (packing) {
        if (holds_each_once(*packing, elements)) packed.emplace(location.storage, *packing);
      } else {
        // A packed row takes a cache line for each element, so here reading it costs about what the product
        // does.
        const bool reads_few =
            location.offset == 0 && count_reads(kernel.program, i) <= elements / kLineElements;
        plain_reads[{selection.choice_of_launch[launch], i}].insert(reads_few ? location.storage : -1);
      }
    }
  }

  for (const auto& [reader, storages] : plain_reads) {
    if (storages.size() > 1 || !packed.contains(*storages.begin())) continue;
    Lowered& lowered = selection.choices[reader.first].lowered;
    const te::Packing& packing = lowered.packings[reader.second] = packed.at(*storages.begin());
    loop::load_from_packed(lowered.function, reader.second, packing);
  }
}

}  // namespace sureshot
