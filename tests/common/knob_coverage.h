#pragma once

#include <fmt/format.h>

#include <map>
#include <set>

#include "schedule/space.h"

namespace sureshot::test {

/// Which knobs a test's schedules have tried, so that it cannot pass by missing one.
class KnobCoverage {
 public:
  using Names = std::set<std::string>;

  void note(const Space& space, const Point& point) {
    sketches_.emplace(space.sketch());
    for (size_t i = 0; i < point.size(); ++i) {
      const Knob& knob = space.knobs()[i];
      has_moved_[fmt::format("{}.{}", space.sketch(), knob.name)] |= point[i] != knob.values.front();
    }
  }

  /// Those of these sketches' knobs that never left their first value, and the sketches that never came up.
  Names missed(std::span<const Sketch> sketches) const {
    Names names;
    for (const Sketch& sketch : sketches) {
      if (!sketches_.contains(std::string(sketch.name))) names.emplace(sketch.name);
      for (const auto& [name, has_moved] : has_moved_) {
        if (!has_moved && name.starts_with(fmt::format("{}.", sketch.name))) names.insert(name);
      }
    }
    return names;
  }

 private:
  Names sketches_;
  std::map<std::string, bool> has_moved_;
};

}  // namespace sureshot::test
