#include "target/target.h"

#include <fmt/core.h>

#include "support/json.h"
#include "target/caches.h"
#include "target/extensions.h"
#include "target/known.h"
#include "tests/support/files.h"

namespace sureshot::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::IsEmpty;

Target through_file(const std::string& text) {
  const TemporaryFolder folder;
  write_text(folder / "target.json", text);
  return find_target(folder / "target.json");
}

Target with_field(const char* key, const json& value) {
  json object = find_target("x86-64-v3");
  object[key] = value;
  return through_file(object.dump());
}

TEST(Target, TheHostIsAKnownOneThatItCanRun) {
  const Target host = find_target("host");
  EXPECT_THAT(missing_on_host(host), IsEmpty());
  EXPECT_EQ(host.features, find_target(host.name).features);
}

#ifdef __x86_64__
TEST(Target, DetectionAgreesWithTheCompilersOwn) {
  const auto lacks = [](const char* feature) { return !missing_on_host({.features = {feature}}).empty(); };
  EXPECT_EQ(lacks("sse4.2"), !__builtin_cpu_supports("sse4.2"));
  EXPECT_EQ(lacks("avx2"), !__builtin_cpu_supports("avx2"));
  EXPECT_EQ(lacks("fma"), !__builtin_cpu_supports("fma"));
  EXPECT_EQ(lacks("bmi2"), !__builtin_cpu_supports("bmi2"));
  EXPECT_EQ(lacks("avx512vl"), !__builtin_cpu_supports("avx512vl"));
  EXPECT_EQ(lacks("avxvnni"), !__builtin_cpu_supports("avxvnni"));
  EXPECT_EQ(lacks("avx512vnni"), !__builtin_cpu_supports("avx512vnni"));
  EXPECT_EQ(lacks("avx512bf16"), !__builtin_cpu_supports("avx512bf16"));
  EXPECT_THAT(missing_on_host(find_target("aarch64")), ElementsAre("aarch64"));
}
#endif

TEST(Extensions, AreAllThatANamedTargetAddsToItsLevel) {
  for (const Target& known : known_targets()) {
    const Target level = level_of(known);
    EXPECT_EQ(level, find_target(level.name));
    EXPECT_THAT(level.name, testing::AnyOf("x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"));
    EXPECT_THAT(known.name, testing::StartsWith(level.name));
  }
}

TEST(Extensions, ThatAreUsedStayAndGiveTheName) {
  EXPECT_EQ(narrowed(find_target("x86-64-v4-bf16"), {"avx512vnni"}), find_target("x86-64-v4-vnni"));
  const Target matrices = narrowed(find_target("aarch64-bf16"), {"i8mm"});
  EXPECT_EQ(matrices.name, "aarch64-i8mm");
  EXPECT_THAT(matrices.features, ElementsAre("fp-armv8", "neon", "i8mm"));
}

TEST(Extensions, NarrowingKeepsAUsersNameAndCaches) {
  Target board = find_target("aarch64-dot");
  board.name = "my board";
  board.l2_bytes *= 2;
  const Target level = level_of(board);
  board.features.pop_back();
  EXPECT_EQ(level, board);
}

constexpr int64_t kKiB = 1024;
constexpr CacheBytes kPerformance{48 * kKiB, 2048 * kKiB, 30720 * kKiB};
constexpr CacheBytes kEfficiency{32 * kKiB, 4096 * kKiB, 30720 * kKiB};

struct DescribedCore {
  CacheBytes caches{};  ///< none, if it is offline
  int capacity = 0;     ///< 0 if the kernel does not rate it
};

/// On a machine that Linux describes so, asked from a core that says `own`.
CacheBytes caches_of(const std::vector<DescribedCore>& cores, const std::optional<CacheBytes>& own) {
  const TemporaryFolder folder;
  write_text(folder / "online", "0\n");
  for (size_t i = 0; i < cores.size(); ++i) {
    const std::filesystem::path core = folder / fmt::format("cpu{}", i);
    int index = 0;
    const auto add = [&](size_t level, const std::string& type, int64_t bytes) {
      const std::filesystem::path cache = core / fmt::format("cache/index{}", index++);
      write_text(cache / "level", fmt::format("{}\n", level));
      write_text(cache / "type", type + "\n");
      write_text(cache / "size", fmt::format("{}K\n", bytes / kKiB));
    };
    const auto& [caches, capacity] = cores[i];
    std::filesystem::create_directories(core);
    if (capacity > 0) write_text(core / "cpu_capacity", fmt::format("{}\n", capacity));
    for (size_t level = 1; level <= caches.size() && caches[level - 1] > 0; ++level) {
      add(level, level == 1 ? "Data" : "Unified", caches[level - 1]);
      if (level == 1) add(level, "Instruction", 64 * kKiB);
    }
  }
  return choose_caches(folder / "", own);
}

