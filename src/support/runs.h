#pragma once

#include <functional>
#include <span>
#include <vector>

namespace sureshot {

/// Cuts a sequence wherever the key of its elements changes.
template <typename T, typename Key>
std::vector<std::span<T>> runs_of(std::span<T> all, Key key) {
  std::vector<std::span<T>> runs;
  for (size_t begin = 0, end = 0; begin < all.size(); begin = end) {
    while (end < all.size() && std::invoke(key, all[end]) == std::invoke(key, all[begin])) ++end;
    runs.push_back(all.subspan(begin, end - begin));
  }
  return runs;
}

}  // namespace sureshot
