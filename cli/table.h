#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "artifact/manifest.h"

namespace sureshot::cli {

using Row = std::vector<std::string>;

/// Prints printable columns. `alignment` has a '<' or a '>' for each.
void print_table(std::string_view alignment, const std::vector<Row>& rows);

/// A kernel's source nodes in brief, such as "/layer1/conv +2".
std::string summarize_nodes(const artifact::Kernel& kernel);

/// A kernel's name, with the target and the sizes that it is for, unless it is for all.
std::string label_of(const artifact::Kernel& kernel, const artifact::Manifest& manifest);

}  // namespace sureshot::cli
