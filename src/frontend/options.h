#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/dim.h"

namespace sureshot::frontend {

/// A size, or a range of them.
struct Sizes : Interval {
  Sizes(int64_t only = 0) : Interval{only, only} {}
  Sizes(Interval range) : Interval(range) {}
};

struct ImportOptions {
  std::map<std::string, std::vector<Sizes>> shapes;  ///< by input name: `--shape`
  std::map<std::string, Sizes> dims;                 ///< by symbol name: `--dim`
  std::vector<std::string> outputs;                  ///< in place of the model's own: `--output`
  std::map<std::string, Bytes> values;  ///< by input name: one is built in only if it decides a shape
  bool has_file = true;                 ///< if not, its path is only a name, and no other file may be read
};

}  // namespace sureshot::frontend
