// What the passes should save of memory. random_graph_test and poisoned_run_test check the values.

#include "passes/regions.h"
#include "tests/common/small_network.h"

namespace sureshot::test {
namespace {

using Memory = SmallNetwork;

TEST_F(Memory, ABranchThatNeedsMuchAndLeavesLittleGoesFirst) {
  const Tensor x = image();
  const Tensor leaves_much = conv(x, 24, 5);
  const Tensor needs_much = conv(conv(x, 32), 1);
  EXPECT_EQ(bound_of(pipeline_of(conv(
                ops::concat({conv(leaves_much, 1), conv(ops::multiply(leaves_much, needs_much), 1)}, 1), 1))),
            (32 + 1) * kChannel);
}

TEST_F(Memory, ManyBranchesThatTheModelListsSideBySideRunOneByOne) {
  std::vector<Tensor> branches;
  for (int i = 0; i < 100; ++i) branches.push_back(conv(image(), 16));
  for (Tensor& branch : branches) branch = conv(branch, 1);
  EXPECT_EQ(bound_of(pipeline_of(ops::concat(branches, 1))), 16 * kChannel);
}

TEST_F(Memory, BoundsFollowStridesAndStopAtThePadding) {
  const Tensor x = image();
  const Tensor y = conv(x, 8, 5, 2);
  for (const auto& [rows, read] :
       {std::pair(Interval{0, 3}, Interval{0, 8}), {{10, 13}, {18, 28}}, {{60, 63}, {118, 127}}}) {
    Demand demand(builder.graph(), y.id(), {{0, 0}, {0, 7}, rows, {0, 63}});
    demand.add(y.id());
    EXPECT_EQ(demand.of(x.id()), (Region{{0, 0}, {0, 2}, read, {0, 127}}));
  }
}

TEST_F(Memory, StripsKeepTheWidestValueOutOfTheArenaAndShareTheirKernels) {
  const Pipeline pipeline = pipeline_of(conv(conv(conv(image(), 64), 8, 3, 2), 8), Goal::Memory);
  EXPECT_LE(bound_of(pipeline), 2 * kChannel);
  std::set<std::string> kernels;
  for (const Launch& launch : pipeline.launches) kernels.insert(to_string(launch.kernel));
  EXPECT_GT(pipeline.launches.size(), 20);
  EXPECT_LE(kernels.size(), 3 * 3);
}

}  // namespace
}  // namespace sureshot::test
