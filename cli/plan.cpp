#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "cli/buffer_table.h"
#include "cli/commands.h"
#include "cli/csv.h"
#include "cli/flags.h"
#include "memory/planner.h"
#include "memory/timeline.h"
#include "memory/verify.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

// A capacity is a must, and is worth a longer wait than the last few bytes are.
constexpr int64_t kStepsForBound = 1'000'000'000;
constexpr int64_t kStepsForCapacity = 5'000'000'000;
// Beyond this many the budget shrinks in proportion, since a huge search succeeds soon or not at all.
constexpr int64_t kBuffersAtFullBudget = 2000;

int64_t parse_capacity(const std::string& text) {
  int64_t bytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bytes);
  if (error != std::errc() || end != text.data() + text.size() || bytes < 0) {
    throw UsageError(
        fmt::format("--capacity is {}; give bytes in plain digits, such as 1048576", in_quotes(text)));
  }
  return bytes;
}

memory::Effort effort_for(std::span<const memory::Buffer> buffers, std::optional<int64_t> capacity) {
  const bool may_fit =
      capacity && *capacity >= memory::peak_live_bytes(buffers, memory::timeline_of(buffers));
  const int64_t steps = may_fit ? kStepsForCapacity : kStepsForBound;
  return {capacity, steps * kBuffersAtFullBudget / std::max(std::ssize(buffers), kBuffersAtFullBudget)};
}

/// A time becomes the number of starts before it, which keeps every conflict and fits in an int.
std::vector<memory::Buffer> buffers_of(const BufferTable& table) {
  std::vector<int64_t> starts;
  for (const BufferTable::Row& row : table.rows) starts.push_back(row.lower);
  std::ranges::sort(starts);
  const auto starts_before = [&](int64_t time) {
    return static_cast<int>(std::ranges::lower_bound(starts, time) - starts.begin());
  };

  std::vector<memory::Buffer> buffers;
  for (const BufferTable::Row& row : table.rows) {
    buffers.push_back({row.size, starts_before(row.lower), starts_before(row.upper) - 1});
  }
  return buffers;
}

[[noreturn]] void refuse_capacity(const std::string& path, int64_t capacity, const memory::Plan& plan) {
  std::string reason = "the search gave up, so one may exist";
  if (capacity < plan.lower_bound_bytes) {
    reason = fmt::format("it is proved impossible, since {} bytes are live at once", plan.lower_bound_bytes);
  } else if (capacity < plan.least_possible_bytes) {
    reason =
        fmt::format("it is proved impossible, since every plan needs {} or more", plan.least_possible_bytes);
  }
  refuse("{}: found no plan within {} bytes; {}. The best height found is {} bytes", printable(path),
         capacity, reason, plan.arena_bytes);
}

void warn_of_surprises(const BufferTable& table) {
  for (const std::string& column : table.other_columns) {
    fmt::print(stderr, "warning: the column {} is copied, but has no effect on the plan\n",
               in_quotes(column));
  }
  const auto has_formula = [](const BufferTable::Row& row) {
    return looks_like_formula(row.id) || std::ranges::any_of(row.others, looks_like_formula);
  };
  if (const auto row = std::ranges::find_if(table.rows, has_formula); row != table.rows.end()) {
    fmt::print(
        stderr,
        "warning: text that a spreadsheet would take for a formula is written after an apostrophe, first "
        "in the row of {}\n",
        in_quotes(row->id));
  }
}

}  // namespace

void plan(const PlanOptions& options) {
  std::optional<int64_t> capacity;
  if (options.capacity) capacity = parse_capacity(*options.capacity);
  const BufferTable table = read_buffer_table(options.buffers);
  AtomicFile output(options.output);  // a wrong path should not wait for the search

  const std::vector<memory::Buffer> buffers = buffers_of(table);
  const memory::Plan plan = memory::plan_arena(buffers, table.alignment, effort_for(buffers, capacity));
  memory::verify(buffers, plan);
  if (capacity && plan.arena_bytes > *capacity) refuse_capacity(options.buffers, *capacity, plan);

  const std::string text = format_buffer_table(table, plan.offsets);
  output.append(std::as_bytes(std::span(text)));
  output.commit();
  warn_of_surprises(table);
  fmt::print("{}: {} buffers, height {} bytes, lower bound {}{}\n", printable(options.output), buffers.size(),
             plan.arena_bytes, plan.lower_bound_bytes,
             plan.arena_bytes == plan.least_possible_bytes ? " (optimal)" : "");
}

}  // namespace sureshot::cli
