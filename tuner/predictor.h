#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "schedule/space.h"
#include "tuner/booster.h"

namespace sureshot::tuner {

/// Predicts a schedule's time: for each sketch, trees that correct the logarithm of the analytical estimate.
struct Predictor {
  struct Model {
    int sketch_version = 0;
    std::vector<std::string> features;
    Booster trees;
  };

  std::string description;
  std::map<std::string, Model, std::less<>> models;  ///< by sketch

  /// Null if it has no model for the sketch, or one for another version or other features.
  const Model* model_for(const Space& space, const Analysis& analysis) const;
};

/// The one that is built in.
const Predictor& shipped_predictor();

/// docs/tuner.md gives the format.
Predictor read_predictor(const std::filesystem::path& path);
void write_predictor(const std::filesystem::path& path, const Predictor& predictor);

/// Microseconds on one thread. Without a model, the analytical estimates.
std::vector<double> predict(const Predictor::Model* model, std::span<const Analysis> analyses);

void append_row(Table& table, const Analysis& analysis);

}  // namespace sureshot::tuner
