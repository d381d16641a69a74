#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace sureshot::onnx {

struct ImportOptions {
  std::map<std::string, std::vector<int64_t>> shapes;  ///< by input name: `--shape`
  std::map<std::string, int64_t> dims;                 ///< by symbol name: `--dim`
  std::vector<std::string> outputs;                    ///< in place of the model's own: `--output`
};

/// Turns a serialised ONNX model into a graph whose weights stay where they lie, in `model` or in its
/// external files. `path` names the model in messages, and external data is looked for beside it.
Graph import_model(const Bytes& model, const std::filesystem::path& path, const ImportOptions& options);

}  // namespace sureshot::onnx
