// The runtime's uploads, on the emulator with single functions replaced to plant bugs and failures.

#include <future>
#include <random>

#include "artifact/device_layout.h"
#include "emulator/driver.h"
#include "runtime/engine.h"
#include "runtime/uploader.h"
#include "tests/emulator/fails.h"

namespace sureshot::test {
namespace {

using artifact::Lane;
using artifact::Space;
using artifact::Upload;
using cuda::Handle;

const cuda::Driver& emulator() { return *sureshot_emulated_driver(); }

/// What the replaced functions do, and what they have seen.
struct Plot {
  std::optional<Lane> never_waits;
  std::atomic<int> copies_until_failure = -1;
  std::atomic<Handle> copies = nullptr;  // the stream that waits first
  std::atomic<int64_t> device_bytes = 0;
  std::atomic<int64_t> pinned_bytes = 0;
  std::atomic<int> failed_frees = 0;
};
std::optional<Plot> plot;

cuda::Driver plotting_driver() {
  plot.emplace();
  cuda::Driver driver = emulator();
  driver.cuStreamWaitEvent.address = [](Handle stream, Handle event, unsigned flags) {
    if (plot->copies == nullptr) plot->copies = stream;
    const Lane lane = stream == plot->copies ? Lane::Copies : Lane::Launches;
    return plot->never_waits == lane ? 0 : emulator().cuStreamWaitEvent(stream, event, flags).code;
  };
  driver.cuEventSynchronize.address = [](Handle event) {
    return plot->never_waits == Lane::Host ? 0 : emulator().cuEventSynchronize(event).code;
  };
  driver.cuMemcpyHtoDAsync_v2.address = [](cuda::DevicePointer to, const void* from, size_t bytes,
                                           Handle stream) {
    if (plot->copies_until_failure-- == 0) return cuda::kInvalidValue;
    return emulator().cuMemcpyHtoDAsync_v2(to, from, bytes, stream).code;
  };
  driver.cuMemAlloc_v2.address = [](cuda::DevicePointer* pointer, size_t bytes) {
    plot->device_bytes += static_cast<int64_t>(bytes);
    return emulator().cuMemAlloc_v2(pointer, bytes).code;
  };
  driver.cuMemHostAlloc.address = [](void** address, size_t bytes, unsigned flags) {
    plot->pinned_bytes += static_cast<int64_t>(bytes);
    return emulator().cuMemHostAlloc(address, bytes, flags).code;
  };
  driver.cuMemFree_v2.address = [](cuda::DevicePointer pointer) {
    return plot->failed_frees += emulator().cuMemFree_v2(pointer).code;
  };
  driver.cuMemFreeHost.address = [](void* address) {
    return plot->failed_frees += emulator().cuMemFreeHost(address).code;
  };
  return driver;
}

/// Layers that each add a bias and the sums of a matrix's columns. Their weights take turns in two places.
class Uploads : public testing::Test {
 protected:
  using Row = std::array<int, 64>;
  static constexpr int64_t kLayers = 6;
  static constexpr int64_t kRow = sizeof(Row);
  static constexpr int64_t kMatrix = 100 * kRow;
  static constexpr int64_t kLayer = kMatrix + kRow;

  Uploads() {
    const std::string source = R"(
      void layer(Input<int, 64> x, Input<int, 6400> w, Input<int, 64> b, Output<int, 64> y, Global<unsigned, 1> status) {
        const int t = threadIdx.x;
        if (x[t] < 0) atomicOr(status + 0, 1u);
        y[t] = x[t] + b[t];
        for (int i = t; i < 6400; i += 64) y[t] += w[i];
      })";
    std::vector<int> weights(kLayers * kLayer / sizeof(int));
    std::minstd_rand random(1);
    for (size_t i = 0; i < weights.size(); ++i)
      sums[i % 64] += weights[i] = static_cast<int>(random() % 1000);
    artifact.code = Bytes(std::vector(source.begin(), source.end()));
    artifact.weights = Bytes(std::move(weights));
    artifact.manifest = {
        .target = find_target("cuda:sm_80"),
        .inputs = {{"x", DType::I32, {64}}},
        .outputs = {{"y", DType::I32, {64}}},
        .arena_bytes = 2 * kLayer + 2 * kRow,
        .weights_bytes = kLayers * kLayer,
        .cuda = artifact::CudaCode{
            .modules = {{.name = "layer", .threads = 64, .source = {0, std::ssize(source)}}}}};

