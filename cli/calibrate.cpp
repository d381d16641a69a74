#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/status_line.h"
#include "support/text.h"

namespace sureshot::cli {

void calibrate(const CalibrateOptions& options, const std::string& output) {
  int64_t total = 0;
  fmt::print(stderr, "timing kernels for {} minutes; keep the machine otherwise idle\n", options.minutes);
  {
    StatusLine status;
    toolchain::api::calibrate(options, output, [&](int64_t timings, double seconds_left) {
      total = timings;
      status.show(fmt::format("{} timings, {:.0f} s left", timings, std::max(seconds_left, 0.0)));
    });
  }
  fmt::print(stderr, "wrote {} from {} timings; give it to --predictor\n", printable(output), total);
}

}  // namespace sureshot::cli
