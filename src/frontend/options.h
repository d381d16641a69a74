#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/bytes.h"

namespace sureshot::frontend {

struct ImportOptions {
  std::map<std::string, std::vector<int64_t>> shapes;  ///< by input name: `--shape`
  std::map<std::string, int64_t> dims;                 ///< by symbol name: `--dim`
  std::vector<std::string> outputs;                    ///< in place of the model's own: `--output`
  std::map<std::string, Bytes> values;  ///< by input name: one is built in only if it decides a shape
};

}  // namespace sureshot::frontend
