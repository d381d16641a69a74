#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace sureshot::tuner {

/// Rows of features, one after the other.
struct Table {
  size_t columns = 0;
  std::vector<float> cells;

  size_t rows() const { return cells.size() / columns; }
};

/// Gradient-boosted trees that correct a margin, through XGBoost's C API. One thread does all the work, so
/// that results are reproducible and a forked child does not hang.
class Booster {
 public:
  struct Examples {
    Table features;
    std::vector<float> margins;
    std::vector<float> labels;
    std::vector<float> weights;
  };

  struct Growth {
    int trees = 0;
    int depth = 0;
    double rate = 0.06;       ///< the share of what is left to learn that each tree takes on
    double least_weight = 4;  ///< of the examples in a leaf
  };

  /// With `start`, the new trees are added to a copy of its own.
  static Booster train(const Examples& examples, const Growth& growth, const Booster* start = nullptr);
  static Booster load(std::span<const uint8_t> bytes);
  std::vector<uint8_t> save() const;

  /// What to add to each row's margin.
  std::vector<float> corrections(const Table& features) const;

 private:
  explicit Booster(void* handle);

  std::shared_ptr<void> handle_;
};

}  // namespace sureshot::tuner
