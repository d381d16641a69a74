#pragma once

#include <string>
#include <string_view>

#include "schedule/schedule.h"
#include "target/target.h"
#include "te/kernel.h"

namespace sureshot::tuner {

/// One timing. It holds no features, so those can change without measuring again.
struct Record {
  te::Kernel kernel;
  Schedule schedule;
  Target target;
  int threads = 1;
  double microseconds = 0;
  bool emulated = false;  ///< a rehearsal, whose time means nothing
};

/// One line of JSON, without its end; docs/tuner.md gives the format.
std::string to_line(const Record& record);
Record parse_record(std::string_view line);

}  // namespace sureshot::tuner
