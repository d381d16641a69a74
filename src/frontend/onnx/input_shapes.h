#pragma once

#include "frontend/onnx/import.h"
#include "frontend/onnx/proto.h"

namespace sureshot::onnx {

/// The shape of each input: what the model declares, with its open dimensions fixed by `--shape` and `--dim`.
/// A symbol that `--shape` fixes for one input is fixed for all.
///
/// Refuses options that name nothing or contradict each other or the model. If dimensions stay open, the
/// message lists every flag that is missing.
std::vector<Shape> fix_input_shapes(const std::vector<ValueInfoProto>& inputs, const ImportOptions& options);

}  // namespace sureshot::onnx
