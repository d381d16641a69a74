#include "target/target.h"

#include "support/json.h"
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

TEST(Target, TheHostIsAKnownLevelThatItCanRun) {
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
  EXPECT_THAT(missing_on_host(find_target("aarch64")), ElementsAre("aarch64"));
}
#endif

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
  EXPECT_THAT([] { with_field("version", 2); }, IsRefused("version 2"));
  EXPECT_THAT([] { with_field("architecture", "mips"); }, IsRefused("\"mips\" is unknown"));
  EXPECT_THAT([] { with_field("features", {"neon"}); }, IsRefused("\"neon\" is unknown for x86-64"));
  EXPECT_THAT([] { with_field("vector_bytes", 64); }, IsRefused("of 64 bytes"));
  EXPECT_THAT([] { with_field("vector_registers", 32); }, IsRefused("32 vector registers"));
  EXPECT_THAT([] { with_field("l1_bytes", 0); }, IsRefused("\"l1_bytes\" must be an integer"));
  EXPECT_THAT([] { with_field("l2_bytes", "big"); }, IsRefused("\"l2_bytes\" must be an integer"));
}

}  // namespace
}  // namespace sureshot::test
