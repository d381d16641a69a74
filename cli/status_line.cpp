#include "cli/status_line.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace sureshot::cli {
namespace {

constexpr const char* kWipe = "\r\x1b[K";

}  // namespace

StatusLine::~StatusLine() {
  if (is_shown_) std::fputs(kWipe, stderr);
}

void StatusLine::show(std::string_view text) {
  if (Clock::now() < due_ || isatty(STDERR_FILENO) == 0) return;
  due_ = Clock::now() + std::chrono::milliseconds(100);
  is_shown_ = true;
  fmt::print(stderr, "{}{}{}", kWipe, prefix_, text);
}

Watcher StatusLine::watcher() {
  return [this](std::string_view stage, size_t done, size_t total) {
    show(total == 0 ? std::string(stage) : fmt::format("{}, {} %", stage, 100 * done / total));
  };
}

}  // namespace sureshot::cli
