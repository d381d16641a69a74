#include "support/dtype.h"

#include <array>

namespace sureshot {
namespace {

struct Entry {
  std::string_view name;
  int64_t size;
};

// In the order of the enumeration.
constexpr std::array<Entry, 13> kTypes{{{"bool", 1},
                                        {"int8", 1},
                                        {"int16", 2},
                                        {"int32", 4},
                                        {"int64", 8},
                                        {"uint8", 1},
                                        {"uint16", 2},
                                        {"uint32", 4},
                                        {"uint64", 8},
                                        {"float32", 4},
                                        {"float64", 8},
                                        {"float16", 2},
                                        {"bfloat16", 2}}};

}  // namespace

int64_t size_of(DType type) { return kTypes.at(static_cast<size_t>(type)).size; }

std::string_view name_of(DType type) { return kTypes.at(static_cast<size_t>(type)).name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace sureshot
