#pragma once

#include <cstdint>
#include <string>

#include "tuner/api/toolchain.h"

// One function for each subcommand. Results go to standard output; a failure is thrown.
namespace sureshot::cli {

/// An empty `output` stands for the model's name with .sshot, in the current folder.
void compile(const CompileRequest& request, std::string output);

struct RunOptions {
  std::string artifact;
  std::string inputs;
  std::string output;
  std::string expect;
  int32_t threads = 0;
  bool emulate = false;
};
void run(const RunOptions& options);

struct BenchOptions {
  std::string artifact;
  std::string inputs;
  int32_t threads = 0;
  bool profile = false;
};
void bench(const BenchOptions& options);

void inspect(const std::string& path, bool as_json);

/// An empty `output` stands for standard output.
void describe_host(const std::string& output);

}  // namespace sureshot::cli
