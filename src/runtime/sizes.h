#pragma once

#include <sureshot/runtime.h>

#include <span>
#include <string>
#include <vector>

#include "artifact/manifest.h"
#include "runtime/state.h"
#include "support/formula_table.h"

namespace sureshot::runtime {

/// The symbols of one run, and the tensors that follow, as the C API shows them. At first they are the
/// largest, or -1 where they are open. It points into the manifest, and allocates only to refuse.
class Sizes {
 public:
  explicit Sizes(const artifact::Manifest& manifest);
  Sizes(const Sizes&) = delete;
  Sizes& operator=(const Sizes&) = delete;

  /// Takes the symbols from the shapes of the inputs and of the state, and refuses values that the model does
  /// not take. Other faults of the inputs are left to `bind_tensors`. A size that the run decides stays as it
  /// was at first. The state is one of this model's, or null if that has none.
  void read_from(std::span<const sureshot_tensor> inputs, const State* state = nullptr);
  /// Gives the other symbols their first values, and draws the seed.
  void begin_run();
  /// Works out the outputs anew, now that the run has set those.
  void settle();

  /// Whoever has more formulas over these symbols adds them here.
  FormulaTable& formulas() { return formulas_; }
  std::span<int64_t> symbols() { return formulas_.symbols(); }
  /// The caller's.
  std::span<const sureshot_tensor> inputs() const { return inputs_; }
  std::span<const sureshot_tensor> outputs() const { return outputs_; }
  std::span<const sureshot_tensor> kept_inputs() const { return kept_inputs_; }
  std::span<const sureshot_tensor> kept_outputs() const { return kept_outputs_; }
  /// Those of the caller's outputs, end to end.
  std::span<const int64_t> output_dims() const { return output_dims_; }
  bool data_decides_outputs() const { return data_decides_outputs_; }
  /// Whether it decides an open size, so that nobody can allocate the outputs before the run.
  bool has_unbounded_outputs() const { return has_unbounded_outputs_; }

  /// Its reason, with the present values of its symbols.
  std::string explain(const Requirement& requirement) const;

 private:
  using Cell = FormulaTable::Cell;

  /// A dimension that is no constant.
  struct Formula {
    size_t position;  // in `dims_`
    const Dim* dim;
    Cell cell;
    bool from_data;
    int64_t at_first;
  };
  struct Source {
    const char* input = nullptr;
    size_t axis = 0;
    bool is_kept = false;
    bool is_free = false;  // only a fresh tensor has it, which takes any shape
  };
  /// A requirement that every run meets, and that the inputs' shapes decide.
  struct Precondition {
    const Requirement* requirement;
    Cell a;
    Cell b;
  };

  bool is_from_data(const Dim& dim) const;
  void add_tensor(const artifact::Tensor& tensor);
  int symbol_at(const sureshot_tensor& input, size_t axis) const {
    return symbol_of_dim_[input.shape + axis - dims_.data()];
  }
  bool take_symbols(std::span<const sureshot_tensor> given);
  void take_symbols(const State& state);
  bool take_free_symbols(const State& state);
  void fit_free_symbols();
  bool raise_to_equate(int index, Cell a, Cell b);
  void take(int index, int64_t value, const Source& source);
  static std::string describe(const Source& source);
  std::string describe_fault(int index) const;
  void check_range(int index) const;
  void check_relations() const;
  void evaluate(bool knows_data);
  void count_bytes(size_t tensor);

  const artifact::Manifest& manifest_;
  FormulaTable formulas_;
  std::vector<Source> sources_;
  std::vector<std::pair<int, Cell>> definitions_;  // what some symbols must equal
  std::vector<Precondition> preconditions_;
  std::vector<int64_t> dims_;       // of the inputs and the outputs, end to end
  std::vector<int> symbol_of_dim_;  // of the inputs' dimensions; -1 for a constant
  std::vector<Formula> varying_;
  size_t input_dims_ = 0;
  std::vector<sureshot_tensor> tensors_;
  std::span<const sureshot_tensor> inputs_;  // these four are its parts
  std::span<const sureshot_tensor> kept_inputs_;
  std::span<const sureshot_tensor> outputs_;
  std::span<const sureshot_tensor> kept_outputs_;
  std::span<const int64_t> output_dims_;
  bool data_decides_outputs_ = false;
  bool has_unbounded_outputs_ = false;
};

}  // namespace sureshot::runtime
