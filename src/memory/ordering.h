#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

namespace sureshot::memory {

/// The indices of `priorities`, from the highest to the lowest. Equal ones keep their order.
template <typename T>
std::vector<int> highest_first(const std::vector<T>& priorities) {
  std::vector<int> order(priorities.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int i) -> const T& { return priorities[i]; });
  return order;
}

}  // namespace sureshot::memory
