#include "cli/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace sureshot::cli {

void print_table(std::string_view alignment, const std::vector<Row>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += fmt::format(fmt::runtime(alignment[i] == '<' ? "{:<{}}  " : "{:>{}}  "), printable(row[i]),
                          widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

std::string summarize_nodes(const artifact::Kernel& kernel) {
  if (kernel.nodes.empty()) return "";
  if (kernel.nodes.size() == 1) return kernel.nodes.front();
  return fmt::format("{} +{}", kernel.nodes.front(), kernel.nodes.size() - 1);
}

std::string label_of(const artifact::Kernel& kernel, const artifact::Manifest& manifest) {
  std::string label = kernel.name;
  if (kernel.target > 0) label += " on " + manifest.better_targets[kernel.target - 1].name;
  if (const std::optional<Case>& when = kernel.when) {
    const bool has_top = !when->size.is_open() || when->range.max < when->size.most();
    label +=
        fmt::format(" for {} in {}..{}", printable(to_string(when->size)),
                    std::max<int64_t>(when->range.min, 0), has_top ? std::to_string(when->range.max) : "");
  }
  return label;
}

}  // namespace sureshot::cli
