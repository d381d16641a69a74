#pragma once

#include <string>

#include "support/bytes.h"

namespace sureshot::onnx {

/// What a model declares, as JSON: its inputs, outputs and metadata, the files of its external data, and
/// whether all its operators are known. It needs no shapes.
std::string outline_of(const Bytes& model);

}  // namespace sureshot::onnx