    const auto in_arena = [](int64_t offset) { return artifact::Buffer{Space::Arena, 0, offset}; };
    const auto result_of = [&](int64_t i) {
      if (i < 0 || i == kLayers - 1) return artifact::Buffer{i < 0 ? Space::Input : Space::Output};
      return in_arena(2 * kLayer + i % 2 * kRow);
    };
    for (int64_t i = 0; i < kLayers; ++i) {
      const int64_t place = i % 2 * kLayer;
      const int64_t after = std::max<int64_t>(i - 2, -1);
      uploads().push_back({i * kLayer, place + kRow, kMatrix, after, i});
      uploads().push_back({i * kLayer + kMatrix, place, kRow, after, i});
      artifact.manifest.kernels.push_back({.tasks = 1,
                                           .buffers = {result_of(i - 1),
                                                       in_arena(place + kRow),
                                                       in_arena(place),
                                                       result_of(i),
                                                       {Space::Status, 0, 4 * i}}});
    }
  }

  void TearDown() override {
    context.reset();
    EXPECT_EQ(plot->failed_frees, 0);
  }

  std::vector<Upload>& uploads() { return artifact.manifest.cuda.value().uploads; }

  void load() {
    verify(artifact.manifest, std::ssize(artifact.code.span()));
    engine = runtime::cuda_engine(artifact, driver);
    context = engine->make_context();
  }

  /// Checks the result for an input that is `value` throughout, and returns what the context does.
  int64_t run(runtime::Context& on, int value = 0, int64_t* nanoseconds = nullptr) const {
    Row x;
    Row y;
    x.fill(value);
    on.inputs()[0].data = x.data();
    on.outputs()[0].data = y.data();
    const int64_t failed = on.run(nanoseconds);
    for (int& each : y) each -= value;
    EXPECT_EQ(y, sums);
    return failed;
  }

  auto running(int value = 0) {
    return [this, value] { run(*context, value); };
  }

