#pragma once

#include "support/dim.h"
#include "support/error.h"

namespace sureshot {

/// A refusal of a size that has to be a constant, but is a formula. An importer adds how to fix its symbols.
class Undecided : public UserError {
 public:
  explicit Undecided(const Dim& size)
      : UserError(fmt::format("the size {} must be known when compiling, but only a run decides it",
                              to_string(size))),
        symbols(symbols_in(size)) {}

  std::set<int> symbols;
};

}  // namespace sureshot
