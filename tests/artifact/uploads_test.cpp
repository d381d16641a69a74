#include <fmt/format.h>

#include "artifact/commands.h"
#include "support/json.h"
#include "support/overloaded.h"
#include "tests/support/files.h"

namespace sureshot::artifact {
namespace {

using test::IsRefused;

Manifest with_uploads(std::vector<Upload> uploads, int64_t bytes = 1024) {
  return {.target = find_target("cuda:sm_80"),
          .inputs = {{"x", DType::F32, {64}}},
          .kernels = std::vector<Kernel>(4, {.name = "layer", .buffers = {{Space::Arena}}}),
          .arena_bytes = bytes,
          .weights_bytes = 2 * bytes,
          .cuda = CudaCode{.modules = {{}}, .uploads = std::move(uploads)}};
}

auto verifying(const Manifest& manifest) {
  return [manifest] { verify(manifest, 0); };
}

auto verifying(std::vector<Upload> uploads) { return verifying(with_uploads(std::move(uploads))); }

std::vector<std::string> spell(const Manifest& manifest) {
  constexpr std::array kLanes{"host", "copies", "launches"};
  const Overloaded text{
      [](const Launch& launch) { return fmt::format("launch {}", launch.kernel); },
      [](const Copy& c) { return fmt::format("copy {} {} {} {}", c.from, c.through, c.to, c.bytes); },
      [&](const Record& r) { return fmt::format("{} record {}", kLanes[static_cast<int>(r.lane)], r.event); },
      [&](const Await& a) { return fmt::format("{} await {}", kLanes[static_cast<int>(a.lane)], a.event); }};
  std::vector<std::string> lines;
  for (const Command& command : commands_of(manifest).list) lines.push_back(std::visit(text, command));
  return lines;
}

TEST(Uploads, AreRefusedOutsideTheirSpaces) {
  EXPECT_NO_THROW(verifying({{1024, 0, 1024, 2, 3}})());
  EXPECT_THAT(verifying({{1025, 0, 1024}}), IsRefused("takes 1024 bytes at 1025"));
  EXPECT_THAT(verifying({{-1, 0, 8}}), IsRefused("takes 8 bytes at -1"));
  EXPECT_THAT(verifying({{0, 1, 1024}}), IsRefused("puts 1024 bytes at 1"));
  EXPECT_THAT(verifying({{0, -1, 8}}), IsRefused("puts 8 bytes at -1"));
  EXPECT_THAT(verifying({{0, 0, 0}}), IsRefused("has 0 bytes"));
  EXPECT_THAT(verifying({{8, 0, INT64_MAX}}), IsRefused("64 bits"));
}

TEST(Uploads, AreRefusedOutOfOrder) {
  EXPECT_THAT(verifying({{0, 0, 8, 1, 1}}), IsRefused("after launch 1 and before launch 1"));
  EXPECT_THAT(verifying({{0, 0, 8, -2, 1}}), IsRefused("after launch -2"));
  EXPECT_THAT(verifying({{0, 0, 8, 1, 4}}), IsRefused("before launch 4, of 4"));
  EXPECT_THAT(verifying({{0, 0, 8, 1, 3}, {8, 8, 8, 0, 3}}), IsRefused("follows one between 1 and 3"));
  EXPECT_THAT(verifying({{0, 0, 8, 1, 3}, {8, 8, 8, 1, 2}}), IsRefused("follows one between 1 and 3"));
}

TEST(Uploads, AreRefusedOnACpuAndBesideResidentWeights) {
  Manifest manifest = with_uploads({{0, 0, 8}});
  manifest.kernels[2].buffers[0].space = Space::Weights;
  EXPECT_THAT(verifying(manifest), IsRefused("stay on the host"));
  manifest.target = find_target("aarch64");
  EXPECT_THAT(verifying(manifest), IsRefused("only CUDA"));
}

TEST(Uploads, TakeTheWeightsOutOfTheDeviceBytes) {
  const nlohmann::json resident = with_uploads({});
  EXPECT_EQ(resident["device_bytes"], 2048 + 1024 + 256);
  EXPECT_EQ(resident["pinned_bytes"], 0);
  const nlohmann::json uploaded = with_uploads({{0, 0, 1000}});
  EXPECT_EQ(uploaded["device_bytes"], 1024 + 256);
  EXPECT_EQ(uploaded["pinned_bytes"], 1024);
}

TEST(Uploads, PinABoundedBuffer) {
  const auto pinned_for = [](int64_t bytes) { return pinned_bytes({.uploads = {{0, 0, bytes}}}); };
  EXPECT_EQ(pinned_for(100 << 10), 64 << 10);
  EXPECT_EQ(pinned_for(8 << 20), 1 << 20);
  EXPECT_EQ(pinned_for(int64_t{1} << 40), 4 << 20);
}

TEST(Commands, QueueEachLaunchAsSoonAsItsUploadsAre) {
  EXPECT_THAT(spell(with_uploads({})), testing::ElementsAre("launch 0", "launch 1", "launch 2", "launch 3"));
  EXPECT_THAT(spell(with_uploads({{0, 0, 8, -1, 1}, {64, 512, 8, -1, 1}, {128, 0, 20000, 1, 3}}, 20000)),
              testing::ElementsAreArray<const char*>({"launches record 5",
                                                      "launch 0",
                                                      "copies await 5",
                                                      "host await 0",
                                                      "copy 0 0 0 8",
                                                      "copy 64 256 512 8",
                                                      "copies record 4",
                                                      "launches await 4",
                                                      "launch 1",
                                                      "launches record 6",
                                                      "launch 2",
                                                      "copies await 6",
                                                      "copy 128 512 0 15872",
                                                      "copies record 0",
                                                      "host await 1",
                                                      "copy 16000 16384 15872 4128",
                                                      "copies record 1",
                                                      "copies record 4",
                                                      "launches await 4",
                                                      "launch 3"}));
}

TEST(Commands, MakeTheHostWaitOnceForManySmallUploads) {
  std::vector<Upload> uploads;
  for (int64_t i = 0; i < 60; ++i) uploads.push_back({16 * i, 16 * i, 12, i / 20 - 1, i / 20});
  EXPECT_THAT(spell(with_uploads(uploads)), testing::Contains(testing::StartsWith("host")).Times(1));
}

}  // namespace
}  // namespace sureshot::artifact
