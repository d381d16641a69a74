#include <random>

#include "support/available_memory.h"
#include "support/script_runner.h"
#include "tests/support/files.h"

namespace sureshot {
namespace {

using testing::ElementsAre;

const Dim a = Dim::symbol("a", {0, INT32_MAX}, 0, 8);
const Dim b = Dim::symbol("b", {0, INT32_MAX}, 1, 8);
const Dim c = Dim::symbol("c", {0, INT32_MAX}, 2, 8);

Dim random_formula(std::minstd_rand& random, int depth) {
  if (depth == 0) return std::array<Dim, 4>{a, b, c, static_cast<int64_t>(random() % 9) - 4}[random() % 4];
  const Dim x = random_formula(random, depth - 1);
  const Dim y = random_formula(random, depth - 1);
  switch (random() % 6) {
    case 0: return x + y;
    case 1: return x - y;
    case 2: return x * y;
    case 3: return floor_div(x, static_cast<int64_t>(1 + random() % 5));
    case 4: return lesser(x, y);
    default: return greater(x, y);
  }
}

TEST(FormulaTable, FollowsItsSymbolsAsFormulasDo) {
  std::minstd_rand random(1);
  FormulaTable table(3);
  std::vector<std::pair<Dim, FormulaTable::Cell>> formulas;
  for (int turn = 0; turn < 200; ++turn) {
    const Dim formula = random_formula(random, 3);
    formulas.emplace_back(formula, table.add(formula));
    table.set(static_cast<int>(random() % 3), static_cast<int64_t>(random() % 20));
    for (const auto& [each, cell] : formulas)
      ASSERT_EQ(table[cell], each.evaluate(table.symbols())) << to_string(each);
  }
}

TEST(FormulaTable, SharesEqualFormulas) {
  FormulaTable table(3);
  EXPECT_EQ(table.add((a + 1) * b), table.add(b + b * a));
}

TEST(FormulaTable, AnOverflowSticksUntilItsSymbolsChange) {
  FormulaTable table(3);
  const FormulaTable::Cell cell = table.add(floor_div(a * b * c - a, 1 << 30));
  for (int symbol = 0; symbol < 3; ++symbol) table.set(symbol, 1 << 30);
  EXPECT_EQ(table[cell], FormulaTable::kOverflow);
  table.set(2, 0);
  EXPECT_EQ(table[cell], -1);
}

TEST(Script, SetsSymbolsAllAtOnce) {
  const Script fibonacci{{Repeat{c, {{RunSegment{0}}, {SetSymbols{{{0, b}, {1, a + b}, {2, c - 1}}}}}}}};
  std::vector<int64_t> symbols{0, 1, 6};
  std::vector<int64_t> seen;
  EXPECT_TRUE(follow(fibonacci, symbols, [&](int) { return seen.emplace_back(symbols[0]) >= 0; }));
  EXPECT_THAT(seen, ElementsAre(0, 1, 1, 2, 3, 5));
  EXPECT_THAT(symbols, ElementsAre(8, 13, 0));
}

TEST(Script, ARequirementHoldsOnlyOnItsWay) {
  const Script script{
      {RunSegment{0}},
      {Branch{a, {{Requirement{b, 3, false, "too long"}}, {RunSegment{1}}}, {{RunSegment{2}}}}},
      {RunSegment{3}}};
  const auto segments_with = [&](int64_t condition, int64_t length) {
    std::vector<int64_t> symbols{0, length};
    std::vector<int> seen;
    follow(script, symbols, [&](int segment) {
      symbols[0] = condition;
      return seen.emplace_back(segment) >= 0;
    });
    return seen;
  };
  EXPECT_THAT(segments_with(1, 3), ElementsAre(0, 1, 3));
  EXPECT_THAT(segments_with(0, 4), ElementsAre(0, 2, 3));
  EXPECT_THAT([&] { segments_with(1, 4); }, test::IsRefused("too long"));
}

TEST(AvailableMemory, IsTheLeastThatTheMachineAndEachGroupHaveLeft) {
  const TemporaryFolder folder;
  const auto left_with = [&](const std::string& path, const std::string& text) {
    test::write_text(folder / path, text);
    return available_memory(folder / "");
  };
  EXPECT_EQ(left_with("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:  90 kB\nHuge: 0\nSwapFree: 10 kB\n"),
            102400);
  EXPECT_EQ(left_with("proc/self/cgroup", "4:memory:/old\n3:cpu:/x\n0::/outer/inner\n"), 102400);
  EXPECT_EQ(left_with("sys/fs/cgroup/outer/inner/memory.max", "max\n"), 102400);
  EXPECT_EQ(left_with("sys/fs/cgroup/outer/memory.max", "50000\n"), 50000);
  EXPECT_EQ(left_with("sys/fs/cgroup/outer/memory.current", "45000\n"), 5000);
  EXPECT_EQ(
      left_with("sys/fs/cgroup/outer/memory.stat", "anon 42000\ninactive_file 1000\nactive_file 2000\n"),
      8000);
  EXPECT_EQ(left_with("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n"), 700);
}

}  // namespace
}  // namespace sureshot
