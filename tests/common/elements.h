#pragma once

#include <cstring>
#include <vector>

#include "support/bytes.h"

namespace sureshot::test {

template <typename T = float>
std::vector<T> elements_of(const Bytes& bytes) {
  std::vector<T> elements(bytes.size() / sizeof(T));
  if (!elements.empty()) std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

}  // namespace sureshot::test