  Row sums{};
  artifact::Artifact artifact;
  cuda::Driver driver = plotting_driver();
  std::unique_ptr<runtime::Engine> engine;
  std::unique_ptr<runtime::Context> context;
};

TEST_F(Uploads, RunInTheMemoryThatTheManifestStates) {
  load();
  for (int value = 0; value < 3; ++value) EXPECT_EQ(run(*context, value), -1);
  EXPECT_EQ(plot->device_bytes, device_bytes(artifact.manifest));
  EXPECT_EQ(plot->pinned_bytes, pinned_bytes(artifact.manifest.cuda.value()));
  EXPECT_LT(plot->pinned_bytes, artifact.manifest.weights_bytes / 2);

  std::array<int64_t, kLayers> nanoseconds;
  nanoseconds.fill(-1);
  EXPECT_EQ(run(*context, 0, nanoseconds.data()), -1);
  EXPECT_THAT(nanoseconds, testing::Each(testing::Ge(0)));

  EXPECT_EQ(run(*context, -1), 0);
  EXPECT_EQ(run(*context), -1);
}

TEST_F(Uploads, RunOnSeveralThreadsAtOnce) {
  load();
  std::vector<std::future<void>> threads;
  for (int value = 0; value < 4; ++value) {
    threads.push_back(std::async(std::launch::async, [this, value] {
      const std::unique_ptr<runtime::Context> own = engine->make_context();
      for (int i = 0; i < 5; ++i) EXPECT_EQ(run(*own, value), -1);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

TEST_F(Uploads, LeaveNothingBehindWhenACallFailsInMidRun) {
  load();
  for (int copies = 0; copies < 20; ++copies) {
    plot->copies_until_failure = copies;
    EXPECT_THAT(running(-1), Fails("cuMemcpyHtoDAsync_v2 failed"));
    if (copies % 2 == 0) context = engine->make_context();
    EXPECT_EQ(run(*context), -1);
  }
}

TEST_F(Uploads, AreCaughtWithoutAnyOneKindOfWait) {
  load();
  plot->never_waits = Lane::Launches;
  EXPECT_THAT(running(),
              Fails("the kernel layer reads byte 0 of an allocation, which a copy to the device writes"));
  plot->never_waits = Lane::Copies;
  EXPECT_THAT(running(), Fails("writes byte 256 of an allocation, which the kernel layer reads"));
  plot->never_waits = Lane::Host;
  EXPECT_THAT(running(), Fails("the host has changed byte 0 of a pinned buffer"));
  plot->never_waits.reset();
  EXPECT_EQ(run(*context), -1);
}

TEST_F(Uploads, AreCaughtIfOneComesTooEarly) {
  --uploads()[8].after;
  load();
  EXPECT_THAT(running(), Fails("writes byte 256 of an allocation, which the kernel layer reads"));
}

TEST_F(Uploads, AreCaughtIfOneComesTooLate) {
  ++uploads()[7].before;
  load();
  EXPECT_THAT(running(), Fails("writes byte 25856 of an allocation, which the kernel layer reads"));
}

TEST_F(Uploads, AreCaughtIfTheFirstDoNotWaitForTheRunBefore) {
  const cuda::Device device(driver, known_gpus().front());
  const cuda::Allocation arena = device.allocate(artifact.manifest.arena_bytes, "a test");
  const cuda::Stream stream(device);
  const runtime::Uploader uploader(device, artifact, arena.address);
  const auto queue_run = [&] {
    uploader.run(stream, [&](int64_t i) { stream.fill(arena.address + i % 2 * kLayer, 0, kLayer); });
  };
  queue_run();
  queue_run();
  plot->never_waits = Lane::Copies;
  EXPECT_THAT(queue_run, Fails("writes byte 256 of an allocation, which a memset writes"));
  stream.wait();
  uploader.drain();
}

/// Uploads of very different sizes, into random places. A launch here just copies its own back to the host.
class RandomUploads {
 public:
  explicit RandomUploads(unsigned seed) {
    std::minstd_rand random(seed);
    const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
    std::vector<Upload> uploads;
    int64_t from = 0;
    int64_t after = -1;
    for (int64_t launch = 0; launch < kLaunches; ++launch) {
      for (int64_t count = launch == 0 ? 1 : below(4); count > 0; --count) {
        const int64_t bytes = 1 + below(int64_t{1} << below(18));
        Upload upload{from, below(kArenaBytes - bytes), bytes, after, launch};
        for (const Upload& other : uploads) {
          if (other.to < upload.to + bytes && upload.to < other.to + other.bytes)
            upload.after = std::max(upload.after, other.before);
        }
        if (upload.after == launch) continue;
        after = uploads.emplace_back(upload).after;
        from += bytes;
      }
    }
    std::vector<std::byte> weights(from);
    for (std::byte& byte : weights) byte = static_cast<std::byte>(random() >> 8);
    artifact_.weights = Bytes(std::move(weights));
    artifact_.manifest = {.kernels = std::vector<artifact::Kernel>(kLaunches),
                          .cuda = artifact::CudaCode{.uploads = std::move(uploads)}};
  }

  /// With no wait between the runs.
  void run_twice(const cuda::Driver& driver) const {
    const cuda::Device device(driver, known_gpus().front());
    const cuda::Allocation arena = device.allocate(kArenaBytes, "a test");
    const cuda::Stream stream(device);
    const runtime::Uploader uploader(device, artifact_, arena.address);
    std::vector<std::vector<std::byte>> results(2, std::vector<std::byte>(artifact_.weights.size()));
    for (std::vector<std::byte>& result : results) {
      uploader.run(stream, [&](int64_t launch) {
        for (const auto& [from, to, bytes, after, before] : artifact_.manifest.cuda.value().uploads) {
          if (before == launch) stream.download(std::span(result).subspan(from, bytes), arena.address + to);
        }
      });
    }
    stream.wait();
    for (const auto& result : results) EXPECT_TRUE(std::ranges::equal(result, artifact_.weights.span()));
  }

 private:
  static constexpr int64_t kLaunches = 24;
  static constexpr int64_t kArenaBytes = 200'000;

  artifact::Artifact artifact_;
};

TEST(Uploader, BringsEveryByteInTimeAndRacesWithNoEarlierRun) {
  const cuda::Driver driver = plotting_driver();
  for (unsigned seed = 1; seed <= 40; ++seed) EXPECT_NO_THROW(RandomUploads(seed).run_twice(driver)) << seed;
  EXPECT_EQ(plot->failed_frees, 0);
}

}  // namespace
}  // namespace sureshot::test
