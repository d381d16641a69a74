// The compiler library's entry.

#include "tuner/api/toolchain.h"

#include "artifact/manifest.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "tuner/calibrate.h"
#include "tuner/options.h"
#include "tuner/pickers.h"
#include "tuner/service.h"

namespace sureshot::tuner {
namespace {

class Library : public Toolchain {
 public:
  CompileReport compile(const CompileRequest& request, const std::string& destination) override {
    CompileOptions options = options_of(request, find_target(request.target));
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
    sureshot::compile(std::move(graph), options, picker, destination);

    CompileReport report{predicting.warnings(), origin.specialized};
    if (origin.is_quantized) {
      report.warnings.push_back(fmt::format(
          "the model is quantised, and is compiled to be right rather than fast; roundings differ between "
          "runtimes, so expect a relative L2 error of up to {}",
          artifact::kQuantizedTolerance));
    }
    return report;
  }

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
