#include "schedule/space.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_map>
#include <utility>

#include "support/error.h"

namespace sureshot {

Lowered finish(loop::Writer writer, std::map<int, te::Packing> packings) {
  for (const auto& [operand, packing] : packings) writer.resize(operand, packing.elements());
  return {std::move(writer).finish(), std::move(packings)};
}

size_t Space::position_of(std::string_view knob) const {
  const size_t position = std::ranges::find(knobs_, knob, &Knob::name) - knobs_.begin();
  CHECK(position < knobs_.size()) << "the " << sketch_ << " sketch has no knob " << knob;
  return position;
}

bool Space::hold(std::string_view knob, int64_t value) {
  if (std::ranges::count(values_of(knob), value) == 0) return false;
  knobs_[position_of(knob)].values = {value};
  holds_a_knob_ = true;
  return true;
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

Point Space::point_at(const Schedule& schedule) const {
  std::optional<Point> point = point_of(schedule);
  if (!point) refuse("{} is not a schedule of this kernel", to_string(schedule));
  return *std::move(point);
}

uint64_t Space::combinations() const {
  uint64_t count = 1;
  for (const Knob& knob : knobs_) count *= knob.values.size();
  return count;
}

Point Space::numbered(uint64_t number) const {
  Point point;
  point.reserve(knobs_.size());
  for (const Knob& knob : knobs_) {
    point.push_back(knob.values[number % knob.values.size()]);
    number /= knob.values.size();
  }
  return point;
}

int64_t Space::size() const {
  int64_t count = 0;
  for (uint64_t number = combinations(); number-- > 0;) count += is_valid(numbered(number)) ? 1 : 0;
  return count;
}

std::vector<Point> Space::sample(size_t count, std::mt19937_64& random) const {
  const uint64_t size = combinations();

  // A Fisher-Yates shuffle of the points' numbers that keeps only the entries which it has moved. It uses the
  // generator's own output, since the standard's distributions differ between libraries.
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<uint64_t, uint64_t> moved(&memory);
  const auto entry = [&](uint64_t i) -> uint64_t& { return moved.try_emplace(i, i).first->second; };
  std::vector<Point> points;
  for (uint64_t drawn = 0; drawn < size && points.size() < count; ++drawn) {
    uint64_t& chosen = entry(drawn + random() % (size - drawn));
    Point point = numbered(std::exchange(chosen, entry(drawn)));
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

Point Space::mutate(const Point& point, std::mt19937_64& random) const {
  constexpr int kMostAttempts = 16;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    Point other = point;
    const size_t knob = random() % other.size();
    other[knob] = knobs_[knob].values[random() % knobs_[knob].values.size()];
    if (other != point && is_valid(other)) return other;
  }
  return point;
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
