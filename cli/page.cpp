#include "cli/page.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/script_lines.h"
#include "support/embedded.h"
#include "support/json.h"
#include "support/text.h"

SURESHOT_EMBEDDED(page_style)

namespace sureshot::cli {
namespace {

using artifact::Manifest;

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    result += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return result;
}

/// Steps run to the right, and offsets upwards.
class ArenaChart {
 public:
  explicit ArenaChart(const Manifest& manifest) : manifest_(manifest) {
    for (const artifact::Tenant& tenant : manifest.arena_map)
      steps_ = std::max(steps_, static_cast<double>(tenant.last_step) + 1);
    for (const artifact::Kernel& kernel : manifest.kernels)
      steps_ = std::max(steps_, static_cast<double>(kernel.step) + 1);
  }

  std::string svg() const {
    return fmt::format(
        R"(<svg viewBox="0 0 1100 400" role="img" aria-label="The arena's buffers, by step and offset">{}{}{}</svg>)",
        axes(), tenants(), bound());
  }

 private:
  static constexpr double kLeft = 80, kWidth = 1000, kBottom = 365, kHeight = 340;

  double x_of(double step) const { return kLeft + kWidth * step / steps_; }
  double y_of(double offset) const {
    return kBottom - kHeight * offset / static_cast<double>(manifest_.arena_bytes);
  }

  std::string axes() const {
    std::string text;
    for (int quarter = 0; quarter <= 4; ++quarter) {
      const int64_t offset = manifest_.arena_bytes / 4 * quarter;
      text += fmt::format(
          R"(<path class="grid" d="M{0} {1:.1f}h{2}"/><text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4}</text>)",
          kLeft, y_of(static_cast<double>(offset)), kWidth, kLeft - 8, describe_bytes(offset));
    }
    const double stride = std::ceil(steps_ / 12);
    for (int tick = 0; tick * stride < steps_; ++tick) {
      text += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}{:.0f}</text>)",
                          x_of(tick * stride + 0.5), kBottom + 20, tick == 0 ? "step " : "", tick * stride);
    }
    return text;
  }

  std::string tenants() const {
    constexpr int kShades = 4;
    std::string text;
    int count = 0;
    for (const auto& [name, offset, bytes, first_step, last_step] : manifest_.arena_map) {
      const double left = x_of(static_cast<double>(first_step));
      const double top = y_of(static_cast<double>(offset) + static_cast<double>(bytes));
      text += fmt::format(R"(
<rect class="shade{}" x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}"><title>{}
{} at offset {}, steps {} to {}</title></rect>)",
                          count++ % kShades, left, top, x_of(static_cast<double>(last_step) + 1) - left,
                          y_of(static_cast<double>(offset)) - top, escaped(name), describe_bytes(bytes),
                          offset, first_step, last_step);
    }
    return text;
  }

  std::string bound() const {
    return fmt::format(
        R"(<path class="bound" d="M{0} {1:.1f}h{2}"/><text class="bound" x="{3}" y="{1:.1f}" dy="-7" text-anchor="end">lower bound, {4}</text>)",
        kLeft, y_of(static_cast<double>(manifest_.arena_lower_bound_bytes)), kWidth, kLeft + kWidth,
        describe_bytes(manifest_.arena_lower_bound_bytes));
  }

  const Manifest& manifest_;
  double steps_ = 1;
};

std::string arena_section(const Manifest& manifest) {
  if (manifest.arena_bytes == 0 || manifest.arena_map.empty())
    return "<p>No tensor lies between the kernels.</p>\n";
  return fmt::format(
      "<p>Each box is a buffer, from the step that first writes it to the last that reads it. Point at one "
      "for "
      "its node.{}</p>\n{}\n",
      manifest.open_plan ? " This is at the usual sizes: each run places the buffers for its own." : "",
      ArenaChart(manifest).svg());
}

std::string script_section(const Manifest& manifest) {
  std::string text;
  for (const std::string& line : lines_of_script(manifest)) text += escaped(line) + "\n";
  return text.empty() ? "" : fmt::format("<h2>A run</h2>\n<pre>{}</pre>\n", text);
}

