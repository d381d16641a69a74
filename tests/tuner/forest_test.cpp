#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/files.h"
#include "tuner/boosting.h"

namespace sureshot::tuner {
namespace {

using testing::FloatNear;
using testing::Pointwise;

/// A step along the first feature, a smaller one along the second, and another where that is missing.
float truth(float first, float second) {
  return (first < 3 ? -1.0F : 2.0F) + (std::isnan(second) ? 5.0F : second < 2 ? 0.0F : 0.5F);
}

Examples grid() {
  Examples examples{.features = {.columns = 2}};
  for (int first = 0; first < 41; ++first) {
    for (const float second : {0.0F, 1.0F, 2.0F, 3.0F, NAN}) {
      examples.features.cells.insert(examples.features.cells.end(), {static_cast<float>(first % 7), second});
      examples.labels.push_back(truth(static_cast<float>(first % 7), second));
    }
  }
  examples.margins.assign(examples.labels.size(), 0);
  examples.weights.assign(examples.labels.size(), 1);
  return examples;
}

TEST(Forest, GivesWhatItWasGrownForAtThresholdsAndMissingValues) {
  const Examples examples = grid();
  const Forest forest = grow(examples, {.trees = 200, .depth = 4, .rate = 0.3});
  EXPECT_THAT(forest.corrections(examples.features), Pointwise(FloatNear(0.01F), examples.labels));
  EXPECT_EQ(Forest::from_bytes(forest.bytes()).corrections(examples.features),
            forest.corrections(examples.features));
}

TEST(Forest, AddsUpWithAnother) {
  const Examples examples = grid();
  const Forest forest = grow(examples, {.trees = 5, .depth = 3});
  std::vector<float> twice = forest.corrections(examples.features);
  for (float& correction : twice) correction *= 2;
  EXPECT_THAT((Forest() + forest + forest).corrections(examples.features),
              Pointwise(FloatNear(1e-5F), twice));
}

TEST(Forest, RefusesATreeThatIsCutShort) {
  const std::vector<uint8_t> bytes = grow(grid(), {.trees = 5, .depth = 3}).bytes();
  for (const size_t missing : {1, 6})
    EXPECT_THAT([&] { Forest::from_bytes(std::span(bytes).first(bytes.size() - missing)); },
                test::IsRefused("cut short"));
}

}  // namespace
}  // namespace sureshot::tuner
