#pragma once

#include "tuner/forest.h"

namespace sureshot::tuner {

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

/// Has XGBoost grow trees whose corrections bring the margins near to the labels. One thread does all the
/// work, so that the result is reproducible.
Forest grow(const Examples& examples, const Growth& growth);

}  // namespace sureshot::tuner
