#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "memory/planner.h"

// The buffers of typical networks, and of untypical ones.
namespace sureshot::memory {

/// Collects the lifetimes of a network that runs one layer in each step.
class Trace {
 public:
  /// Runs a layer that makes `floats` values from earlier results. Returns its result.
  int layer(int64_t floats, std::initializer_list<int> inputs = {}) {
    const int step = static_cast<int>(buffers_.size());
    for (const int input : inputs) buffers_[input].last_step = step;
    buffers_.push_back({4 * floats, step, step});
    return step;
  }

  const std::vector<Buffer>& buffers() const { return buffers_; }

 private:
  std::vector<Buffer> buffers_;
};

/// ResNet-50's four stages, with `blocks` bottlenecks in each.
inline std::vector<Buffer> residual_network(int blocks) {
  Trace trace;
  int x = trace.layer(56 * 56 * 64, {trace.layer(112 * 112 * 64)});
  for (int64_t side = 56, width = 64; side >= 7; side /= 2, width *= 2) {
    const int64_t narrow = side * side * width;
    for (int block = 0; block < blocks; ++block) {
      const bool strided = block == 0 && side < 56;
      const int y = trace.layer(narrow, {trace.layer(strided ? 4 * narrow : narrow, {x})});
      const int shortcut = block == 0 ? trace.layer(4 * narrow, {x}) : x;
      x = trace.layer(4 * narrow, {y, shortcut});
    }
  }
  return trace.buffers();
}

/// MobileNetV2, whose sizes swing by a factor of six and more from layer to layer.
inline std::vector<Buffer> inverted_residual_network() {
  struct Stage {
    int64_t side, channels, blocks;
  };
  Trace trace;
  Stage before{112, 16, 1};
  int x = trace.layer(112 * 112 * 16, {trace.layer(112 * 112 * 32, {trace.layer(112 * 112 * 32)})});
  for (const Stage stage :
       {Stage{56, 24, 2}, {28, 32, 3}, {14, 64, 4}, {14, 96, 3}, {7, 160, 3}, {7, 320, 1}}) {
    const int64_t pixels = stage.side * stage.side;
    for (int block = 0; block < stage.blocks; ++block, before = stage) {
      const int expanded = trace.layer(before.side * before.side * 6 * before.channels, {x});
      const int y = trace.layer(pixels * 6 * before.channels, {expanded});
      x = trace.layer(pixels * stage.channels, {y, block == 0 ? y : x});
    }
  }
  return trace.buffers();
}

/// DenseNet-121 with every concatenation copied, so that each is a little larger than the last.
inline std::vector<Buffer> dense_network() {
  Trace trace;
  int64_t pixels = 56 * 56;
  int64_t channels = 64;
  int x = trace.layer(pixels * channels);
  for (const int layers : {6, 12, 24, 16}) {
    for (int i = 0; i < layers; ++i) {
      const int normalised = trace.layer(pixels * channels, {x});
      const int grown = trace.layer(pixels * 32, {trace.layer(pixels * 128, {normalised})});
      channels += 32;
      x = trace.layer(pixels * channels, {x, grown});
    }
    channels /= 2;
    x = trace.layer(pixels * channels, {x});
    pixels /= 4;
    x = trace.layer(pixels * channels, {x});
  }
  return trace.buffers();
}

/// An encoder with twelve heads, whose mask lives throughout.
inline std::vector<Buffer> transformer(int layers, int64_t tokens, int64_t width) {
  Trace trace;
  const int64_t hidden = tokens * width;
  const int64_t scores = 12 * tokens * tokens;
  const int mask = trace.layer(tokens);
  int x = trace.layer(hidden);
  for (int i = 0; i < layers; ++i) {
    const int query = trace.layer(hidden, {x});
    const int key = trace.layer(hidden, {x});
    const int value = trace.layer(hidden, {x});
    const int weights = trace.layer(scores, {trace.layer(scores, {query, key, mask})});
    const int attended = trace.layer(hidden, {weights, value});
    x = trace.layer(hidden, {trace.layer(hidden, {attended, x})});
    x = trace.layer(hidden, {trace.layer(hidden, {trace.layer(4 * hidden, {x}), x})});
  }
  return trace.buffers();
}

/// A U-Net: sizes shrink and grow again, and each level waits for its twin.
inline std::vector<Buffer> hourglass(int levels) {
  Trace trace;
  int64_t floats = 256 * 256 * 64;
  int x = trace.layer(floats);
  std::vector<int> skips;
  for (int level = 0; level < levels; ++level, floats /= 2) {
    skips.push_back(trace.layer(floats, {x}));
    x = trace.layer(floats / 2, {trace.layer(floats / 4, {skips.back()})});
  }
  for (; !skips.empty(); skips.pop_back()) {
    floats *= 2;
    const int joined = trace.layer(2 * floats, {trace.layer(floats, {x}), skips.back()});
    x = trace.layer(floats, {trace.layer(floats, {joined})});
  }
  return trace.buffers();
}

/// Layers of any size, each of which reads the last and, now and then, one of the few before it.
inline std::vector<Buffer> irregular_network(std::mt19937& random, int layers) {
  Trace trace;
  int x = trace.layer(1024);
  while (x + 1 < layers) {
    const int skip = random() % 3 == 0 ? std::max(0, x - static_cast<int>(random() % 5)) : x;
    x = trace.layer(1024 * static_cast<int64_t>(1 + random() % 100), {x, skip});
  }
  return trace.buffers();
}

/// No network at all. Some of the buffers are empty.
inline std::vector<Buffer> random_buffers(std::mt19937& random, int count, int steps) {
  std::vector<Buffer> buffers;
  for (int i = 0; i < count; ++i) {
    const auto size = static_cast<int64_t>(random() % 1000);
    const auto first = static_cast<int>(random() % steps);
    const auto length = static_cast<int>(random() % (steps - first));
    buffers.push_back({size < 50 ? 0 : size, first, first + length});
  }
  return buffers;
}

/// The definition of an overlap, pair by pair.
inline bool any_overlap(const std::vector<Buffer>& buffers, const std::vector<int64_t>& offsets) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Buffer& a = buffers[i];
      const Buffer& b = buffers[j];
      const bool in_time = a.first_step <= b.last_step && b.first_step <= a.last_step;
      const bool in_space =
          std::max(offsets[i], offsets[j]) < std::min(offsets[i] + a.size, offsets[j] + b.size);
      if (in_time && in_space) return true;
    }
  }
  return false;
}

}  // namespace sureshot::memory
