#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/progress.h"

namespace sureshot {

struct CompileOptions;

/// A model, and the data that comes with it.
struct ModelSource {
  std::string path;                     ///< also names a model that is given as bytes, in messages
  std::optional<Bytes> bytes;           ///< a serialised model, in place of the file
  bool has_file = true;                 ///< whether external data may be looked for beside that path
  std::map<std::string, Bytes> offers;  ///< values of inputs; one is built in only if it decides a shape
};

/// Either a score for each schedule, lowest best, or else schedules that the picker has found, the best
/// first.
using PickerReply = std::pair<std::vector<double>, std::vector<std::string>>;
/// It is given a kernel, its target and some of its schedules, all as JSON.
using PickerCallback = std::function<PickerReply(const std::string& kernel, const std::string& target,
                                                 const std::vector<std::string>& schedules)>;

struct CompileReport {
  std::vector<std::string> warnings;
  std::vector<std::string> specialized;  ///< the inputs whose values were built in
};

struct CalibrateOptions {
  std::string target = "host";
  double minutes = 5;
};
using CalibrationWatcher = std::function<void(int64_t timings, double seconds_left)>;

}  // namespace sureshot

/// The compiler library as the command sees it. The first call opens it, so a command that only runs models
/// never maps it. What goes wrong in it is thrown as a `Failure`. Callbacks run on the
/// calling thread and may be empty; an exception from one ends the work, and comes back as it was.
namespace sureshot::toolchain::api {

/// Writes the artifact to `destination`, whole or not at all. A picker takes the predictor's place.
CompileReport compile(const ModelSource& model, const CompileOptions& options, const std::string& destination,
                      const Watcher& watcher, const PickerCallback& picker = nullptr);

/// What an ONNX model declares, as JSON.
std::string outline(const ModelSource& model);

/// Refuses, with what to install, unless some NVRTC compiles code that this machine's driver loads: for a
/// GPU of that capability, if it is known. It does not start CUDA.
void check_nvrtc(std::optional<int64_t> capability, bool with_headers);

/// Times schedules on this machine, and writes the shipped predictor as those timings correct it.
void calibrate(const CalibrateOptions& options, const std::string& destination,
               const CalibrationWatcher& watcher);

/// One call of `sureshot.tuner`, and its result, both in JSON. It may run generated code.
std::string answer(const std::string& request);

std::filesystem::path library_path();

}  // namespace sureshot::toolchain::api
