#pragma once

namespace sureshot::tuner {

/// While it lives, no other process of this machine times a kernel. It does not wait for ever.
class MachineLock {
 public:
  MachineLock();
  MachineLock(const MachineLock&) = delete;
  MachineLock& operator=(const MachineLock&) = delete;
  ~MachineLock();

 private:
  int file_;
};

}  // namespace sureshot::tuner
