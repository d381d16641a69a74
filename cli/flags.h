#pragma once

#include <stdexcept>
#include <string>

#include "options/options.h"

namespace sureshot::cli {

/// A command line that is wrong whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `--shape NAME=1x3x224x224`, or `NAME=` for a scalar. The name may itself hold a '='.
void add_shape(CompileOptions& options, const std::string& argument);

/// `--dim seq=128` or `--dim seq=1..512`.
void add_dim(CompileOptions& options, const std::string& argument);

/// `--value sr=16000` or `--value scales=0.667,1,0.8`.
void add_value(CompileOptions& options, const std::string& argument);

/// `--state present.*=past_key_values.*`. Whether the patterns match is for the compiler to say.
void add_state(CompileOptions& options, const std::string& argument);

/// For `bench --dim`.
void add_size(std::map<std::string, int64_t>& sizes, const std::string& argument);

}  // namespace sureshot::cli
