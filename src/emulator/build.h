#pragma once

#include <memory>
#include <string>
#include <vector>

#include "emulator/block.h"

namespace sureshot::emulator {

/// A kernel that has been built for the host and loaded.
class HostKernel {
 public:
  /// Builds with `c++` from the PATH. `name` is the kernel's in the source.
  HostKernel(const std::string& source, const std::string& name);

  const std::vector<Operand>& operands() const { return operands_; }
  /// Runs the block's present thread, given the address of each argument.
  void run(Block& block, void* const* arguments) const { enter_(&block, arguments); }

 private:
  std::shared_ptr<void> library_;
  void (*enter_)(Block*, void* const*) = nullptr;
  std::vector<Operand> operands_;
};

}  // namespace sureshot::emulator