/// The first line, which opens to show the others.
std::string folded(const std::string& brief, const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += fmt::format("<div>{}</div>", escaped(line));
  return lines.size() < 2 ? text
                          : fmt::format("<details><summary>{}</summary>{}</details>", escaped(brief), text);
}

std::string words_of(const nlohmann::json& schedule) {
  std::string text = schedule.value("sketch", "");
  const nlohmann::json knobs = schedule.value("knobs", nlohmann::json::object());
  for (const auto& [knob, value] : knobs.items()) text += fmt::format(" {}={}", knob, value.dump());
  return text;
}

std::string schedule_cell(const artifact::Kernel& kernel) {
  const nlohmann::json schedule = nlohmann::json::parse(kernel.schedule);
  std::vector<std::string> lines;
  for (const nlohmann::json& part : schedule.value("parts", nlohmann::json::array({schedule})))
    lines.push_back(words_of(part));
  return folded(words_of(schedule), lines);
}

/// A time that was predicted for one size of a range says nothing of the rate at the largest.
std::string rate_cells(const artifact::Kernel& kernel, double peak_gflops) {
  if (!kernel.flops.is_constant() || kernel.predicted_us <= 0) return "<td><td>";
  const double gflops = static_cast<double>(kernel.flops.value()) / kernel.predicted_us / 1e3;
  return fmt::format("<td>{:.1f}<td>{}", gflops,
                     peak_gflops > 0 ? fmt::format("{:.0f} %", 100 * gflops / peak_gflops) : "");
}

std::string kernels_section(const Manifest& manifest) {
  std::vector<artifact::Kernel> kernels = manifest.kernels;
  std::erase_if(kernels,
                [&](const auto& kernel) { return kernel.target != std::ssize(manifest.better_targets); });
  if (kernels.empty()) return "<p>There are none.</p>\n";
  std::ranges::stable_sort(kernels, std::greater(), &artifact::Kernel::predicted_us);

  std::string rows;
  for (const artifact::Kernel& kernel : kernels) {
    std::string name = escaped(label_of(kernel, manifest));
    for (const std::string& types : kernel.types) name += fmt::format("<div>{}</div>", escaped(types));
    const double length =
        kernel.predicted_us > 0 ? 100 * kernel.predicted_us / kernels.front().predicted_us : 0;
    rows += fmt::format(
        R"(<tr><td>{}<td>{}<td>{:.1f}<td><div class="bar" style="width:{:.1f}%"></div>{}<td>{}<td>{}
)",
        kernel.step, name, kernel.predicted_us, length, rate_cells(kernel, manifest.peak_gflops),
        folded(summarize_nodes(kernel), kernel.nodes), schedule_cell(kernel));
  }
  return fmt::format(
      R"(<p>The longest first. Times are predicted, {}; <code>sureshot bench --profile</code> measures them.
The peak, {:.0f} GFLOP/s, {}.</p>
<table>
<tr><th>step<th>kernel<th>µs<th><th>GFLOP/s<th>of peak<th>nodes<th>schedule
{}</table>
)",
      manifest.cuda ? "for the whole GPU" : "for one thread", manifest.peak_gflops,
      manifest.cuda
          ? "follows from its cores and clock"
          : "is what is predicted for a large matrix product in float32; narrower products may exceed it",
      rows);
}

}  // namespace

std::string page_of(const std::string& title, const std::vector<Row>& summary, const Manifest& manifest) {
  std::string facts;
  for (const Row& row : summary)
    facts += fmt::format("<dt>{}</dt><dd>{}</dd>\n", escaped(row[0]), escaped(row[1]));
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>
{1}</style>
<h1>{0}</h1>
<dl>
{2}</dl>
{5}<h2>The arena</h2>
{3}<h2>Kernels</h2>
{4}</html>
)",
                     escaped(title), embedded_page_style(), facts, arena_section(manifest),
                     kernels_section(manifest), script_section(manifest));
}

}  // namespace sureshot::cli
