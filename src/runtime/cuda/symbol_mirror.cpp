#include "runtime/cuda/symbol_mirror.h"

#include <algorithm>

namespace sureshot::cuda {
namespace {

constexpr size_t kSnapshots = 256;

}  // namespace

SymbolMirror::SymbolMirror(const Stream& stream, std::span<int64_t> on_host, DevicePointer on_device)
    : stream_(stream), on_host_(on_host), on_device_(on_device), snapshots_(kSnapshots * on_host.size()) {
  latest_.reserve(on_host.size());
}

void SymbolMirror::reset() {
  latest_.clear();
  used_ = 0;
}

void SymbolMirror::send() {
  if (std::ranges::equal(latest_, on_host_)) return;
  if (used_ == snapshots_.size()) {
    stream_.wait();
    used_ = 0;
  }
  const std::span snapshot = std::span(snapshots_).subspan(used_, on_host_.size());
  used_ += snapshot.size();
  std::ranges::copy(on_host_, snapshot.begin());
  latest_.assign(on_host_.begin(), on_host_.end());
  stream_.upload(on_device_, std::as_bytes(snapshot));
}

void SymbolMirror::fetch() {
  stream_.download(std::as_writable_bytes(on_host_), on_device_);
  stream_.wait();
  latest_.assign(on_host_.begin(), on_host_.end());
  used_ = 0;
}

}  // namespace sureshot::cuda
