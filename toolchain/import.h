#pragma once

#include "graph/graph.h"
#include "target/target.h"
#include "toolchain/api/toolchain.h"

namespace sureshot::toolchain {

/// With the importer of whichever format the model has. Sorts, scans and scatters suit the kind of target.
Graph import(const ModelSource& model, const CompileOptions& options, const Target& target);

/// What an ONNX model declares, as JSON.
std::string outline_of(const ModelSource& model);

}  // namespace sureshot::toolchain
