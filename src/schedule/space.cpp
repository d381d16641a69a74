#include "schedule/space.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace sureshot {

Lowered finish(loop::Writer writer, std::map<int, te::Packing> packings) {
  for (const auto& [operand, packing] : packings) writer.resize(operand, packing.elements());
  return {std::move(writer).finish(), std::move(packings)};
}

Schedule Space::schedule_at(const Point& point) const {
  Schedule schedule{std::string(sketch_), version_};
  for (size_t i = 0; i < knobs_.size(); ++i) schedule.knobs.emplace(knobs_[i].name, point[i]);
  return schedule;
}

std::optional<Point> Space::point_of(const Schedule& schedule) const {
  if (schedule.sketch != sketch_ || schedule.version != version_) return std::nullopt;
  Point point;
  size_t found = 0;
  for (const Knob& knob : knobs_) {
    const auto given = schedule.knobs.find(std::string(knob.name));
    found += given != schedule.knobs.end() ? 1 : 0;
    point.push_back(given != schedule.knobs.end() ? given->second : knob.values.front());
    if (std::ranges::count(knob.values, point.back()) == 0) return std::nullopt;
  }
  return found == schedule.knobs.size() && is_valid(point) ? std::optional(point) : std::nullopt;
}

std::vector<Point> Space::sample(size_t count, std::mt19937_64& random) const {
  uint64_t size = 1;
  for (const Knob& knob : knobs_) size *= knob.values.size();

  // A Fisher-Yates shuffle of the points' numbers that keeps only the entries which it has moved. It uses the
  // generator's own output, since the standard's distributions differ between libraries.
  std::unordered_map<uint64_t, uint64_t> moved;
  const auto entry = [&](uint64_t i) -> uint64_t& { return moved.try_emplace(i, i).first->second; };
  std::vector<Point> points;
  for (uint64_t drawn = 0; drawn < size && points.size() < count; ++drawn) {
    uint64_t& chosen = entry(drawn + random() % (size - drawn));
    uint64_t number = std::exchange(chosen, entry(drawn));
    Point point;
    for (const Knob& knob : knobs_) {
      point.push_back(knob.values[number % knob.values.size()]);
      number /= knob.values.size();
    }
    if (is_valid(point)) points.push_back(std::move(point));
  }
  return points;
}

std::vector<Point> Space::neighbours(const Point& point) const {
  std::vector<Point> points;
  for (size_t i = 0; i < knobs_.size(); ++i) {
    Point other = point;
    for (const int64_t value : knobs_[i].values) {
      other[i] = value;
      if (value != point[i] && is_valid(other)) points.push_back(other);
    }
  }
  return points;
}

std::vector<int64_t> doublings(int64_t first, int64_t enough, int64_t most) {
  std::vector<int64_t> values{first};
  while (values.back() < std::min(enough, most)) values.push_back(2 * values.back());
  return values;
}

std::vector<int64_t> up_to(std::vector<int64_t> values, int64_t most) {
  std::erase_if(values, [limit = std::max(most, values.front())](int64_t value) { return value > limit; });
  return values;
}

std::vector<int64_t> optional_switch(bool possible) { return up_to({0, 1}, possible ? 1 : 0); }

}  // namespace sureshot
