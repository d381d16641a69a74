#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "schedule/space.h"
#include "target/target.h"
#include "tuner/forest.h"

namespace sureshot::tuner {

/// Predicts a schedule's time: for each sketch, trees that correct the logarithm of the analytical estimate.
struct Predictor {
  struct Model {
    int sketch_version = 0;
    std::vector<std::string> features;  ///< the first of the sketch's, or all
    std::optional<Forest> trees;        ///< without them, the estimate stands
    double trust = 1;                   ///< the share of their correction that counts
  };

  std::string description;
  /// By `name_for`. Timing one kind of arithmetic so changes no pick for another, and a kind that has no
  /// model takes the plain one.
  std::map<std::string, Model, std::less<>> models;
  std::set<int64_t> vector_bytes;  ///< of the CPUs that it has timings from; empty if that is not known

  /// The sketch's name, with a suffix unless the arithmetic is plain.
  static std::string name_for(std::string_view sketch, Arithmetic arithmetic);

  /// Null if it has no model for the sketch, or one for another version, other features or older types.
  const Model* model_for(const Space& space, const Analysis& analysis) const;
};

/// The predictor as it counts for a target. On a CPU with vectors of another width than it has seen, a search
/// would find the tiles for which its trees are most wrong, so the estimate counts for more.
Predictor as_trusted_on(Predictor predictor, const Target& target);

enum class Machine : uint8_t { Cpu, Gpu };

/// The ones that are built in.
const Predictor& shipped_predictor(Machine machine);

/// The GPU's sketches for which one of the predictors has trees that are not stale.
std::set<std::string, std::less<>> timed_sketches(std::span<const Predictor> predictors);

/// docs/tuner.md gives the format.
Predictor read_predictor(const std::filesystem::path& path);
std::vector<uint8_t> to_bytes(const Predictor& predictor);
void write_predictor(const std::filesystem::path& path, const Predictor& predictor);

/// Microseconds. Without a model, the analytical estimates.
std::vector<double> predict(const Predictor::Model* model, std::span<const Analysis> analyses);

std::vector<std::string> feature_names(const Analysis& analysis);
void append_row(Table& table, std::span<const Analysis::Feature> features);

}  // namespace sureshot::tuner
