#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

#include "cli/commands.h"
#include "cli/npz.h"
#include "cli/table.h"
#include "runtime/client/outputs.h"
#include "support/error.h"
#include "support/failure.h"
#include "support/half.h"
#include "support/json.h"
#include "support/namesake.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Tensors = std::vector<sureshot_tensor>;

/// Runs go on for `duration`, within these counts.
struct Budget {
  Clock::duration duration;
  size_t fewest_runs;
  size_t most_runs;
};
constexpr Budget kWarmUp{std::chrono::milliseconds(200), 2, 100};
constexpr Budget kTiming{std::chrono::seconds(1), 10, 5000};

template <typename T>
void fill_uniform(Array& array, std::mt19937& random) {
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::generate_n(reinterpret_cast<T*>(array.data.data()), array.data.size() / sizeof(T),
                  [&] { return static_cast<T>(uniform(random)); });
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
void require_open_ones(const std::vector<Symbol>& symbols, const GivenSizes& given) {
  std::vector<std::string> flags;
  for (const Symbol& symbol : symbols) {
    const bool is_given =
        given.contains(symbol.name) || given.contains(std::string(shared_name(symbol, symbols)));
    if (symbol.is_open() && !symbol.from_data && !symbol.equals && !is_given)
      flags.push_back(shell_flag("--dim", symbol.name + "=N"));
  }
  if (!flags.empty())
    refuse("the model has open dimensions; add {}, with a size for each N, or give --inputs",
           fmt::join(flags, " "));
}

/// What `--dim` gives, what the model requires, or else the largest. A name that several symbols share sets
/// all that are not given by their own, but for those that follow from the others.
std::vector<int64_t> symbols_for(const artifact::Manifest& manifest, const GivenSizes& given) {
  const std::vector<Symbol>& symbols = manifest.symbols;
  require_known(symbols, given);
  require_open_ones(symbols, given);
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
    values.push_back(is_set ? entry->second : symbol.range.max);
  }
  for (const size_t i : following) values[i] = symbols[i].equals->evaluate(values);
  return values;
}

/// Those that the inputs' shapes give. Those that a run sets are left at 0.
std::vector<int64_t> symbols_of(const artifact::Manifest& manifest, const std::vector<Array>& inputs) {
  std::vector<int64_t> values(manifest.symbols.size());
  for (const artifact::Tensor& tensor : manifest.inputs) {
    const auto given = std::ranges::find_if(
        inputs, [&](const Array& a) { return a.name == tensor.name || a.name + ":0" == tensor.name; });
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      for (const int index : symbols_in(tensor.shape[axis])) values[index] = given->shape[axis];
    }
  }
  return values;
}

/// Integers stay zero, the one index that every table has.
std::vector<Array> seeded_inputs(const client::Model& model, const artifact::Manifest& manifest,
                                 std::span<const int64_t> symbols) {
  std::mt19937 random(0);
  std::vector<int64_t> dims;
  for (const artifact::Tensor& input : manifest.inputs) {
    for (const Dim& size : input.shape) dims.push_back(size.evaluate(symbols));
  }
  std::vector<Array> inputs = zeros_like(client::inputs_of(model), dims);
  for (Array& input : inputs) {
    if (input.dtype == "float16") fill_uniform<Half>(input, random);
    if (input.dtype == "bfloat16") fill_uniform<Bfloat>(input, random);
    if (input.dtype == "float32") fill_uniform<float>(input, random);
    if (input.dtype == "float64") fill_uniform<double>(input, random);
  }
  return inputs;
}

