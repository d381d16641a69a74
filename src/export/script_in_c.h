#pragma once

#include <functional>
#include <string>
#include <vector>

#include "artifact/manifest.h"

/// A manifest's script as statements of C, over an array `symbols`, and the functions `size_div`, `size_min`
/// and `size_max` that a project's form defines.
namespace sureshot::project {

using Lines = std::vector<std::string>;

std::string formula_in_c(const Dim& formula);

/// In the present run, so 0 if the kernel is for other sizes.
std::string tasks_in_c(const artifact::Kernel& kernel);

/// The body of a function. It begins by giving the symbols their first values, and returns `failure` where a
/// requirement does not hold.
std::string script_in_c(const artifact::Manifest& manifest, const std::string& failure,
                        const std::function<Lines(int segment)>& run);

}  // namespace sureshot::project
