#include "tuner/perturb.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "te/resize.h"
#include "te/visit.h"

namespace sureshot::tuner {
namespace {

// Larger kernels behave alike, and only take longer to time.
constexpr int64_t kMostSteps = 600'000'000;   // of one stage
constexpr int64_t kMostElements = 5'000'000;  // of one operand

/// An axis shorter than this, such as an image's three colours, defines the layer and keeps its extent.
/// Longer axes never shrink below it.
constexpr int64_t kShortestFree = 5;

/// An axis whose extent may change.
struct FreeAxis {
  int number = 0;
  int64_t extent = 0;
  int64_t granule = 1;
  bool is_width = false;

  /// The extent that it can have which is nearest to this one.
  int64_t near(double wanted) const {
    const int64_t fewest = -(extent - kShortestFree) / granule;
    const int64_t steps = std::llround((wanted - static_cast<double>(extent)) / static_cast<double>(granule));
    return extent + std::max(steps, fewest) * granule;
  }
};

/// The result's innermost axis, and the reduced axes that run along an input's.
std::set<int> widths_of(const te::Kernel& kernel) {
  const auto innermost = [](const te::Operand& operand) {
    std::vector<int> order = te::arrangement_of(operand).order;
    while (order.size() > 1 && operand.shape[order.back()] == 1) order.pop_back();
    return order.back();
  };
  const te::Stage& last = kernel.program.stages.back();
  std::set<int> widths;
  if (!last.axes.empty()) widths.insert(last.axes[innermost(kernel.output)]);
  for (const te::Stage& stage : kernel.program.stages) {
    for (const te::Expr& load : te::find_all(stage.body, te::Op::Load)) {
      if (load.args().empty()) continue;
      for (const int axis : te::variables_in(load.arg(innermost(kernel.inputs[load.id()])))) {
        if (std::ranges::count(stage.reduced, axis) > 0) widths.insert(axis);
      }
    }
  }
  return widths;
}

std::vector<FreeAxis> free_axes(const te::Kernel& kernel) {
  const std::vector<int64_t> granules = te::granules_of(kernel);
  const std::set<int> widths = widths_of(kernel);
  std::vector<FreeAxis> axes;
  for (int axis = 0; axis < granules.size(); ++axis) {
    const int64_t extent = kernel.program.extents[axis].value();
    if (granules[axis] > 0 && extent >= kShortestFree)
      axes.push_back({axis, extent, granules[axis], widths.contains(axis)});
  }
  return axes;
}

double most_steps(const te::Program& program, std::span<const int64_t> extents) {
  double most = 0;
  for (const te::Stage& stage : program.stages) {
    double steps = 1;
    for (const int axis : stage.axes) steps *= static_cast<double>(extents[axis]);
    for (const int axis : stage.reduced) steps *= static_cast<double>(extents[axis]);
    most = std::max(most, steps);
  }
  return most;
}

bool has_large_input(const te::Kernel& kernel, bool constant) {
  return std::ranges::any_of(kernel.inputs, [&](const te::Operand& input) {
    return input.constant == constant && input.span() > kMostElements;
  });
}

bool is_affordable(const te::Kernel& kernel) {
  return most_steps(kernel.program, values_of(kernel.program.extents)) <= kMostSteps &&
         kernel.output.span() <= kMostElements && !has_large_input(kernel, false) &&
         !has_large_input(kernel, true);
}

/// The axes to shorten next, all of one extent.
std::vector<FreeAxis> axes_to_shrink(const te::Kernel& kernel) {
  constexpr int64_t kPlenty = 128;  // of pixels: enough for whole tiles and for many tasks
  std::vector<FreeAxis> axes = free_axes(kernel);
  std::erase_if(axes, [](const FreeAxis& axis) { return axis.near(0) == axis.extent; });
  const std::vector<int>& result = kernel.program.stages.back().axes;
  std::vector<FreeAxis> sides;
  int64_t pixels = 1;
  for (const FreeAxis& axis : axes) {
    const bool is_batch = result.size() > 2 && axis.number == result.front();
    if (axis.is_width || is_batch) continue;
    sides.push_back(axis);
    pixels = std::min(pixels * axis.extent, kPlenty + 1);
  }
  if (pixels > kPlenty && !has_large_input(kernel, true)) axes = sides;
  if (axes.empty()) return {};
  const int64_t longest = std::ranges::max(axes, {}, &FreeAxis::extent).extent;
  std::erase_if(axes, [&](const FreeAxis& axis) { return axis.extent != longest; });
  return axes;
}

/// The largest power of two that divides an extent, up to `most`.
int64_t roundness(int64_t extent, int64_t most) { return std::gcd(extent, most); }

}  // namespace

te::Kernel with_nearby_sizes(const te::Kernel& kernel, std::mt19937_64& random) {
  constexpr double kSpread = 0.3;     // the standard deviation of a factor's logarithm
  constexpr double kApart = 0.25;     // the share of draws in which equal extents part
  constexpr double kUnrounded = 0.1;  // the share of widths that become any number
  constexpr int kAttempts = 8;

  const std::vector<FreeAxis> axes = free_axes(kernel);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const bool apart = std::bernoulli_distribution(kApart)(random);
    std::vector<int64_t> extents = values_of(kernel.program.extents);
    std::map<std::pair<int64_t, bool>, double> drawn;
    for (const FreeAxis& axis : axes) {
      const bool rounds = axis.is_width && !std::bernoulli_distribution(kUnrounded)(random);
      const auto multiple = static_cast<double>(rounds ? roundness(axis.extent, 8 << random() % 3) : 1);
      const double scaled =
          static_cast<double>(axis.extent) * std::lognormal_distribution(0.0, kSpread)(random);
      const double own = std::max(std::round(scaled / multiple), 1.0) * multiple;
      const double shared = drawn.try_emplace({axis.extent, axis.is_width}, own).first->second;
      extents[axis.number] = axis.near(apart ? own : shared);
    }
    if (std::optional<te::Kernel> result = te::resized(kernel, extents)) return std::move(*result);
  }
  return kernel;
}

