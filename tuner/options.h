#pragma once

#include "driver/compile.h"
#include "tuner/api/toolchain.h"
#include "tuner/predictor.h"
#include "tuner/search.h"

/// Checks what the user asked for, and turns it into the compiler's terms.
namespace sureshot::tuner {

CompileOptions options_of(const CompileRequest& request, const Target& target);

/// An empty name stands for the usual search.
Optimizer optimizer_named(const std::string& name);

Graph import(const CompileRequest& request);
std::string outline_of(const CompileRequest& request);

/// The one at `path`, unless that is empty, and then the shipped one for this kind of target.
std::vector<Predictor> predictors_of(const std::string& path, const Target& target);

/// One target, or CPUs with commas between them; the least able first.
std::vector<Target> targets_named(const std::string& list);

}  // namespace sureshot::tuner
