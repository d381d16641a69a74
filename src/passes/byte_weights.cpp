#include "passes/byte_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "graph/constant.h"
#include "passes/quantized.h"

namespace sureshot {
namespace {

/// Float32 weights, each with its channel.
class Channels {
 public:
  Channels(Value weights, int axis)
      : weights_(with_float_type(std::move(weights), DType::F32)),
        count_(weights_.shape[axis].value()),
        run_(row_major_strides(weights_.shape)[axis].value()) {}

  /// Calls `visit` with each weight's position, its channel and its value.
  void each(const auto& visit) const {
    const Bytes bytes = plain_bytes(weights_);
    const auto weight = [&](int64_t position) {
      float value = 0;
      std::memcpy(&value, bytes.data() + position * sizeof value, sizeof value);
      return value;
    };
    for (int64_t first = 0; first < bytes.size() / sizeof(float); first += count_ * run_) {
      if (run_ == 1) {  // so that the inner loop is long either way
        for (int64_t channel = 0; channel < count_; ++channel)
          visit(first + channel, channel, weight(first + channel));
        continue;
      }
      for (int64_t channel = 0; channel < count_; ++channel) {
        for (int64_t i = first + channel * run_, end = i + run_; i < end; ++i) visit(i, channel, weight(i));
      }
    }
  }

  const std::vector<float>& scales() {
    if (!scales_.empty()) return scales_;
    std::vector<int32_t> largest(count_);  // as bits, whose order puts a NaN above infinity
    each([&](int64_t, int64_t channel, float weight) {
      largest[channel] = std::max(largest[channel], std::bit_cast<int32_t>(weight) & INT32_MAX);
    });
    for (const int32_t bits : largest) scales_.push_back(std::bit_cast<float>(bits) / INT8_MAX);
    return scales_;
  }

 private:
  Value weights_;
  int64_t count_;
  int64_t run_;  // of weights that share a channel
  std::vector<float> scales_;
};

/// Of a number from -127 to 127, the nearest int8. Adding 1.5 * 2^23 leaves that in a float's last bits.
std::byte nearest_code(float steps) {
  constexpr float kRounder = 0x1.8p23F;
  return static_cast<std::byte>(std::bit_cast<uint32_t>(steps + kRounder));
}

}  // namespace

ByteWeights to_bytes(const Value& weights, int axis, DType type) {
  const auto offset = static_cast<std::byte>(type == DType::U8 ? kSignOffset : 0);
  const auto channels = std::make_shared<Channels>(weights, axis);
  const auto write_codes = [=](std::span<std::byte> codes) {
    // A scale that is not normal is too coarse to divide by. Its weights are next to nothing, or not finite.
    std::vector<float> inverses;
    for (const float scale : channels->scales()) inverses.push_back(std::isnormal(scale) ? 1 / scale : 0);
    channels->each([&](int64_t position, int64_t channel, float weight) {
      codes[position] = nearest_code(weight * inverses[channel]) ^ offset;
    });
  };
  const auto write_scales = [=](std::span<std::byte> bytes) {
    std::memcpy(bytes.data(), channels->scales().data(), bytes.size());
  };
  return {{type, weights.shape, {}, Constant{.recipe = write_codes}},
          {DType::F32, {weights.shape[axis]}, {}, Constant{.recipe = write_scales}}};
}

}  // namespace sureshot
