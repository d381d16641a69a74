#include "cli/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "artifact/pace.h"
#include "cli/bench_inputs.h"
#include "cli/table.h"

namespace sureshot::cli {
namespace {

constexpr double kFar = 2;            // times a prediction, or its part
constexpr double kLeastShare = 0.01;  // of the run, for a mark to matter

/// Unknown for a kernel whose sizes or trips the run decides.
std::optional<double> flops_of(const artifact::Kernel& kernel, const artifact::Manifest& manifest,
                               std::span<const int64_t> symbols) {
  const bool repeats = std::ranges::any_of(loops_of(manifest.script), [&](const Interval& body) {
    return body.min <= kernel.segment && kernel.segment <= body.max;
  });
  if (repeats || is_set_by_run(kernel.flops, manifest)) return std::nullopt;
  return static_cast<double>(kernel.flops.evaluate(symbols));
}

bool has_run(const artifact::Kernel& kernel, const artifact::Manifest& manifest,
             std::span<const int64_t> symbols, double microseconds) {
  if (kernel.target != best_target(manifest)) return false;
  const bool is_unsure = kernel.when && is_set_by_run(kernel.when->size, manifest);
  if (kernel.when && !is_unsure && !kernel.when->holds(symbols)) return false;
  return microseconds > 0 || !(is_unsure || has_control_flow(manifest.script));
}

/// Predictions are for one thread and the usual sizes, so they are scaled to the run's. There is none for a
/// kernel whose work the run decides.
const char* mark_of(const artifact::Kernel& kernel, const Profile& profile, double microseconds) {
  const artifact::Work work = artifact::work_of(kernel);
  if (!flops_of(kernel, profile.manifest, profile.symbols) || is_set_by_run(work.amount, profile.manifest) ||
      work.pace.nanoseconds_each == 0)
    return "";
  const double expected = kernel.predicted_us * static_cast<double>(work.amount.evaluate(profile.symbols)) /
                          static_cast<double>(std::max<int64_t>(work.amount.typical(), 1));
  return microseconds > kFar * expected                     ? "slow"
         : microseconds * profile.threads * kFar < expected ? "fast"
                                                            : "";
}

}  // namespace

void print_profile(const Profile& profile) {
  const auto& [manifest, symbols, microseconds, threads] = profile;
  const std::vector<artifact::Kernel>& kernels = manifest.kernels;
  const double total_us = std::reduce(microseconds.begin(), microseconds.end());
  std::vector<Row> rows{{"step", "kernel", "time us", "share", "predicted us", "", "GFLOP/s", "nodes"}};
  const auto add_row = [&](const std::string& step, const artifact::Kernel& kernel, double us,
                           std::optional<double> flops, const char* mark) {
    const std::string rate = flops ? fmt::format("{:.1f}", us > 0 ? *flops / us / 1e3 : 0) : "";
    rows.push_back({step, kernel.name, fmt::format("{:.1f}", us),
                    fmt::format("{:.1f}%", total_us > 0 ? 100 * us / total_us : 0),
                    fmt::format("{:.1f}", kernel.predicted_us), mark, rate, summarize_nodes(kernel)});
  };

  std::vector<size_t> by_cost(kernels.size());
  std::iota(by_cost.begin(), by_cost.end(), 0);
  std::ranges::stable_sort(by_cost, std::greater(), [&](size_t i) { return profile.microseconds[i]; });
  artifact::Kernel total{.name = "total"};
  std::optional<double> total_flops = 0;
  for (const size_t i : by_cost) {
    const double us = microseconds[i];
    if (!has_run(kernels[i], manifest, symbols, us)) continue;
    const std::optional<double> flops = flops_of(kernels[i], manifest, symbols);
    add_row(std::to_string(kernels[i].step), kernels[i], us, flops,
            us >= kLeastShare * total_us ? mark_of(kernels[i], profile, us) : "");
    total_flops = total_flops && flops ? std::optional(*total_flops + *flops) : std::nullopt;
    total.predicted_us += kernels[i].predicted_us;
  }
  add_row("", total, total_us, total_flops, "");
  print_table("><>>><><", rows);
}

}  // namespace sureshot::cli
