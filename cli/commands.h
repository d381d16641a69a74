#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "export/project.h"
#include "toolchain/api/toolchain.h"

// One function for each subcommand. Results go to standard output; a failure is thrown.
namespace sureshot::cli {

/// An empty `output` stands for the model's name with .sshot, in the current folder.
void compile(const std::string& model, const CompileOptions& options, std::string output);

void export_project(const std::string& model, const CompileOptions& options, const project::Options& project);

void calibrate(const CalibrateOptions& options, const std::string& output);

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
  std::map<std::string, int64_t> dims;
  int32_t threads = 0;
  bool profile = false;
  bool as_json = false;
  bool emulate = false;
};
void bench(const BenchOptions& options);

struct InspectOptions {
  std::string artifact;
  bool as_json = false;
  std::string page;  ///< where to write HTML; empty for none
};
void inspect(const InspectOptions& options);

struct VerifyOptions {
  std::string artifact;
  std::string inputs;
  bool emulate = false;
};
/// ONNX Runtime is a Python package, so this process becomes the Python that lies beside `command`.
[[noreturn]] void verify(const std::string& command, const std::string& model,
                         const CompileOptions& compiling, const VerifyOptions& options);

/// An empty `output` stands for standard output.
void describe_target(const std::string& name, int64_t cores, const std::string& output);

struct PlanOptions {
  std::string buffers;
  std::string output;
  std::optional<std::string> capacity;  ///< as it was typed
};
void plan(const PlanOptions& options);

/// Answers each line of standard input with one line: how `sureshot.tuner` reaches the compiler, whatever
/// its Python, in a process that may crash.
void serve_scripts();

/// Does one job of the compiler's for the Python package, which has started this process.
void assist_python();

}  // namespace sureshot::cli