/// Each run's milliseconds.
template <typename Action>
std::vector<double> time_runs(const Budget& budget, const Action& action) {
  const Clock::time_point deadline = Clock::now() + budget.duration;
  std::vector<double> times;
  while (times.size() < budget.fewest_runs || (times.size() < budget.most_runs && Clock::now() < deadline)) {
    const Clock::time_point start = Clock::now();
    action();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  return times;
}

double percentile(std::vector<double> samples, size_t percent) {
  std::ranges::sort(samples);
  return samples[samples.size() * percent / 100];
}

/// Each kernel's median, in microseconds.
std::vector<double> time_kernels(const client::Model& model, const Tensors& inputs, const Tensors& outputs,
                                 size_t kernels) {
  std::vector<std::vector<double>> samples(kernels);
  std::vector<int64_t> nanoseconds(kernels);
  time_runs(kTiming, [&] {
    client::check(sureshot_profile(model.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size(),
                                   nanoseconds.data(), kernels));
    for (size_t i = 0; i < kernels; ++i) samples[i].push_back(static_cast<double>(nanoseconds[i]) / 1e3);
  });
  std::vector<double> medians(kernels);
  std::ranges::transform(samples, medians.begin(), [](const auto& times) { return percentile(times, 50); });
  return medians;
}

bool is_set_by_run(const Dim& size, const artifact::Manifest& manifest) {
  return std::ranges::any_of(symbols_in(size), [&](int index) { return manifest.symbols[index].from_data; });
}

/// Unknown for a kernel whose sizes or trips the run decides.
std::optional<double> flops_of(const artifact::Kernel& kernel, const artifact::Manifest& manifest,
                               std::span<const int64_t> symbols) {
  const bool repeats = std::ranges::any_of(loops_of(manifest.script), [&](const Interval& body) {
    return body.min <= kernel.segment && kernel.segment <= body.max;
  });
  if (repeats || is_set_by_run(kernel.flops, manifest)) return std::nullopt;
  return static_cast<double>(kernel.flops.evaluate(symbols));
}

bool has_run(const artifact::Kernel& kernel, const artifact::Manifest& manifest,
             std::span<const int64_t> symbols, double microseconds) {
  if (kernel.target != best_target(manifest)) return false;
  const bool is_unsure = kernel.when && is_set_by_run(kernel.when->size, manifest);
  if (kernel.when && !is_unsure && !kernel.when->holds(symbols)) return false;
  return microseconds > 0 || !(is_unsure || has_control_flow(manifest.script));
}

void print_profile(const artifact::Manifest& manifest, std::span<const int64_t> symbols,
                   const std::vector<double>& microseconds) {
  const std::vector<artifact::Kernel>& kernels = manifest.kernels;
  const double total_us = std::reduce(microseconds.begin(), microseconds.end());
  std::vector<Row> rows{{"step", "kernel", "time us", "share", "predicted us", "GFLOP/s", "nodes"}};
  const auto add_row = [&](const std::string& step, const artifact::Kernel& kernel, double us,
                           std::optional<double> flops) {
    const std::string rate = flops ? fmt::format("{:.1f}", us > 0 ? *flops / us / 1e3 : 0) : "";
    rows.push_back({step, kernel.name, fmt::format("{:.1f}", us),
                    fmt::format("{:.1f}%", total_us > 0 ? 100 * us / total_us : 0),
                    fmt::format("{:.1f}", kernel.predicted_us), rate, summarize_nodes(kernel)});
  };

  artifact::Kernel total{.name = "total"};
  std::optional<double> total_flops = 0;
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (!has_run(kernels[i], manifest, symbols, microseconds[i])) continue;
    const std::optional<double> flops = flops_of(kernels[i], manifest, symbols);
    add_row(std::to_string(kernels[i].step), kernels[i], microseconds[i], flops);
    total_flops = total_flops && flops ? std::optional(*total_flops + *flops) : std::nullopt;
    total.predicted_us += kernels[i].predicted_us;
  }
  add_row("", total, total_us, total_flops);
  print_table("><>>>><", rows);
}

bool run_decides_outputs(const artifact::Manifest& manifest) {
  return std::ranges::any_of(manifest.outputs, [&](const artifact::Tensor& output) {
    return std::ranges::any_of(output.shape, [&](const Dim& size) { return is_set_by_run(size, manifest); });
  });
}

/// A first run, so that a failure which made-up values may have caused can say so.
void try_seeded(const client::Model& model, const Tensors& inputs) {
  try {
    client::run_allocating(model, inputs);
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::Refusal) throw;
    refuse("{}; these inputs are made up, so give some that the model takes with --inputs", failure.what());
  }
}

void print_arena() {
  size_t bytes = 0;
  size_t lower_bound = 0;
  sureshot_last_arena(&bytes, &lower_bound);
  fmt::print("an arena of {} at these sizes (lower bound {})\n", describe_bytes(static_cast<int64_t>(bytes)),
             describe_bytes(static_cast<int64_t>(lower_bound)));
}

}  // namespace

void bench(const BenchOptions& options) {
  const client::Model model =
      client::load(options.artifact, {.threads = options.threads, .emulate = options.emulate});
  const auto manifest = nlohmann::json::parse(sureshot_info(model.get())).get<artifact::Manifest>();
  std::vector<Array> input_arrays = options.inputs.empty()
                                        ? seeded_inputs(model, manifest, symbols_for(manifest, options.dims))
                                        : read_npz(options.inputs);
  const Tensors inputs = as_tensors(input_arrays);
  if (options.inputs.empty() && std::ranges::any_of(manifest.symbols, &Symbol::from_data))
    try_seeded(model, inputs);

  const bool allocates = run_decides_outputs(manifest);
  std::vector<int64_t> dims = allocates ? std::vector<int64_t>() : client::output_dims(model, inputs);
  std::vector<Array> output_arrays =
      allocates ? std::vector<Array>() : zeros_like(client::outputs_of(model), dims);
  const Tensors outputs = as_tensors(output_arrays);
  const auto run_once = [&] {
    if (!allocates) return client::run(model, inputs, outputs, dims);
    client::run_allocating(model, inputs);
  };

  time_runs(kWarmUp, run_once);
  const std::vector<double> times = time_runs(kTiming, run_once);
  if (options.as_json) return fmt::print("{}\n", nlohmann::json{{"ms", times}}.dump());

  if (options.profile) {
    print_profile(manifest, symbols_of(manifest, input_arrays),
                  time_kernels(model, inputs, outputs, manifest.kernels.size()));
    fmt::print("\n");
  }
  if (manifest.open_plan) print_arena();
  const int32_t threads = sureshot_threads(model.get());
  const std::string place = options.emulate ? "the emulator, which says nothing about a GPU"
                            : manifest.cuda ? "the GPU, with the copies to and from it"
                                            : fmt::format("{} thread{}", threads, threads == 1 ? "" : "s");
  fmt::print("median {:.3f} ms, best {:.3f} ms, 90th percentile {:.3f} ms ({} runs on {})\n",
             percentile(times, 50), percentile(times, 0), percentile(times, 90), times.size(), place);
}

}  // namespace sureshot::cli
