#include "runtime/sizes.h"

#include <fmt/format.h>

#include <algorithm>

#include "artifact/state.h"
#include "runtime/allocator.h"
#include "runtime/seed.h"
#include "runtime/tensors.h"
#include "support/namesake.h"
#include "support/text.h"

namespace sureshot::runtime {

Sizes::Sizes(const artifact::Manifest& manifest)
    : manifest_(manifest), formulas_(manifest.symbols.size()), sources_(manifest.symbols.size()) {
  for (const artifact::Tensor& input : manifest.inputs) {
    add_tensor(input);
    for (const Dim& dim : input.shape)
      symbol_of_dim_.push_back(dim.is_constant() ? -1 : *symbols_in(dim).begin());
  }
  input_dims_ = dims_.size();
  for (const artifact::Tensor& output : manifest.outputs) add_tensor(output);
  const int64_t* shape = dims_.data();
  for (sureshot_tensor& tensor : tensors_) tensor.shape = std::exchange(shape, shape + tensor.rank);
  inputs_ = std::span(tensors_).first(callers_inputs(manifest).size());
  kept_inputs_ = std::span(tensors_).subspan(inputs_.size(), manifest.state.tensors.size());
  outputs_ = std::span(tensors_).subspan(manifest.inputs.size(), callers_outputs(manifest).size());
  kept_outputs_ = std::span(tensors_).last(kept_inputs_.size());
  size_t output_dims = 0;
  for (const sureshot_tensor& output : outputs_) output_dims += output.rank;
  output_dims_ = std::span(dims_).subspan(input_dims_, output_dims);

  for (int i = 0; i < manifest.symbols.size(); ++i) {
    if (const std::optional<Dim>& equals = manifest.symbols[i].equals)
      definitions_.emplace_back(i, formulas_.add(*equals));
  }
  for (const Statement& statement : manifest.script) {
    const auto* needed = std::get_if<Requirement>(&statement.what);
    if (needed != nullptr && !is_from_data(needed->a) && !is_from_data(needed->b))
      preconditions_.push_back({needed, formulas_.add(needed->a), formulas_.add(needed->b)});
  }
}

bool Sizes::is_from_data(const Dim& dim) const {
  return std::ranges::any_of(symbols_in(dim), [&](int i) { return manifest_.symbols[i].from_data; });
}

void Sizes::add_tensor(const artifact::Tensor& tensor) {
  for (const Dim& dim : tensor.shape) {
    dims_.push_back(dim.is_open() ? -1 : dim.most());
    if (dim.is_constant()) continue;
    const bool from_data = is_from_data(dim);
    varying_.push_back({dims_.size() - 1, &dim, formulas_.add(dim), from_data, dims_.back()});
    data_decides_outputs_ |= from_data;
    has_unbounded_outputs_ |= from_data && dim.is_open();
  }
  const char* dtype = name_of(tensor.dtype).data();  // views a literal, so it is terminated
  tensors_.push_back({.name = tensor.name.c_str(),
                      .dtype = dtype,
                      .rank = tensor.shape.size(),
                      .bytes = static_cast<size_t>(byte_size(tensor))});
}

void Sizes::read_from(std::span<const sureshot_tensor> given, const State* state) {
  if (sources_.empty() && state == nullptr) return;
  bool knows_all = take_symbols(given);
  if (state != nullptr) take_symbols(*state);
  const bool has_free_symbols = state != nullptr && take_free_symbols(*state);
  for (int index = 0; index < sources_.size(); ++index) {
    if (sources_[index].input == nullptr) {
      knows_all = knows_all && manifest_.symbols[index].from_data;
      continue;
    }
    check_range(index);
    formulas_.refresh(index);
  }
  if (knows_all) {
    if (has_free_symbols) fit_free_symbols();
    check_relations();
    return evaluate(/*knows_data=*/false);
  }
  // The run will be refused, and this is for its message.
  for (const Formula& formula : varying_) {
    const int symbol = formula.position < input_dims_ ? symbol_of_dim_[formula.position] : -1;
    const bool is_known = symbol >= 0 && sources_[symbol].input != nullptr;
    dims_[formula.position] = is_known ? symbols()[symbol] : formula.at_first;
  }
  for (size_t i = 0; i < tensors_.size(); ++i) count_bytes(i);
}

/// Returns whether the tensors are the model's, as far as their names and ranks go.
bool Sizes::take_symbols(std::span<const sureshot_tensor> given) {
  std::ranges::fill(sources_, Source());
  bool knows_all = given.size() == inputs().size();
  for (size_t i = 0; i < given.size(); ++i) {
    const size_t position =
        given[i].name == nullptr ? inputs().size() : position_of(given[i].name, inputs(), i);
    if (position == inputs().size() && given[i].name != nullptr &&
        position_of(given[i].name, kept_inputs_, 0) < kept_inputs_.size())
      refuse("the input {} is kept in the state, so leave it out", in_quotes(given[i].name));
    const bool fits = position < inputs().size() && given[i].rank == inputs()[position].rank &&
                      (given[i].rank == 0 || given[i].shape != nullptr);
    knows_all = knows_all && fits;
    for (size_t axis = 0; fits && axis < given[i].rank; ++axis) {
      const int index = symbol_at(inputs()[position], axis);
      if (index >= 0) take(index, given[i].shape[axis], {inputs()[position].name, axis});
    }
  }
  return knows_all;
}

/// All that a fresh tensor knows of its shape is that its length is 0.
void Sizes::take_symbols(const State& state) {
  for (size_t i = 0; i < kept_inputs_.size(); ++i) {
    const sureshot_tensor& input = kept_inputs_[i];
    const State::Tensor& tensor = state.tensors()[i];
    const KeptTensor& traits = manifest_.state.tensors[i];
    for (size_t axis = 0; axis < input.rank; ++axis) {
      if (tensor.is_fresh && !(traits.has_length && axis == traits.row_axis)) continue;
      if (const int index = symbol_at(input, axis); index >= 0) {
        take(index, tensor.shape[axis], {input.name, axis, /*is_kept=*/true});
      } else if (tensor.shape[axis] != input.shape[axis]) {
        refuse("{} is {}, and the model was compiled for {}", describe({input.name, axis, /*is_kept=*/true}),
               tensor.shape[axis], input.shape[axis]);
      }
    }
  }
}

/// Gives the symbols that only fresh tensors have their least values. Returns whether there are any.
bool Sizes::take_free_symbols(const State& state) {
  bool has_any = false;
  for (size_t i = 0; i < kept_inputs_.size(); ++i) {
    const sureshot_tensor& input = kept_inputs_[i];
    for (size_t axis = 0; state.tensors()[i].is_fresh && axis < input.rank; ++axis) {
      const int index = symbol_at(input, axis);
      if (index < 0 || sources_[index].input != nullptr) continue;
      take(index, manifest_.symbols[index].range.min, {input.name, axis, /*is_kept=*/true, /*is_free=*/true});
      has_any = true;
    }
  }
  return has_any;
}

/// Raises them where the model needs them to equal other sizes, as a recurrent state's batch equals the
/// input's. One may follow from another, so it takes up to as many rounds as there are symbols.
void Sizes::fit_free_symbols() {
  bool has_changed = true;
  for (size_t round = 0; has_changed && round < sources_.size(); ++round) {
    has_changed = false;
    for (int index = 0; index < sources_.size(); ++index) {
      if (!sources_[index].is_free) continue;
      for (const auto& [defined, cell] : definitions_) has_changed |= raise_to_equate(index, defined, cell);
      for (const auto& [requirement, a, b] : preconditions_)
        has_changed |= requirement->is_equality && raise_to_equate(index, a, b);
      check_range(index);
    }
  }
}

/// Adds the difference of two cells to a symbol, if that makes them equal. A symbol's cell is its index.
bool Sizes::raise_to_equate(int index, Cell a, Cell b) {
  const int64_t value = symbols()[index];
  const int64_t low = std::min(formulas_[a], formulas_[b]);
  const int64_t high = std::max(formulas_[a], formulas_[b]);
  int64_t difference = 0;
  if (low == high || __builtin_sub_overflow(high, low, &difference) || difference > INT64_MAX - value)
    return false;
  formulas_.set(index, value + difference);
  if (formulas_[a] == formulas_[b]) return true;
  formulas_.set(index, value);
  return false;
}

void Sizes::take(int index, int64_t value, const Source& source) {
  const Symbol& symbol = manifest_.symbols[index];
  if (const Source& first = sources_[index]; first.input != nullptr && symbols()[index] != value) {
    refuse("the inputs {}disagree on the dimension {} ({}): axis {} of {} is {}, and axis {} of {}{} is {}",
           source.is_kept ? "and the state " : "", in_quotes(shared_name(symbol, manifest_.symbols)),
           describe_values(symbol), first.axis, in_quotes(first.input), symbols()[index], source.axis,
           source.is_kept ? "the state's " : "", in_quotes(source.input), value);
  }
  symbols()[index] = value;
  if (!source.is_kept || sources_[index].input == nullptr) sources_[index] = source;
}

std::string Sizes::describe(const Source& source) {
  return fmt::format("axis {} of the {} {}", source.axis, source.is_kept ? "state's" : "input",
                     in_quotes(source.input));
}

std::string Sizes::describe_fault(int index) const {
  const Symbol& symbol = manifest_.symbols[index];
  return fmt::format("{} is {}, but the dimension {} is {}", describe(sources_[index]),
                     formulas_.symbols()[index], in_quotes(shared_name(symbol, manifest_.symbols)),
                     describe_values(symbol));
}

void Sizes::check_range(int index) const {
  const Symbol& symbol = manifest_.symbols[index];
  const int64_t value = formulas_.symbols()[index];
  const auto [least, most] = symbol.range;
  if (value < least || value > most) {
    const std::string fault = describe_fault(index);
    if (symbol.is_open())
      refuse("{}; the model takes no {} than {}", fault, value < least ? "less" : "more",
             std::clamp(value, least, most));
    const std::string range = fmt::format("{}..{}", std::min(least, value), std::max(most, value));
    if (symbol.name == fmt::format("{}[{}]", sources_[index].input, sources_[index].axis))
      refuse("{}; compile with {} for that axis in --shape", fault, range);
    refuse("{}; compile with {}", fault,
           shell_flag("--dim", fmt::format("{}={}", shared_name(symbol, manifest_.symbols), range)));
  }
  if (symbol.step > 1 && (value - least) % symbol.step != 0)
    refuse("{}; only then are the model's layers sure to fit each other", describe_fault(index));
}

void Sizes::check_relations() const {
  for (const auto& [index, cell] : definitions_) {
    if (sources_[index].input == nullptr || formulas_[cell] == formulas_.symbols()[index]) continue;
    std::string kept;
    for (const int used : symbols_in(manifest_.symbols[index].equals.value())) {
      if (sources_[used].is_kept)
        kept += fmt::format("; {} is {}", describe(sources_[used]), formulas_.symbols()[used]);
    }
    refuse("{}, which the other inputs make {}{}", describe_fault(index), formulas_[cell], kept);
  }
  for (const auto& [requirement, a, b] : preconditions_) {
    if (requirement->is_equality ? formulas_[a] != formulas_[b] : formulas_[a] > formulas_[b])
      refuse("{}", explain(*requirement));
  }
}

std::string Sizes::explain(const Requirement& requirement) const {
  std::set<int> used = symbols_in(requirement.a);
  used.merge(symbols_in(requirement.b));
  std::vector<std::string> values;
  for (const int index : used) {
    values.push_back(
        fmt::format("{} is {}", in_quotes(manifest_.symbols[index].name), formulas_.symbols()[index]));
    if (sources_[index].input != nullptr) values.back() += fmt::format(" ({})", describe(sources_[index]));
  }
  return fmt::format("{}{}{}", requirement.reason, used.empty() ? "" : "; in this run, ",
                     fmt::join(values, ", and "));
}

void Sizes::begin_run() {
  for (int i = 0; i < manifest_.symbols.size(); ++i) {
    const Symbol& symbol = manifest_.symbols[i];
    const auto [least, most] = symbol.range;
    if (!symbol.from_data) continue;
    const uint64_t drawn = symbol.is_seed ? next_seed() % (static_cast<uint64_t>(most - least) + 1) : 0;
    formulas_.set(i, least + static_cast<int64_t>(drawn));
  }
}

void Sizes::settle() {
  if (data_decides_outputs_) evaluate(/*knows_data=*/true);
}

void Sizes::evaluate(bool knows_data) {
  for (const auto& [position, dim, cell, from_data, at_first] : varying_) {
    const bool is_known = knows_data || !from_data;
    dims_[position] = is_known ? formulas_[cell] : at_first;
    if (is_known && dims_[position] < 0) refuse("these inputs make the size {} negative", to_string(*dim));
  }
  for (size_t i = 0; i < tensors_.size(); ++i) count_bytes(i);
}

/// 0 while a size is not known.
void Sizes::count_bytes(size_t i) {
  const size_t inputs = manifest_.inputs.size();
  sureshot_tensor& tensor = tensors_[i];
  int64_t bytes = size_of((i < inputs ? manifest_.inputs[i] : manifest_.outputs[i - inputs]).dtype);
  for (const int64_t extent : std::span(tensor.shape, tensor.rank)) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 0), &bytes)) bytes = FormulaTable::kOverflow;
  }
  if (bytes == FormulaTable::kOverflow) require_possible("the tensor " + in_quotes(tensor.name), bytes);
  tensor.bytes = bytes;
}

}  // namespace sureshot::runtime
