#pragma once

#include <sureshot/runtime.h>

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

// The C API for its callers in C++, the command and the Python module, which link the shared library.
namespace sureshot::client {

/// Throws the `Failure` that a status stands for.
void check(sureshot_status status);

using Model = std::unique_ptr<sureshot_model, decltype(&sureshot_free)>;

Model load(const std::filesystem::path& path, const sureshot_options& options);

std::span<const sureshot_tensor> inputs_of(const Model& model);
std::span<const sureshot_tensor> outputs_of(const Model& model);

/// Those of all outputs, end to end, as `sureshot_output_shapes` gives them.
std::vector<int64_t> output_dims(const Model& model, std::span<const sureshot_tensor> inputs);

/// `dims` is as long as those, and receives the results' own.
void run(const Model& model, std::span<const sureshot_tensor> inputs,
         std::span<const sureshot_tensor> outputs, std::span<int64_t> dims);

}  // namespace sureshot::client
