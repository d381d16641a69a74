#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/dim.h"
#include "support/progress.h"

namespace sureshot {

/// Given a kernel, its target and some of its schedules, all as JSON, it returns either a score for each
/// schedule, lowest best, or else schedules that it has found itself, the best first.
using PickerCallback = std::function<std::pair<std::vector<double>, std::vector<std::string>>(
    const std::string& kernel, const std::string& target, const std::vector<std::string>& schedules)>;

/// A model and the OPTIONS of the command line, as the user gave them; the toolchain checks them.
struct CompileRequest {
  std::string model_path;            ///< also names a model that is given as bytes, in messages
  std::optional<Bytes> model_bytes;  ///< a serialised model, in place of the file
  bool has_file = true;              ///< whether external data may be looked for beside that path
  std::string target = "host";
  std::map<std::string, std::vector<Interval>> shapes;
  std::map<std::string, Interval> dims;
  std::vector<std::string> outputs;
  std::map<std::string, Bytes> values;  ///< of inputs; one is built in only if it decides a shape
  std::string optimize = "speed";
  std::string precision = "fp32";
  std::string predictor_path;  ///< empty for the shipped predictor
  std::string optimizer;       ///< "sa" or "ga"; empty for the usual search
  int64_t trials = 0;          ///< picks to time for each kernel
  PickerCallback picker;       ///< takes the predictor's place, if set
  Watcher watcher;
  std::string dump_directory;  ///< empty for no dumps
};

struct CompileReport {
  std::vector<std::string> warnings;
  std::vector<std::string> specialized;  ///< the inputs whose values were built in
};

struct CalibrateRequest {
  std::string target = "host";
  double minutes = 5;
  std::function<void(int64_t timings, double seconds_left)> report = [](int64_t, double) {};
};

/// The compiler library as the command and the Python package see it. They are built together, so this is
/// no stable interface. Refusals are thrown as `UserError`.
class Toolchain {
 public:
  virtual ~Toolchain() = default;

  /// Writes the artifact to `destination`, whole or not at all.
  virtual CompileReport compile(const CompileRequest& request, const std::string& destination) = 0;

  /// What the request's ONNX model declares, as JSON.
  virtual std::string outline(const CompileRequest& request) = 0;

  /// Times schedules on this machine, and writes the shipped predictor as those timings correct it.
  virtual void calibrate(const CalibrateRequest& request, const std::string& destination) = 0;

  /// One call of `sureshot.tuner`, and its result, both in JSON. It may run generated
  /// code.
  virtual std::string answer(const std::string& request) = 0;
};

std::filesystem::path compiler_library();

/// Opens the compiler library on the first call. A program that only runs models never maps it.
Toolchain& toolchain();

}  // namespace sureshot

/// The one symbol that the compiler library exports.
extern "C" __attribute__((visibility("default"))) sureshot::Toolchain* sureshot_toolchain();
