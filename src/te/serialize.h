#pragma once

#include <nlohmann/json_fwd.hpp>

#include "te/kernel.h"

namespace sureshot::te {

/// A kernel as tuning records keep it; docs/tuner.md gives the format. Equal kernels give equal JSON.
void to_json(nlohmann::json& json, const Kernel& kernel);
void from_json(const nlohmann::json& json, Kernel& kernel);

}  // namespace sureshot::te
