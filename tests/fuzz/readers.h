#pragma once

#include <random>
#include <string>

#include "support/bytes.h"

namespace sureshot::test {

/// A way in for files, with what follows it.
struct Reader {
  std::string_view name;
  void (*read)(const Bytes&);
  std::string (*mutate)(std::string_view, std::mt19937&);

  /// False for a refusal, which is a fine result. Any other exception, like a crash, is a finding.
  bool accepts(std::string_view file) const;
};

const Reader& reader_named(std::string_view name);

}  // namespace sureshot::test
