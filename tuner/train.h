#pragma once

#include <map>
#include <span>

#include "tuner/predictor.h"
#include "tuner/records.h"

namespace sureshot::tuner {

struct Training {
  Predictor predictor;
  std::map<std::string, int64_t> used;  ///< records, by sketch
  int64_t stale = 0;                    ///< records whose schedule today's sketches do not have
};

/// Fits a predictor. The same records in the same order give the same trees.
Training train(std::span<const Record> records, Machine machine);

/// Only the fast end of a kernel's schedules is ever picked, so errors there count most.
double weight_of(double microseconds, double best);
void add_example(Booster::Examples& examples, const Analysis& analysis, double microseconds, double best);

}  // namespace sureshot::tuner
