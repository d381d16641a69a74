#pragma once

#include "driver/compile.h"
#include "passes/find_chains.h"
#include "pipeline/assign_views.h"
#include "pipeline/group_steps.h"
#include "pipeline/overwrite_inputs.h"
#include "tests/common/random.h"

namespace sureshot::test {

/// As `prepare` for a CPU, but with chains drawn at random: those of small graphs would never pay.
inline Prepared prepare_in_strips(const Graph& imported, Random& random, const CompileJob& job = {}) {
  const Graph graph = prepare(imported, job).graph;
  const Lifetimes lifetimes(graph);
  std::vector<Stretch> stretches = find_chains(graph, lifetimes, {});
  std::vector<bool> taken(lifetimes.size());
  std::vector<Chain> chains;
  for (size_t draws = 0; draws < stretches.size(); ++draws) {
    const Stretch& stretch = stretches[random.between(0, stretches.size() - 1)];
    const auto first = taken.begin() + stretch.first;
    const auto end = taken.begin() + stretch.last + 1;
    if (stretch.strip.empty() || std::count(first, end, true) > 0) continue;
    std::fill(first, end, true);
    chains.push_back(stretch.chain(lifetimes));
  }

  Prepared prepared{cut_strips(graph, chains)};
  verify(prepared.graph);
  prepared.pipeline = group_steps(overwrite_inputs(assign_views(prepared.graph, {.pad_rows = random.one_in(2),
                                                                                 .strips_in_scratch = true})),
                                  0);
  verify(prepared.pipeline);
  return prepared;
}

}  // namespace sureshot::test
