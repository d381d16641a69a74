#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "memory/partial_plan.h"

namespace sureshot::memory {

enum class Verdict { Fits, Impossible, Undecided };

struct Finding {
  Verdict verdict;
  std::vector<int64_t> offsets;  ///< if it fits; each is a sum of sizes
};

/// An exact search: given the steps, it finds a plan within a capacity or proves that there is none.
///
/// It goes depth first through the choices of a `PartialPlan`. From a dead end it jumps back to the last
/// choice that had a part in it, so stretches of time that no unplaced buffer links are solved apart. An
/// early mistake can still cost more than any budget, so it often starts afresh, with other preferences and
/// in the sections where it has failed most.
class ExactSearch {
 public:
  /// Takes memory for each conflict.
  explicit ExactSearch(std::vector<Buffer> buffers);

  /// Counts `steps` down, and gives up when none is left.
  Finding fit(int64_t capacity, int64_t& steps);

 private:
  Preferences preferences_for(int64_t attempt);
  Verdict descend(PartialPlan& plan, int64_t dead_ends, const int64_t& steps);

  Problem problem_;
  std::vector<int64_t> peaks_;  // for each buffer, the most bytes in a section of its life
  std::vector<double> blame_;   // for each section, the dead ends in it; old ones count less
  std::minstd_rand random_;
};

}  // namespace sureshot::memory
