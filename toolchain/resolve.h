#pragma once

#include "driver/compile.h"
#include "tuner/predictor.h"
#include "tuner/search.h"

/// Finds what the names and paths among the options stand for, and refuses what does not go together.
namespace sureshot::toolchain {

/// One target, or CPUs with commas between them; the least able first.
std::vector<Target> targets_named(const std::string& list);

/// It has no judge yet.
CompileJob job_for(const CompileOptions& options, std::vector<Target> targets);

/// An empty name stands for the usual search.
tuner::Optimizer optimizer_named(const std::string& name);

/// The one at `path`, unless that is empty, and then the shipped one for this kind of target.
std::vector<tuner::Predictor> predictors_of(const std::string& path, const Target& target);

}  // namespace sureshot::toolchain
