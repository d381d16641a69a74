#pragma once

#include <string>

#include "artifact/manifest.h"
#include "cli/table.h"

namespace sureshot::cli {

/// One HTML page about an artifact. It has no script and fetches nothing. `summary` is rows of a label and a
/// text.
std::string page_of(const std::string& title, const std::vector<Row>& summary,
                    const artifact::Manifest& manifest);

}  // namespace sureshot::cli
