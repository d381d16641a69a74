#pragma once

#include <filesystem>

#include "frontend/options.h"
#include "graph/graph.h"

namespace sureshot::onnx {

/// Turns a serialised ONNX model into a graph whose weights stay where they lie, in `model` or in its
/// external files. `path` names the model in messages, and external data is looked for beside it.
Graph import_model(const Bytes& model, const std::filesystem::path& path,
                   const frontend::ImportOptions& options);

}  // namespace sureshot::onnx
