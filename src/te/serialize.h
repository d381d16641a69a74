#pragma once

#include <nlohmann/json_fwd.hpp>

#include "te/kernel.h"

namespace sureshot::te {

/// A kernel as tuning records keep it; docs/tuner.md gives the format. Equal kernels give equal JSON.
void to_json(nlohmann::json& json, const Kernel& kernel);
void from_json(const nlohmann::json& json, Kernel& kernel);

/// Gives the value of a function that is no `Op`, or nothing if the name is not one of its own.
using Functions = std::function<std::optional<Expr>(std::string_view name, std::span<const Expr> args)>;

/// A stage's body, and its reducer, in that format.
Expr parse_body(const nlohmann::json& nodes, const Functions& functions = {});
Reducer parse_reducer(const std::string& name);

}  // namespace sureshot::te
