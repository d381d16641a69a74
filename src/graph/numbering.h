#pragma once

#include <map>
#include <string>

#include "graph/graph.h"

namespace sureshot {

/// Gives values that are computed alike from the same inputs the same number.
class Numbering {
 public:
  int number_of(const Graph& graph, ValueId id);

 private:
  int number_of_leaf(const Graph& graph, ValueId id);
  int intern(std::string form) { return forms_.emplace(std::move(form), forms_.size()).first->second; }

  std::map<std::string, int> forms_;
  std::map<ValueId, int> numbers_;
};

}  // namespace sureshot
