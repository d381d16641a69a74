#pragma once

#include "graph/builder.h"
#include "options/options.h"
#include "support/bytes.h"

namespace sureshot::frontend {

/// The user's options, and what comes with the model.
struct ImportOptions : CompileOptions {
  std::map<std::string, Bytes> offers;  ///< values by input name: one is built in only if it decides a shape
  bool has_file = true;                 ///< if not, its path is only a name, and no other file may be read
  Threads threads = Threads::Few;
};

}  // namespace sureshot::frontend
