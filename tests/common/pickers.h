#pragma once

#include "pipeline/picker.h"
#include "te/attention.h"
#include "te/transform.h"
#include "tests/common/random.h"

namespace sureshot::test {

class RandomPicker : public Picker {
 public:
  explicit RandomPicker(Random& random) : random_(random) {}

  std::vector<Pick> rank(const te::Kernel&, const Space& space) override {
    return {{space.sample(1, random_.engine).at(0)}};
  }
  std::string description() const override { return "chance"; }

 private:
  Random& random_;
};

/// Has attention merged, and Winograd's algorithm chosen with a tile that follows from the kernels alone.
class BiasedJudge : public Picker {
 public:
  std::vector<Pick> rank(const te::Kernel& kernel, const Space&) override {
    if (te::match_attention(kernel)) return {{{}, 0}};
    const bool is_direct = kernel.program.stages.front().reduced.size() > 1 && !te::match_transform(kernel);
    return {{{},
             is_direct
                 ? 1e9
                 : 1 + static_cast<double>(kernel.program.stages.front().body.fingerprint().low % 100)}};
  }
  std::string description() const override { return "bias"; }
};

}  // namespace sureshot::test
