// The compiler library's entry.

#include "tuner/api/toolchain.h"

#include "artifact/manifest.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "te/symbols.h"
#include "tuner/calibrate.h"
#include "tuner/options.h"
#include "tuner/pickers.h"
#include "tuner/service.h"

namespace sureshot::tuner {
namespace {

/// Timings, and the users' pickers, are for kernels of one size.
class MixedPicker : public Picker {
 public:
  MixedPicker(Picker& for_fixed, Picker& for_others) : for_fixed_(for_fixed), for_others_(for_others) {}

  std::vector<Pick> rank(const te::Kernel& kernel, const Space& space) override {
    return (te::is_fixed(kernel) ? for_fixed_ : for_others_).rank(kernel, space);
  }
  bool is_thread_safe() const override { return for_fixed_.is_thread_safe(); }
  std::string description() const override { return for_fixed_.description(); }
  int64_t measurements() const override { return for_fixed_.measurements(); }

 private:
  Picker& for_fixed_;
  Picker& for_others_;
};

class Library : public Toolchain {
 public:
  CompileReport compile(const CompileRequest& request, const std::string& destination) override {
    const Watching watching(request.watcher);
    begin_stage("reading the model");
    const std::vector<Target> targets = targets_named(request.target);
    if (targets.size() > 1 && (request.picker || request.trials > 0))
      refuse("tuning, and a picker, take one target");
    CompileOptions options = options_of(request, targets.front());
    options.better_targets.assign(targets.begin() + 1, targets.end());
    PredictingPicker predicting(predictors_of(request.predictor_path, options.target),
                                optimizer_named(request.optimizer));
    options.judge = &predicting;
    MeasuringPicker measuring(predicting, options.target, request.trials);
    CallbackPicker calling(request.picker, options.target);
    Picker& picker = request.picker       ? calling
                     : request.trials > 0 ? static_cast<Picker&>(measuring)
                                          : predicting;

    Graph graph = import(request);
    const Origin origin = graph.origin;
    const bool is_mixed = &picker != &predicting && !graph.symbols.empty();
    MixedPicker mixed(picker, predicting);
    sureshot::compile(std::move(graph), options, is_mixed ? mixed : picker, destination);

    CompileReport report{predicting.warnings(), origin.specialized};
    if (is_mixed)
      report.warnings.emplace_back("the predictor picks for the kernels whose sizes are not fixed");
    if (origin.is_quantized) {
      report.warnings.push_back(fmt::format(
          "the model is quantised, and is compiled to be right rather than fast; roundings differ between "
          "runtimes, so expect a relative L2 error of up to {}",
          artifact::kQuantizedTolerance));
    }
    return report;
  }

  std::string outline(const CompileRequest& request) override { return outline_of(request); }

  void calibrate(const CalibrateRequest& request, const std::string& destination) override {
    AtomicFile file(destination);  // first, so that a folder that cannot be written to wastes no timings
    file.append(std::as_bytes(std::span<const uint8_t>(to_bytes(tuner::calibrate(request)))));
    file.commit();
  }

  std::string answer(const std::string& request) override { return tuner::answer(request); }
};

}  // namespace
}  // namespace sureshot::tuner

sureshot::Toolchain* sureshot_toolchain() {
  static sureshot::tuner::Library library;
  return &library;
}
