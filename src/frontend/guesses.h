#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "graph/builder.h"

namespace sureshot::frontend {

/// Choices between two ways to import a node, of which only the nodes after it can tell the right one.
class Guesses {
 public:
  /// Whether the way that was tried first has failed. Choices of one name go the same way.
  bool is_reversed(const std::string& name);

  /// Calls `attempt`. While that is refused, it takes back what was built and tries other ways for the
  /// guesses that it made, the latest first. If none helps, the first refusal stands.
  void search(Builder& builder, const std::function<void()>& attempt);

 private:
  bool advance(size_t first, const std::set<std::string>& settled);

  std::vector<std::string> made_;
  std::set<std::string> reversed_;
  int retries_ = 0;
};

}  // namespace sureshot::frontend
