#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "schedule/cuda/work.h"
#include "tuner/predictor.h"

namespace sureshot::tuner {

/// A timing of somebody else's kernel.
struct BorrowedTiming {
  std::string family;   ///< of cards that are left out together, since they ran the same schedules
  std::string problem;  ///< timings with the same one are of one shape on one card
  Gpu gpu;
  cuda::Work work;
  double microseconds = 0;
};

/// How the five favourites do on a family that the trees have not seen: the best time over each one's,
/// averaged.
struct HeldOutScore {
  std::string family;
  int64_t problems = 0;
  double random = 0;
  std::vector<double> by_trust;  ///< for each of `kTrusts`; the first is the estimate alone
};

inline constexpr std::array kTrusts{0.0, 0.25, 0.5, 0.75, 1.0};

struct Borrowing {
  Predictor predictor;
  double trust = 0;
  std::vector<HeldOutScore> scores;
};

/// Trains on the features that all GPU kernels have. The trees count with the trust that gains most over the
/// estimate on the families left out, among those that lose on none by more than a tie.
Borrowing borrow(std::span<const BorrowedTiming> timings);

}  // namespace sureshot::tuner
