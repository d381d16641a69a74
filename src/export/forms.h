#pragma once

#include <map>
#include <string>
#include <string_view>

#include "artifact/read.h"

namespace sureshot::project {

using Fields = std::map<std::string, std::string, std::less<>>;
/// A project's files by their paths in it, but for the weights.
using Files = std::map<std::string, std::string>;

/// Replaces each `@KEY@`. What is put in is not read again, so a name in it stays text.
std::string fill_in(std::string_view form, const Fields& fields);

std::string c_type(DType type);
/// A C string that prints as the name does in a message.
std::string c_string(const std::string& name);

/// An input or an output, as the entry function takes it.
struct Parameter {
  std::string variable;  ///< such as `input0`
  bool is_output = false;
  artifact::Tensor tensor;

  int64_t elements() const { return byte_size(tensor) / size_of(tensor.dtype); }
};
std::vector<Parameter> parameters_of(const artifact::Manifest& manifest);

/// Each adds its own fields to those that all projects have.
Files cpu_files(const artifact::Artifact& artifact, Fields fields);
Files cuda_files(const artifact::Artifact& artifact, Fields fields);

}  // namespace sureshot::project
