#pragma once

#include <optional>
#include <vector>

#include "support/dim.h"

namespace sureshot {

/// A tensor that a state keeps from run to run. An input is its present value, and an output its next.
struct KeptTensor {
  /// The axis that lies outermost in memory, in both; the others follow in their order. So rows along it are
  /// appended, overwritten and cut off without moving any other, and no stride depends on the capacity.
  int row_axis = 0;
  bool has_length = false;    ///< runs append rows, and `truncate` cuts them off
  bool is_recurrent = false;  ///< it has no length, yet depends on earlier runs, so it cannot be taken back

  bool operator==(const KeptTensor&) const = default;
};

/// What a segment does to a kept tensor, with the symbols as they are when the segment begins. A run comes to
/// just one of these for each tensor.
///
/// In place, its launches write the bytes from `begin` up to `end` of the input's buffer, which must first be
/// made that long. Otherwise they fill the first `end` bytes of the output's, which then takes its place; but
/// an output with no elements leaves the tensor as it was.
struct StateWrite {
  int segment = 0;
  int tensor = 0;
  bool in_place = false;
  Dim begin;
  Dim end;

  bool operator==(const StateWrite&) const = default;
};

/// The kept tensors are a model's last inputs and its last outputs, in this order.
struct StateLayout {
  std::vector<KeptTensor> tensors;
  std::vector<StateWrite> writes;

  bool operator==(const StateLayout&) const = default;
};

}  // namespace sureshot
