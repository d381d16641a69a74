#include "cli/bench_inputs.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>

#include "artifact/state.h"
#include "support/error.h"
#include "support/half.h"
#include "support/namesake.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

template <typename T>
void fill_uniform(Array& array, std::mt19937& random) {
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::generate_n(reinterpret_cast<T*>(array.data.data()), array.data.size() / sizeof(T),
                  [&] { return static_cast<T>(uniform(random)); });
}

/// The machine is little-endian.
void fill_ones(Array& array) {
  const int64_t width = size_of(dtype_named(array.dtype).value());
  for (size_t i = 0; i < array.data.size(); i += width) array.data[i] = std::byte{1};
}

bool is_fed(const Symbol& symbol, const artifact::Manifest& manifest) {
  const Dim dim = dim_of(manifest.symbols, static_cast<int>(&symbol - manifest.symbols.data()));
  return std::ranges::any_of(callers_inputs(manifest), [&](const artifact::Tensor& input) {
    return std::ranges::count(input.shape, dim) > 0;
  });
}

using GivenSizes = std::map<std::string, int64_t>;

void require_known(const std::vector<Symbol>& symbols, const GivenSizes& given) {
  std::vector<std::string> names;
  for (const Symbol& symbol : symbols) {
    if (!symbol.from_data) names.push_back(in_quotes(symbol.name));
  }
  for (const auto& [name, value] : given) {
    if (std::ranges::count(names, in_quotes(name)) == 0)
      refuse("--dim: the model has no dimension {} that varies; it has {}", in_quotes(name),
             names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
  }
}

/// An open dimension has no largest size to fall back on.
void require_open_ones(const artifact::Manifest& manifest, const GivenSizes& given) {
  const std::vector<Symbol>& symbols = manifest.symbols;
  std::vector<std::string> flags;
  for (const Symbol& symbol : symbols) {
    const bool is_given =
        given.contains(symbol.name) || given.contains(std::string(shared_name(symbol, symbols)));
    if (symbol.is_open() && is_fed(symbol, manifest) && !symbol.equals && !is_given)
      flags.push_back(shell_flag("--dim", symbol.name + "=N"));
  }
  if (!flags.empty())
    refuse("the model has open dimensions; add {}, with a size for each N, or give --inputs",
           fmt::join(flags, " "));
}

}  // namespace

std::vector<int64_t> symbols_for(const artifact::Manifest& manifest, const GivenSizes& given) {
  const std::vector<Symbol>& symbols = manifest.symbols;
  require_known(symbols, given);
  require_open_ones(manifest, given);
  const auto shared_name_of = [&](const Symbol& symbol) { return std::string(shared_name(symbol, symbols)); };
  std::vector<int64_t> values;
  std::vector<size_t> following;
  for (const Symbol& symbol : symbols) {
    const auto entry = given.find(given.contains(symbol.name) ? symbol.name : shared_name_of(symbol));
    const bool is_set = entry != given.end() &&
                        (!symbol.equals || std::ranges::count(symbols, entry->first, shared_name_of) <= 1);
    if (is_set && (entry->second < symbol.range.min || entry->second > symbol.range.max))
      refuse("--dim: the model was compiled for {} in {}, not {}", in_quotes(symbol.name),
             describe_values(symbol), entry->second);
    if (!is_set && symbol.equals) following.push_back(values.size());
    const bool is_kept = !symbol.from_data && !is_fed(symbol, manifest);
    values.push_back(is_set ? entry->second : is_kept ? symbol.range.min : symbol.range.max);
  }
  for (const size_t i : following) values[i] = symbols[i].equals->evaluate(values);
  return values;
}

std::vector<int64_t> symbols_of(const artifact::Manifest& manifest, const std::vector<Array>& inputs) {
  std::vector<int64_t> values(manifest.symbols.size());
  for (const artifact::Tensor& tensor : callers_inputs(manifest)) {
    const auto given = std::ranges::find_if(
        inputs, [&](const Array& a) { return a.name == tensor.name || a.name + ":0" == tensor.name; });
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      for (const int index : symbols_in(tensor.shape[axis])) values[index] = given->shape[axis];
    }
  }
  return values;
}

std::vector<Array> seeded_inputs(const client::Model& model, const artifact::Manifest& manifest,
                                 std::span<const int64_t> symbols) {
  std::mt19937 random(0);
  std::vector<int64_t> dims;
  for (const artifact::Tensor& input : callers_inputs(manifest)) {
    for (const Dim& size : input.shape) dims.push_back(size.evaluate(symbols));
  }
  std::vector<Array> inputs = zeros_like(client::inputs_of(model), dims);
  for (Array& input : inputs) {
    if (has_state(manifest) && input.dtype.find("int") != std::string::npos) fill_ones(input);
    if (input.dtype == "float16") fill_uniform<Half>(input, random);
    if (input.dtype == "bfloat16") fill_uniform<Bfloat>(input, random);
    if (input.dtype == "float32") fill_uniform<float>(input, random);
    if (input.dtype == "float64") fill_uniform<double>(input, random);
  }
  return inputs;
}

bool is_set_by_run(const Dim& size, const artifact::Manifest& manifest) {
  return std::ranges::any_of(symbols_in(size), [&](int index) { return manifest.symbols[index].from_data; });
}

}  // namespace sureshot::cli
