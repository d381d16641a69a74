#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "support/text.h"

namespace sureshot::cli {

void calibrate(CalibrateRequest request, const std::string& output) {
  const bool is_watched = isatty(STDERR_FILENO) != 0;
  int64_t total = 0;
  request.report = [&](int64_t timings, double seconds_left) {
    total = timings;
    if (is_watched)
      fmt::print(stderr, "\r{} timings, {:.0f} s left \r", timings, std::max(seconds_left, 0.0));
  };
  fmt::print(stderr, "timing kernels for {} minutes; keep the machine otherwise idle\n", request.minutes);
  toolchain().calibrate(request, output);
  fmt::print(stderr, "wrote {} from {} timings; give it to --predictor\n", printable(output), total);
}

}  // namespace sureshot::cli
