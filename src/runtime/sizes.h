#pragma once

#include <sureshot/runtime.h>

#include <span>
#include <vector>

#include "artifact/manifest.h"

namespace sureshot::runtime {

/// The symbols of one run, and the tensors that follow, as the C API shows them. At first they are the
/// largest. It points into the manifest, and allocates only to refuse.
class Sizes {
 public:
  explicit Sizes(const artifact::Manifest& manifest);
  Sizes(const Sizes&) = delete;
  Sizes& operator=(const Sizes&) = delete;

  /// Takes the symbols from the inputs' shapes, and refuses values that the model is not compiled for. Other
  /// faults of the inputs are left to `bind_tensors`. A size that the data decides is the most that it can
  /// be.
  void read_from(std::span<const sureshot_tensor> inputs);
  /// Works out the outputs anew, now that kernels have set the other symbols.
  void settle();

  std::span<int64_t> symbols() { return symbols_; }
  std::span<const sureshot_tensor> inputs() const {
    return std::span(tensors_).first(manifest_.inputs.size());
  }
  std::span<const sureshot_tensor> outputs() const {
    return std::span(tensors_).subspan(manifest_.inputs.size());
  }
  /// Those of all outputs, end to end.
  std::span<const int64_t> output_dims() const { return std::span(dims_).subspan(input_dims_); }
  bool data_decides_outputs() const;

 private:
  struct Formula {
    const Dim* dim;
    int first_symbol;  // -1 for a constant
    bool from_data;
  };
  struct Source {
    const char* input = nullptr;
    size_t axis = 0;
  };

  void take(int index, int64_t value, const Source& source);
  void check(int index, bool knows_all) const;
  void evaluate(bool knows_data);

  const artifact::Manifest& manifest_;
  std::vector<int64_t> symbols_;
  std::vector<Source> sources_;
  std::vector<Formula> formulas_;
  std::vector<int64_t> dims_;  // of the inputs and the outputs, end to end
  size_t input_dims_ = 0;
  std::vector<sureshot_tensor> tensors_;
};

}  // namespace sureshot::runtime
