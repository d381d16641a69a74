#pragma once

#include <optional>
#include <set>

#include "driver/picker.h"
#include "tuner/api/toolchain.h"
#include "tuner/predictor.h"

namespace sureshot::tuner {

/// Picks the schedule with the least predicted time, allowing for how well its tasks spread over cores.
///
/// For each sketch it asks the first of its predictors that is not stale for it, or else the analytical
/// estimate.
class PredictingPicker : public Picker {
 public:
  explicit PredictingPicker(std::vector<Predictor> predictors) : predictors_(std::move(predictors)) {}

  std::vector<Pick> rank(const te::Kernel& kernel, const Space& space) override;
  std::string description() const override;

  /// One for each sketch for which the first predictor was stale.
  std::vector<std::string> warnings() const { return {warnings_.begin(), warnings_.end()}; }

 private:
  const Predictor::Model* model_for(const Space& space, const Analysis& analysis);

  std::vector<Predictor> predictors_;
  std::set<std::string> warnings_;
};

/// Picks the schedule that a user's function scores lowest. Predicted times are the analytical estimates.
class ScoringPicker : public Picker {
 public:
  explicit ScoringPicker(Scorer scorer) : scorer_(std::move(scorer)) {}

  std::vector<Pick> rank(const te::Kernel& kernel, const Space& space) override;
  std::string description() const override { return "a picker given by the caller"; }

 private:
  Scorer scorer_;
};

}  // namespace sureshot::tuner
