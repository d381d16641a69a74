#pragma once

#include "options/options.h"
#include "toolchain/api/toolchain.h"

namespace sureshot::toolchain {

/// From a model to its artifact: resolves the options, imports the model, and hands the driver a picker.
CompileReport compile(const ModelSource& model, const CompileOptions& options, const std::string& destination,
                      const PickerCallback& callback);

}  // namespace sureshot::toolchain
