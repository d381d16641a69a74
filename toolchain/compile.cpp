#include "toolchain/compile.h"

#include "artifact/manifest.h"
#include "support/error.h"
#include "te/symbols.h"
#include "toolchain/callback_picker.h"
#include "toolchain/import.h"
#include "toolchain/resolve.h"
#include "tuner/pickers.h"

namespace sureshot::toolchain {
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

}  // namespace

CompileReport compile(const ModelSource& model, const CompileOptions& options, const std::string& destination,
                      const PickerCallback& callback) {
  begin_stage("reading the model");
  const std::vector<Target> targets = targets_named(options.target);
  if (targets.size() > 1 && (callback || options.trials > 0)) refuse("tuning, and a picker, take one target");
  CompileJob job = job_for(options, targets);
  // If no NVRTC will do, that is said before the work, of which a search may take hours.
  if (options.target == "cuda") job.binaries.nvrtc_for(job.target.gpu.value().capability);

  tuner::PredictingPicker predicting(predictors_of(options.predictor, job.target),
                                     optimizer_named(options.optimizer));
  job.judge = &predicting;
  tuner::MeasuringPicker measuring(predicting, job.target, options.trials);
  CallbackPicker calling(callback, job.target, job.repertoire, predicting);
  Picker& picker = callback ? calling : options.trials > 0 ? static_cast<Picker&>(measuring) : predicting;

  Graph graph = import(model, options, job.target);
  const Origin origin = graph.origin;
  const bool is_mixed = &picker != &predicting && !graph.symbols.empty();
  MixedPicker mixed(picker, predicting);
  sureshot::compile(std::move(graph), job, is_mixed ? mixed : picker, destination);

  CompileReport report{predicting.warnings(), origin.specialized};
  if (is_mixed) report.warnings.emplace_back("the predictor picks for the kernels whose sizes are not fixed");
  if (origin.is_quantized) {
    report.warnings.push_back(
        fmt::format("the model is quantised; roundings differ between runtimes, so expect a relative L2 "
                    "error of up to {}",
                    artifact::kQuantizedTolerance));
  }
  return report;
}

}  // namespace sureshot::toolchain
