#pragma once

#include <array>

#include "support/arithmetic.h"

namespace sureshot {

/// How much longer than an even share of equal tasks the busiest thread works. Where the cores are not
/// known, and so are 0, it is an average over CPUs of 1 to 16.
inline double imbalance_of(int64_t tasks, int64_t known_cores) {
  if (known_cores > 0) return static_cast<double>(round_up(tasks, known_cores)) / static_cast<double>(tasks);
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
