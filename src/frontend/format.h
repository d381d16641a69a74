#pragma once

#include <filesystem>

#include "support/bytes.h"

namespace sureshot::frontend {

enum class Format : uint8_t { Onnx, GraphDef, Expressions };

/// Tells them apart by their contents; what is neither is left to the ONNX reader to refuse. Refuses
/// TensorFlow's other formats, and shows how to freeze them.
Format format_of(const Bytes& model);

/// Maps a model's file. Refuses the folder of a SavedModel likewise.
Bytes map_model(const std::filesystem::path& path);

/// Refuses a TensorFlow graph for a variable in it.
[[noreturn]] void refuse_variable(std::string_view name);

}  // namespace sureshot::frontend
