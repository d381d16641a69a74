// Each test leaves out a wait, sees that caught, and then puts it in.

#include "emulator/driver.h"
#include "runtime/cuda/stream.h"
#include "tests/emulator/fails.h"

namespace sureshot::test {
namespace {

class Streams : public testing::Test {
 protected:
  void TearDown() override {
    first.wait();
    second.wait();
  }

  void order(const cuda::Stream& earlier, const cuda::Stream& later) const {
    earlier.record(event);
    later.hold_until(event);
  }

  const cuda::Driver& driver = *sureshot_emulated_driver();
  cuda::Device device{driver, known_gpus().front()};
  cuda::Stream first{device};
  cuda::Stream second{device};
  cuda::Resource event = first.make_event(cuda::kUntimedEvent);
  cuda::Allocation memory = device.allocate(1024, "a test");
  cuda::DevicePointer at = memory.address;
  cuda::PinnedAllocation pinned = device.allocate_pinned(256);
  std::array<std::byte, 256> host{};
};

TEST_F(Streams, MayShareWhatNeitherWrites) {
  first.copy(at + 256, at, 256);
  second.copy(at + 512, at, 256);
  first.download(host, at);
  second.download(host, at);
}

TEST_F(Streams, CatchEachKindOfConflict) {
  first.copy(at + 256, at, 256);
  EXPECT_THAT(
      [&] { second.download(host, at + 511); },
      Fails("missing wait: a copy to the host reads byte 511 of an allocation, which a copy within the "
            "device writes on another stream"));
  EXPECT_THAT([&] { second.fill(at + 255, 0, 1); }, Fails("a memset writes byte 255"));
  EXPECT_THAT([&] { second.upload(at + 300, host); }, Fails("a copy to the device writes byte 300"));
  order(first, second);
  second.fill(at, 0, 1024);
}

TEST_F(Streams, AreOrderedByTheHostsWaitsAndThroughAThird) {
  first.fill(at, 0, 8);
  first.wait();
  second.fill(at, 0, 8);
  second.record(event);
  first.wait_for(event);
  first.fill(at, 0, 8);

  const cuda::Stream third(device);
  order(first, third);
  order(third, second);
  second.fill(at, 0, 8);
}

TEST_F(Streams, WaitOnlyForWhatTheEventStoodForThen) {
  second.hold_until(event);
  first.fill(at, 0, 8);
  first.record(event);
  EXPECT_THAT([&] { second.fill(at, 0, 8); }, Fails("missing wait"));

  first.fill(at + 8, 0, 8);
  second.hold_until(event);
  second.fill(at, 0, 8);
  second.wait();
  EXPECT_THAT([&] { second.fill(at + 8, 0, 8); }, Fails("missing wait"));
}

TEST_F(Streams, KnowWhatAKernelReadsAndWritesInAGraphToo) {
  const cuda::LoadedKernel kernel = device.load(
      "void layer(Input<float, 4> x, Output<short, 4> y, Global<unsigned, 1> status) {}", "layer", 32, 0);
  first.replay(first.capture([&] { first.launch(kernel, 1, {at, at + 32, at + 64}); }));
  second.copy(at + 16, at, 16);
  second.fill(at + 40, 0, 24);
  EXPECT_THAT([&] { second.fill(at + 15, 0, 1); }, Fails("which the kernel layer reads"));
  EXPECT_THAT([&] { second.copy(at + 512, at + 39, 1); }, Fails("which the kernel layer writes"));
  EXPECT_THAT([&] { second.download(host, at + 64); }, Fails("which the kernel layer writes"));
}

TEST_F(Streams, CatchAPinnedBufferThatIsRefilledTooSoon) {
  first.upload(at, pinned.bytes);
  pinned.bytes[7] = std::byte{1};
  EXPECT_THAT([&] { first.upload(at + 256, pinned.bytes); },
              Fails("the host has changed byte 7 of a pinned buffer"));
  EXPECT_THAT([&] { first.wait(); }, Fails("while a copy to the device may still read it"));

  first.upload(at, pinned.bytes);
  first.record(event);
  first.wait_for(event);
  pinned.bytes[7] = std::byte{2};
  first.upload(at, pinned.bytes);
  first.wait();
}

TEST_F(Streams, CatchMemoryThatIsFreedTooSoon) {
  static int code = 0;
  cuda::Driver watched = driver;
  watched.cuMemFreeHost.address = [](void* address) {
    return code = sureshot_emulated_driver()->cuMemFreeHost.address(address);
  };
  const cuda::Device same(watched, device.gpu());
  first.upload(at, same.allocate_pinned(8).bytes);
  EXPECT_THAT([&] { driver.check({code}); },
              Fails("memory is freed while a copy to the device may still use it"));
}

TEST_F(Streams, DoNotTimeAnUntimedEvent) {
  first.record(event);
  EXPECT_THAT([&] { first.microseconds(event, event); }, Fails("untimed"));
}

}  // namespace
}  // namespace sureshot::test
