#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "schedule/space.h"

namespace sureshot {

/// Which sketches a compile may pick from. A GPU is seldom at hand, so some of its sketches have never been
/// timed. A CPU takes its newest.
struct Repertoire {
  std::set<std::string, std::less<>> timed;  ///< those that the predictor has trees for
  bool untimed = false;                      ///< the others are allowed too
  bool measures = false;                     ///< and the picks are timed, so all can be compared

  bool allows(const Sketch& sketch) const { return untimed || timed.contains(sketch.name); }

  /// Those of a kernel's spaces, given oldest first, whose predicted times decide among them: the untimed
  /// ones, if they are allowed and a newer sketch is among them; else the timed ones; else the oldest.
  std::vector<std::unique_ptr<Space>> contenders(std::vector<std::unique_ptr<Space>> spaces) const;
};

}  // namespace sureshot
