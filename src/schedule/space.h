#pragma once

#include <map>
#include <optional>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "loop/writer.h"
#include "schedule/schedule.h"
#include "te/packing.h"

namespace sureshot {

struct Sketch {
  std::string_view name;
  int version = 0;  ///< it changes when the same knobs would give other code
};

struct Knob {
  std::string_view name;
  /// Those worth trying for this kernel. At fixed sizes, the first values of all knobs make a valid schedule.
  /// The first is what a record holds for a knob that is newer than the record.
  std::vector<int64_t> values;
};

/// A value for each knob of a space, in their order.
using Point = std::vector<int64_t>;

/// What arithmetic alone says about a schedule.
struct Analysis {
  struct Feature {
    template <typename Number>
    Feature(std::string_view name, Number value) : name(name), value(static_cast<double>(value)) {}

    std::string_view name;
    double value = 0;
  };

  void add(std::initializer_list<Feature> more) { features.insert(features.end(), more); }
  /// These come last.
  void add_for_types(std::initializer_list<Feature> more) {
    add(more);
    type_features += more.size();
  }

  double estimate_us = 0;         ///< with the weights cold: on one thread of a CPU, or on the whole of a GPU
  std::optional<int64_t> tasks;   ///< that a CPU's threads will share
  std::vector<Feature> features;  ///< the same names for every schedule of a sketch
  double unrolled = 0;            ///< the multiply-adds in one turn of a product's innermost loop, on a CPU
  size_t type_features = 0;       ///< how many of the last ones concern only narrow kernels
};

struct Lowered {
  loop::Function function;
  std::map<int, te::Packing> packings;  ///< by operand; the other constants stay as they are
};

/// Ends a function whose constants are laid out as `packings` say.
Lowered finish(loop::Writer writer, std::map<int, te::Packing> packings);

/// What a kernel's surroundings ask of its schedule on a CPU.
struct Limits {
  int64_t scratch_bytes = INT64_MAX;  ///< only the smallest schedules of a kernel may take more
  int64_t padding_bytes = INT64_MAX;  ///< that a panel wider than a vector may add to the weights
  int64_t panel_granule = 1;          ///< in bytes: other targets, with wider vectors, share the weights
  int64_t cores = 0;                  ///< that will share its tasks: 1 within a strip, and 0 if not known

  auto operator<=>(const Limits&) const = default;
};

/// The kinds of a CPU's kernels that a predictor may have trees of their own for.
enum class Arithmetic : uint8_t {
  Plain,
  Narrow,  ///< it has numbers of fewer than 32 bits
  Dot,     ///< and one instruction multiplies and adds several of them, as only some CPUs can
};

/// The schedules that one sketch offers for one kernel on one target.
class Space {
 public:
  virtual ~Space() = default;

  virtual bool is_valid(const Point& point) const = 0;
  virtual Analysis analyze(const Point& point) const = 0;
  virtual Lowered lower(const Point& point) const = 0;

  std::string_view sketch() const { return sketch_; }
  int version() const { return version_; }
  const std::vector<Knob>& knobs() const { return knobs_; }

  /// The knob that decides how weights are packed, if one does.
  virtual std::optional<std::string_view> layout_knob() const { return std::nullopt; }
  const std::vector<int64_t>& values_of(std::string_view knob) const {
    return knobs_[position_of(knob)].values;
  }
  int64_t value_at(const Point& point, std::string_view knob) const { return point[position_of(knob)]; }
  /// Leaves a knob only one of its values. False if it lacks that one.
  bool hold(std::string_view knob, int64_t value);

  Arithmetic arithmetic() const { return arithmetic_; }
  void set_arithmetic(Arithmetic arithmetic) { arithmetic_ = arithmetic; }

  bool holds_a_knob() const { return holds_a_knob_; }
  const Limits& limits() const { return limits_; }
  void restrict_to(const Limits& limits) { limits_ = limits; }

  Schedule schedule_at(const Point& point) const;
  /// Nothing if the schedule is of another sketch or version, or is not valid here.
  std::optional<Point> point_of(const Schedule& schedule) const;
  /// Refuses such a schedule.
  Point point_at(const Schedule& schedule) const;

  /// The number of valid points. It tries every one.
  int64_t size() const;
  /// Distinct valid points, drawn uniformly: `count` of them, or all that there are.
  std::vector<Point> sample(size_t count, std::mt19937_64& random) const;
  /// The valid points that differ from `point` in one knob.
  std::vector<Point> neighbours(const Point& point) const;
  /// One of those at random, or the same point if none turns up.
  Point mutate(const Point& point, std::mt19937_64& random) const;

 protected:
  explicit Space(const Sketch& sketch) : sketch_(sketch.name), version_(sketch.version) {}
  void set_knobs(std::vector<Knob> knobs) { knobs_ = std::move(knobs); }

 private:
  size_t position_of(std::string_view knob) const;
  /// Points, valid or not, are numbered from 0 to `combinations`.
  uint64_t combinations() const;
  Point numbered(uint64_t number) const;

  std::string_view sketch_;
  int version_;
  std::vector<Knob> knobs_;
  Limits limits_;
  bool holds_a_knob_ = false;
  Arithmetic arithmetic_ = Arithmetic::Plain;
};

/// `first`, doubled again and again until it reaches `enough` or `most`.
std::vector<int64_t> doublings(int64_t first, int64_t enough, int64_t most);
/// Those of `values` that are at most `most`, and always the first.
std::vector<int64_t> up_to(std::vector<int64_t> values, int64_t most);
/// Off, and on if that is possible.
std::vector<int64_t> optional_switch(bool possible);

}  // namespace sureshot
