// The compiler library's entry.

#include "tuner/api/toolchain.h"

#include "support/atomic_file.h"
#include "tuner/calibrate.h"
#include "tuner/options.h"
#include "tuner/pickers.h"
#include "tuner/service.h"

namespace sureshot::tuner {
namespace {

class Library : public Toolchain {
 public:
  std::vector<std::string> compile(const CompileRequest& request, const std::string& destination) override {
    const CompileOptions options = options_of(request, find_target(request.target));
    if (request.picker) {
      CallbackPicker picker(request.picker, options.target);
      sureshot::compile(import(request), options, picker, destination);
      return {};
    }
    PredictingPicker picker(predictors_of(request.predictor_path, options.target),
                            optimizer_named(request.optimizer));
    MeasuringPicker measuring(picker, options.target, request.trials);
    sureshot::compile(import(request), options, request.trials > 0 ? static_cast<Picker&>(measuring) : picker,
                      destination);
    return picker.warnings();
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
