#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace sureshot::memory {

/// An array that knows its least value, at O(log n) for each change. It may not be empty.
template <typename T>
class Tournament {
 public:
  Tournament(size_t size, const T& value) : nodes_(2 * size, value) {}

  const T& least() const { return nodes_[1]; }

  void set(size_t index, const T& value) {
    size_t node = nodes_.size() / 2 + index;
    nodes_[node] = value;
    for (; node > 1; node /= 2) {
      const T& winner = std::min(nodes_[node], nodes_[node ^ 1]);
      if (nodes_[node / 2] == winner) break;
      nodes_[node / 2] = winner;
    }
  }

 private:
  std::vector<T> nodes_;  // node i is the lesser of 2i and 2i + 1; the second half is the array
};

}  // namespace sureshot::memory
