#pragma once

#include <array>

#include "support/arithmetic.h"

namespace sureshot {

/// How much longer than an even share of equal tasks the busiest thread works, averaged over CPUs of 1 to 16
/// cores.
inline double imbalance_of(int64_t tasks) {
  struct Machine {
    int64_t cores;
    double share;
  };
  constexpr std::array<Machine, 5> kMachines{{{1, 0.40}, {2, 0.38}, {4, 0.14}, {8, 0.06}, {16, 0.02}}};
  double factor = 0;
  for (const auto& [cores, share] : kMachines) factor += share * round_up(tasks, cores) / tasks;
  return factor;
}

}  // namespace sureshot
