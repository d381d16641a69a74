#include "runtime/sizes.h"

#include <fmt/format.h>

#include <algorithm>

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

void Sizes::read_from(std::span<const sureshot_tensor> given) {
  if (sources_.empty()) return;
  const bool knows_all = take_symbols(given);
  for (int index = 0; index < sources_.size(); ++index) {
    if (sources_[index].input == nullptr) continue;
    check_range(index);
    formulas_.refresh(index);
  }
  if (knows_all) {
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
    const bool fits = position < inputs().size() && given[i].rank == inputs()[position].rank &&
                      (given[i].rank == 0 || given[i].shape != nullptr);
    knows_all = knows_all && fits;
    for (size_t axis = 0; fits && axis < given[i].rank; ++axis) {
      const int index = symbol_of_dim_[inputs()[position].shape + axis - dims_.data()];
      if (index >= 0) take(index, given[i].shape[axis], {inputs()[position].name, axis});
    }
  }
  for (size_t i = 0; i < sources_.size(); ++i)
    knows_all = knows_all && (sources_[i].input != nullptr || manifest_.symbols[i].from_data);
  return knows_all;
}

void Sizes::take(int index, int64_t value, const Source& source) {
  const Symbol& symbol = manifest_.symbols[index];
  if (const Source& first = sources_[index]; first.input != nullptr && symbols()[index] != value) {
    refuse("the inputs disagree on the dimension {} ({}): axis {} of {} is {}, and axis {} of {} is {}",
           in_quotes(shared_name(symbol, manifest_.symbols)), describe_values(symbol), first.axis,
           in_quotes(first.input), symbols()[index], source.axis, in_quotes(source.input), value);
  }
  symbols()[index] = value;
  sources_[index] = source;
}

std::string Sizes::describe_fault(int index) const {
  const Symbol& symbol = manifest_.symbols[index];
  return fmt::format("axis {} of the input {} is {}, but the dimension {} is {}", sources_[index].axis,
                     in_quotes(sources_[index].input), formulas_.symbols()[index],
                     in_quotes(shared_name(symbol, manifest_.symbols)), describe_values(symbol));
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
    if (sources_[index].input != nullptr && formulas_[cell] != formulas_.symbols()[index])
      refuse("{}, which the other inputs make {}", describe_fault(index), formulas_[cell]);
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
    if (const auto& [input, axis] = sources_[index]; input != nullptr)
      values.back() += fmt::format(" (axis {} of the input {})", axis, in_quotes(input));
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
