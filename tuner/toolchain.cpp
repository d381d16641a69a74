// The compiler library's entry.

#include "tuner/api/toolchain.h"

#include "tuner/options.h"
#include "tuner/pickers.h"
#include "tuner/service.h"

namespace sureshot::tuner {
namespace {

class Library : public Toolchain {
 public:
  std::vector<std::string> compile(const CompileRequest& request, const std::string& destination) override {
    const CompileOptions options = options_of(request);
    if (request.picker) {
      ScoringPicker picker(request.picker);
      sureshot::compile(import(request), options, picker, destination);
      return {};
    }
    PredictingPicker picker(predictors_of(request.predictor_path, options.target), optimizer_of(request));
    MeasuringPicker measuring(picker, options.target, request.trials);
    sureshot::compile(import(request), options, request.trials > 0 ? static_cast<Picker&>(measuring) : picker,
                      destination);
    return picker.warnings();
  }

  std::string answer(const std::string& request) override { return tuner::answer(request); }
};

}  // namespace
}  // namespace sureshot::tuner

sureshot::Toolchain* sureshot_toolchain() {
  static sureshot::tuner::Library library;
  return &library;
}
