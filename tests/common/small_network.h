#pragma once

#include <gtest/gtest.h>

#include "driver/compile.h"
#include "pipeline/plan_storages.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {

/// Builds a network with random weights, and takes it through the passes.
class SmallNetwork : public testing::Test {
 protected:
  Tensor input(const Shape& shape) {
    return builder.input("x" + std::to_string(builder.graph().inputs.size()), DType::F32, shape);
  }

  static constexpr int64_t kChannel = int64_t{128} * 128 * 4;  // the bytes of one channel of `image`
  Tensor image() { return input({1, 3, 128, 128}); }
  Tensor thumbnail(int64_t channels) { return input({1, channels, 9, 9}); }

  Tensor weights(const Shape& shape) {
    return builder.constant(DType::F32, shape, random_.elements(DType::F32, element_count(shape).value()));
  }

  Tensor conv(const Tensor& x, int64_t channels, int64_t taps = 3, int64_t stride = 1) {
    const ops::Window window{.size = taps, .stride = stride, .pad_before = taps / 2, .pad_after = taps / 2};
    return ops::conv(x, weights({channels, x.dim(1), taps, taps}), std::nullopt, {window, window}, 1);
  }

  Tensor norm(const Tensor& x) {
    const Shape each{x.dim(1)};
    return ops::batch_norm(x, weights(each), weights(each), weights(each), ops::abs(weights(each)), 1);
  }

  Pipeline pipeline_of(const Tensor& output, Goal goal = Goal::Speed) {
    builder.output("y", output);
    return prepare(builder.graph(), {.options = {.optimize = goal}}).pipeline;
  }

  std::vector<Launch> launches(const std::vector<Tensor>& outputs) {
    for (const Tensor& output : outputs) builder.output(std::to_string(output.id()), output);
    return prepare(builder.graph(), {}).pipeline.launches;
  }

  static int64_t bound_of(const Pipeline& pipeline) {
    return plan_storages(pipeline.storages, Storage::Kind::Arena, pipeline.launches).lower_bound_bytes;
  }

  Builder builder;

 private:
  Random random_{0};
};

}  // namespace sureshot::test
