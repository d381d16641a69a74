#include "runtime/sizes.h"

#include <algorithm>

#include "runtime/tensors.h"
#include "support/arithmetic.h"
#include "support/namesake.h"
#include "support/text.h"

namespace sureshot::runtime {

Sizes::Sizes(const artifact::Manifest& manifest) : manifest_(manifest), sources_(manifest.symbols.size()) {
  for (const Symbol& symbol : manifest.symbols) symbols_.push_back(symbol.range.max);
  for (const auto* tensors : {&manifest.inputs, &manifest.outputs}) {
    input_dims_ = dims_.size();
    for (const artifact::Tensor& tensor : *tensors) {
      for (const Dim& dim : tensor.shape) {
        const std::set<int> used = symbols_in(dim);
        formulas_.push_back({&dim, used.empty() ? -1 : *used.begin(), std::ranges::any_of(used, [&](int i) {
                               return manifest.symbols[i].from_data;
                             })});
        dims_.push_back(dim.most());
      }
      const char* dtype = name_of(tensor.dtype).data();  // views a literal, so it is terminated
      tensors_.push_back({.name = tensor.name.c_str(),
                          .dtype = dtype,
                          .rank = tensor.shape.size(),
                          .bytes = static_cast<size_t>(byte_size(tensor))});
    }
  }
  const int64_t* shape = dims_.data();
  for (sureshot_tensor& tensor : tensors_) tensor.shape = std::exchange(shape, shape + tensor.rank);
}

bool Sizes::data_decides_outputs() const { return std::ranges::any_of(formulas_, &Formula::from_data); }

void Sizes::read_from(std::span<const sureshot_tensor> given) {
  if (symbols_.empty()) return;
  std::ranges::fill(sources_, Source());
  for (size_t i = 0; i < symbols_.size(); ++i) symbols_[i] = manifest_.symbols[i].range.max;
  bool knows_all = given.size() == inputs().size();
  for (size_t i = 0; i < given.size(); ++i) {
    const size_t position =
        given[i].name == nullptr ? inputs().size() : position_of(given[i].name, inputs(), i);
    const bool fits = position < inputs().size() && given[i].rank == inputs()[position].rank &&
                      (given[i].rank == 0 || given[i].shape != nullptr);
    knows_all = knows_all && fits;
    for (size_t axis = 0; fits && axis < given[i].rank; ++axis) {
      const int index = formulas_[inputs()[position].shape + axis - dims_.data()].first_symbol;
      if (index >= 0) take(index, given[i].shape[axis], {inputs()[position].name, axis});
    }
  }
  for (const bool with_others : {false, knows_all}) {
    for (int index = 0; index < symbols_.size(); ++index) check(index, with_others);
  }
  evaluate(/*knows_data=*/false);
}

void Sizes::take(int index, int64_t value, const Source& source) {
  const Symbol& symbol = manifest_.symbols[index];
  if (const Source& first = sources_[index]; first.input != nullptr && symbols_[index] != value) {
    refuse("the inputs disagree on the dimension {} ({}): axis {} of {} is {}, and axis {} of {} is {}",
           in_quotes(shared_name(symbol, manifest_.symbols)), describe_values(symbol), first.axis,
           in_quotes(first.input), symbols_[index], source.axis, in_quotes(source.input), value);
  }
  symbols_[index] = value;
  sources_[index] = source;
}

void Sizes::check(int index, bool knows_all) const {
  const Symbol& symbol = manifest_.symbols[index];
  const Source& source = sources_[index];
  const int64_t value = symbols_[index];
  if (source.input == nullptr) return;
  const auto fault = [&] {
    return fmt::format("axis {} of the input {} is {}, but the dimension {} is {}", source.axis,
                       in_quotes(source.input), value, in_quotes(shared_name(symbol, manifest_.symbols)),
                       describe_values(symbol));
  };
  const auto [least, most] = symbol.range;
  if (value < least || value > most) {
    const std::string range = fmt::format("{}..{}", std::min(least, value), std::max(most, value));
    if (symbol.name == fmt::format("{}[{}]", source.input, source.axis))
      refuse("{}; compile with {} for that axis in --shape", fault(), range);
    refuse("{}; compile with {}", fault(),
           shell_flag("--dim", fmt::format("{}={}", shared_name(symbol, manifest_.symbols), range)));
  }
  if ((value - least) % symbol.step != 0)
    refuse("{}; only then are the model's layers sure to fit each other", fault());
  if (knows_all && symbol.equals && symbol.equals->evaluate(symbols_) != value)
    refuse("{}, which the other inputs make {}", fault(), symbol.equals->evaluate(symbols_));
}

void Sizes::settle() {
  if (!symbols_.empty()) evaluate(/*knows_data=*/true);
}

void Sizes::evaluate(bool knows_data) {
  for (size_t i = 0; i < dims_.size(); ++i) {
    const auto& [dim, first_symbol, from_data] = formulas_[i];
    if (first_symbol >= 0) dims_[i] = from_data && !knows_data ? dim->most() : dim->evaluate(symbols_);
    if (dims_[i] < 0) refuse("these inputs make the size {} negative", to_string(*dim));
  }
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const size_t inputs = manifest_.inputs.size();
    int64_t bytes = size_of((i < inputs ? manifest_.inputs[i] : manifest_.outputs[i - inputs]).dtype);
    for (const int64_t extent : std::span(tensors_[i].shape, tensors_[i].rank))
      bytes = checked_mul(bytes, extent);
    tensors_[i].bytes = bytes;
  }
}

}  // namespace sureshot::runtime
