#pragma once

#include <span>
#include <vector>

#include "pipeline/pipeline.h"

namespace sureshot {

/// How large a storage must be when a segment begins that writes it.
struct Room {
  int segment = 0;
  Dim bytes;

  bool operator==(const Room&) const = default;
};

/// Those of the launches that write one storage. An assignment to a variable asks only for what it writes:
/// the storage's own size also covers the other arm of a branch, where it may be absurd.
std::vector<Room> rooms_of(const Storage& storage, std::span<const Launch* const> writers);

}  // namespace sureshot