TEST(Caches, OfAHybridAreItsStrongestCoresWhicheverAsks) {
  const DescribedCore low_power{{32 * kKiB, 2048 * kKiB, 0}};
  for (const std::optional<CacheBytes>& own : {std::optional(kPerformance), {kEfficiency}, {}}) {
    EXPECT_EQ(caches_of({{kPerformance}, {kEfficiency}, low_power}, own), kPerformance);
    EXPECT_EQ(caches_of({{}, low_power, {kEfficiency}, {kPerformance}}, own), kPerformance);
  }
}

TEST(Caches, TheKernelsRatingComesFirst) {
  const CacheBytes little{64 * kKiB, 128 * kKiB, 0};
  const CacheBytes big{32 * kKiB, 512 * kKiB, 0};
  EXPECT_EQ(caches_of({{little, 400}, {big, 1024}, {little, 400}}, std::nullopt), big);
}

TEST(Caches, CoresThatAreAlikeAnswerForThemselves) {
  EXPECT_EQ(caches_of({{kEfficiency, 1024}, {kEfficiency, 1000}, {}}, kPerformance), kPerformance);
  EXPECT_EQ(caches_of({}, kPerformance), kPerformance);
  EXPECT_EQ(caches_of({{kEfficiency}, {kEfficiency}}, std::nullopt), kEfficiency);
}

TEST(Caches, OfAHybridThatIsNotDescribedAreUnknown) {
  EXPECT_EQ(choose_caches("no such folder", std::nullopt), CacheBytes{});
}

TEST(Target, AnUnknownFeatureIsMissing) {
  Target target = host_target();
  target.features.emplace_back("future");
  EXPECT_THAT(missing_on_host(target), ElementsAre("future"));
}

TEST(Target, SurvivesAFile) {
  EXPECT_EQ(through_file(json(host_target()).dump()), host_target());
  for (const Target& known : known_targets()) EXPECT_EQ(through_file(json(known).dump()), known);
  for (const Gpu& gpu : known_gpus()) EXPECT_EQ(through_file(json(gpu_target(gpu)).dump()), gpu_target(gpu));
  EXPECT_EQ(with_field("l2_bytes", 1 << 20).l2_bytes, 1 << 20);
}

TEST(Target, RefusesUnknownNames) {
  EXPECT_THAT([] { find_target("riscv"); }, IsRefused("choose one of host, cuda, x86-64-v2, x86-64-v3"));
  EXPECT_THAT([] { find_target("cuda:sm_70"); }, IsRefused("cuda:sm_75, cuda:sm_80"));
  EXPECT_THAT([] { find_target("absent.json"); }, IsRefused("absent.json: No such file"));
}

TEST(Target, RefusesInvalidFiles) {
  for (const char* text : {"", "{", "[]", "{}"}) {
    EXPECT_THAT([&] { through_file(text); }, IsRefused("target.json: not a target")) << text;
  }
  EXPECT_THAT([] { with_field("version", 3); }, IsRefused("version 3"));
  EXPECT_THAT([] { with_field("architecture", "mips"); }, IsRefused("\"mips\" is unknown"));
  EXPECT_THAT([] { with_field("features", {"neon"}); }, IsRefused("\"neon\" is unknown for x86-64"));
  std::vector<std::string> features = find_target("x86-64-v3").features;
  features.emplace_back("avx512vnni");
  EXPECT_THAT([&] { with_field("features", features); },
              IsRefused("\"avx512vnni\" lacks those of the level"));
  EXPECT_THAT([] { with_field("vector_bytes", 64); }, IsRefused("of 64 bytes"));
  EXPECT_THAT([] { with_field("vector_registers", 32); }, IsRefused("32 vector registers"));
  EXPECT_THAT([] { with_field("l1_bytes", 0); }, IsRefused("\"l1_bytes\" must be an integer"));
  EXPECT_THAT([] { with_field("l2_bytes", "big"); }, IsRefused("\"l2_bytes\" must be an integer"));
}

}  // namespace
}  // namespace sureshot::test
