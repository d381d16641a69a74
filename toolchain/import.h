#pragma once

#include "graph/graph.h"
#include "toolchain/api/toolchain.h"

namespace sureshot::toolchain {

/// With the importer of whichever format the model has.
Graph import(const ModelSource& model, const CompileOptions& options);

/// What an ONNX model declares, as JSON.
std::string outline_of(const ModelSource& model);

}  // namespace sureshot::toolchain
