#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "memory/choose_orders.h"
#include "memory/verify.h"

namespace sureshot::memory {
namespace {

TEST(Placer, KeepsBuffersApartAndEarlierStagesInPlace) {
  std::minstd_rand random(1);
  for (int turn = 0; turn < 200; ++turn) {
    std::vector<Life> lives(1 + random() % 40);
    for (Life& life : lives) {
      life.first_step = static_cast<int>(random() % 30);
      life.last_step = life.first_step + static_cast<int>(random() % 12);
      life.stage = life.first_step / 10;
    }
    std::vector<Order> orders(1 + random() % 3, Order(lives.size()));
    for (Order& order : orders) {
      std::iota(order.begin(), order.end(), 0);
      std::ranges::shuffle(order, random);
    }
    Placer placer(lives, orders);
    Sample sizes(lives.size());
    const int last_stage = std::ranges::max(lives, {}, &Life::stage).stage;
    for (int again = 0; again < 5; ++again) {
      for (int64_t& size : sizes) size = static_cast<int64_t>(random() % 8) << random() % 10;
      Height height;
      for (int stage = 0; stage <= last_stage; ++stage) {
        const std::vector before(placer.offsets().begin(), placer.offsets().end());
        height = height.joined(placer.place(stage, sizes));
        for (size_t i = 0; i < lives.size(); ++i)
          ASSERT_TRUE(lives[i].stage == stage || placer.offsets()[i] == before[i]);
      }
      const std::vector<Buffer> buffers = buffers_of(lives, sizes);
      verify(buffers, {{placer.offsets().begin(), placer.offsets().end()}, height.bytes});
      ASSERT_EQ(height.lower_bound_bytes, peak_live_bytes(buffers, timeline_of(buffers)));
    }
  }
}

/// An encoder whose scores are stored, and a decoder whose length the encoder decides.
struct Speaker {
  Speaker(int64_t tokens, int64_t frames) {
    int step = 0;
    const auto add = [&](int64_t size, int steps, int stage) {
      lives.push_back({step, step + steps, stage});
      sizes.push_back(size);
      ++step;
    };
    for (int layer = 0; layer < 6; ++layer) {
      for (const auto& [size, steps] : {std::pair{256 * tokens, 5},
                                        {768 * tokens, 3},
                                        {4 * tokens * tokens, 1},
                                        {4 * tokens * tokens, 1},
                                        {256 * tokens, 1},
                                        {256 * tokens, 2},
                                        {1024 * tokens, 1}})
        add(size, steps, 0);
    }
    add(256 * tokens, 9, 0);
    for (int layer = 0; layer < 4; ++layer) {
      for (const int steps : {3, 1, 1}) add(frames * (64 << layer), steps, 1);
    }
  }

  std::vector<Life> lives;
  Sample sizes;
};

TEST(ChooseOrders, HoldUpAtSizesFarFromTheSamples) {
  std::vector<Sample> samples{Speaker(128, 128).sizes};
  for (const int64_t tokens : {2, 32, 512, 8192}) {
    for (const int64_t frames : {2, 32, 512, 8192}) samples.push_back(Speaker(tokens, frames).sizes);
  }
  const std::vector<Life> lives = Speaker(1, 1).lives;
  Placer placer(lives, choose_orders(lives, samples));
  for (int64_t tokens = 1; tokens < 100'000; tokens += 1 + tokens / 3) {
    for (int64_t frames = 1; frames < 1'000'000; frames += 1 + frames / 2) {
      const Height height = placer.place_all(Speaker(tokens, frames).sizes);
      ASSERT_LE(height.bytes, 1.15 * static_cast<double>(height.lower_bound_bytes))
          << tokens << ", " << frames;
    }
  }
}

}  // namespace
}  // namespace sureshot::memory