te::Kernel with_uniform_sizes(const te::Kernel& kernel, std::mt19937_64& random) {
  // What the shipped prior spans, but for its outliers.
  constexpr double kWidest = 2048;
  constexpr double kLongest = 256;
  constexpr int kAttempts = 1000;  // few convolutions in those ranges are affordable

  const std::vector<FreeAxis> axes = free_axes(kernel);
  std::vector<int64_t> extents = values_of(kernel.program.extents);
  for (int attempt = 0; attempt < kAttempts && !axes.empty(); ++attempt) {
    for (const FreeAxis& axis : axes) {
      std::uniform_real_distribution<double> range(kShortestFree, axis.is_width ? kWidest : kLongest);
      extents[axis.number] = axis.near(range(random));
    }
    if (most_steps(kernel.program, extents) > kMostSteps) continue;
    if (std::optional<te::Kernel> result = te::resized(kernel, extents); result && is_affordable(*result))
      return std::move(*result);
  }
  return kernel;
}

std::optional<te::Kernel> affordable(te::Kernel kernel) {
  constexpr double kKept = 0.85;     // of an extent, in each step
  constexpr int64_t kRoundest = 32;  // a width stays a multiple of the widest tile, if it is one
  while (!is_affordable(kernel)) {
    const std::vector<FreeAxis> axes = axes_to_shrink(kernel);
    if (axes.empty()) return std::nullopt;
    std::vector<int64_t> extents = values_of(kernel.program.extents);
    for (FreeAxis axis : axes) {
      if (axis.granule == 1 && axis.is_width && axis.extent > kRoundest)
        axis.granule = roundness(axis.extent, kRoundest);
      extents[axis.number] =
          std::min(axis.near(static_cast<double>(axis.extent) * kKept), axis.extent - axis.granule);
    }
    std::optional<te::Kernel> smaller = te::resized(kernel, extents);
    if (!smaller) return std::nullopt;
    kernel = std::move(*smaller);
  }
  return kernel;
}

double work_of(const te::Kernel& kernel) {
  constexpr double kWorkOfAnElement = 10;  // what a core does in the time that it takes to fetch one
  Dim elements = element_count(kernel.output.shape);
  for (const te::Operand& input : kernel.inputs) elements = elements + element_count(input.shape);
  return most_steps(kernel.program, values_of(kernel.program.extents)) +
         kWorkOfAnElement * static_cast<double>(elements.value());
}

}  // namespace sureshot::tuner
