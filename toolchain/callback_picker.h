#pragma once

#include "pipeline/picker.h"
#include "target/target.h"
#include "toolchain/api/toolchain.h"

namespace sureshot::toolchain {

/// Picks the schedule that a user's function scores lowest, or finds by a search of its own. Predicted times
/// are the analytical estimates.
class CallbackPicker : public Picker {
 public:
  CallbackPicker(PickerCallback callback, Target target)
      : callback_(std::move(callback)), target_(std::move(target)) {}

  std::vector<Pick> rank(const te::Kernel& kernel, const Space& space) override;
  std::string description() const override { return "a picker given by the caller"; }

 private:
  PickerCallback callback_;
  Target target_;
};

}  // namespace sureshot::toolchain
