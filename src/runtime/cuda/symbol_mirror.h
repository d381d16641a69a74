#pragma once

#include <span>
#include <vector>

#include "runtime/cuda/stream.h"

namespace sureshot::cuda {

/// Keeps the device's copy of a run's symbols equal to the host's, in the order of a stream.
///
/// A copy that is queued may read its source much later, when a loop on the host is many trips ahead. So each
/// takes a snapshot of its own, and the host waits only when it has used them all.
class SymbolMirror {
 public:
  /// Its arguments outlive it.
  SymbolMirror(const Stream& stream, std::span<int64_t> on_host, DevicePointer on_device);

  /// With the stream idle, as a run begins.
  void reset();
  /// For the launches that follow, unless the device has these values already. The first of them must not
  /// overlap with earlier work, as kernels read their symbols before they wait.
  void send();
  /// Waits for the stream, and takes over what its kernels have set.
  void fetch();

 private:
  const Stream& stream_;
  std::span<int64_t> on_host_;
  DevicePointer on_device_;
  std::vector<int64_t> latest_;  // what the device will have; empty if that is not known
  std::vector<int64_t> snapshots_;
  size_t used_ = 0;  // of their elements
};

}  // namespace sureshot::cuda
