#pragma once

#include <filesystem>

#include "frontend/options.h"
#include "graph/graph.h"

namespace sureshot::tensorflow {

/// Turns a frozen GraphDef into a graph whose weights stay where they lie. `path` names it in messages.
///
/// Its placeholders are the inputs; one with a default is that default, unless it is given a shape. Unless
/// the options name others, the outputs are those of the nodes that nothing reads.
Graph import_model(const Bytes& model, const std::filesystem::path& path,
                   const frontend::ImportOptions& options);

}  // namespace sureshot::tensorflow
