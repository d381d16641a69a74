#pragma once

#include <sureshot/runtime.h>

#include <span>
#include <vector>

#include "artifact/manifest.h"

namespace sureshot::runtime {

/// The inputs that a caller has given, without those whose values were built in. If they have
/// their data, it refuses one of those that holds another value. It allocates only if there are such.
class UsedInputs {
 public:
  UsedInputs(const artifact::Manifest& manifest, std::span<const sureshot_tensor> given, bool has_data);

  operator std::span<const sureshot_tensor>() const { return has_built_in_ ? std::span(others_) : given_; }

 private:
  std::span<const sureshot_tensor> given_;
  std::vector<sureshot_tensor> others_;
  bool has_built_in_ = false;
};

}  // namespace sureshot::runtime
