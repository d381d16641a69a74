#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "cli/bench_inputs.h"
#include "cli/bench_state.h"
#include "cli/commands.h"
#include "cli/npz.h"
#include "cli/profile.h"
#include "runtime/client/outputs.h"
#include "support/error.h"
#include "support/failure.h"
#include "support/json.h"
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

/// Each run's milliseconds.
template <typename Action>
std::vector<double> time_runs(const Budget& budget, BenchState& state, const Action& action) {
  const Clock::time_point deadline = Clock::now() + budget.duration;
  std::vector<double> times;
  while (times.size() < budget.fewest_runs || (times.size() < budget.most_runs && Clock::now() < deadline)) {
    const Clock::time_point start = Clock::now();
    action();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    state.rewind();
  }
  return times;
}

double percentile(std::vector<double> samples, size_t percent) {
  std::ranges::sort(samples);
  return samples[samples.size() * percent / 100];
}

/// Each kernel's median, in microseconds.
std::vector<double> time_kernels(const client::Model& model, BenchState& state, const Tensors& inputs,
                                 const Tensors& outputs, size_t kernels) {
  std::vector<std::vector<double>> samples(kernels);
  std::vector<int64_t> nanoseconds(kernels);
  time_runs(kTiming, state, [&] {
    client::check(state.get() == nullptr
                      ? sureshot_profile(model.get(), inputs.data(), inputs.size(), outputs.data(),
                                         outputs.size(), nanoseconds.data(), kernels)
                      : sureshot_profile_with_state(model.get(), state.get(), inputs.data(), inputs.size(),
                                                    nanoseconds.data(), kernels));
    for (size_t i = 0; i < kernels; ++i) samples[i].push_back(static_cast<double>(nanoseconds[i]) / 1e3);
  });
  std::vector<double> medians(kernels);
  std::ranges::transform(samples, medians.begin(), [](const auto& times) { return percentile(times, 50); });
  return medians;
}

bool run_decides_outputs(const artifact::Manifest& manifest) {
  return std::ranges::any_of(manifest.outputs, [&](const artifact::Tensor& output) {
    return std::ranges::any_of(output.shape, [&](const Dim& size) { return is_set_by_run(size, manifest); });
  });
}

/// The first runs, so that a failure which made-up values may have caused can say so.
void try_seeded(const client::Model& model, BenchState& state, const Tensors& inputs,
                std::span<const int64_t> symbols) {
  try {
    state.fill(symbols);
    client::run_allocating(model, inputs, state.get());
    state.rewind();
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
  const bool is_seeded = options.inputs.empty();
  const std::vector<int64_t> symbols =
      is_seeded ? symbols_for(manifest, options.dims) : std::vector<int64_t>();
  std::vector<Array> input_arrays =
      is_seeded ? seeded_inputs(model, manifest, symbols) : read_npz(options.inputs);
  const Tensors inputs = as_tensors(input_arrays);
  BenchState state(model, manifest);
  const bool has_state = state.get() != nullptr;
  if (is_seeded && (has_state || std::ranges::any_of(manifest.symbols, &Symbol::from_data)))
    try_seeded(model, state, inputs, symbols);

  const bool allocates = has_state || run_decides_outputs(manifest);
  std::vector<int64_t> dims = allocates ? std::vector<int64_t>() : client::output_dims(model, inputs);
  std::vector<Array> output_arrays =
      allocates ? std::vector<Array>() : zeros_like(client::outputs_of(model), dims);
  const Tensors outputs = as_tensors(output_arrays);
  const auto run_once = [&] {
    if (!allocates) return client::run(model, inputs, outputs, dims);
    client::run_allocating(model, inputs, state.get());
  };

  time_runs(kWarmUp, state, run_once);
  const std::vector<double> times = time_runs(kTiming, state, run_once);
  const std::vector<double> kernel_us =
      options.profile ? time_kernels(model, state, inputs, outputs, manifest.kernels.size())
                      : std::vector<double>();
  if (options.as_json) {
    nlohmann::json report{{"ms", times}};
    if (options.profile) report["kernel_us"] = kernel_us;
    return fmt::print("{}\n", report.dump());
  }

  const int32_t threads = sureshot_threads(model.get());
  if (options.profile) {
    print_profile({manifest, is_seeded ? symbols : symbols_of(manifest, input_arrays), kernel_us,
                   manifest.cuda ? 1 : threads});
    fmt::print("\n");
  }
  if (state.length() > 0) fmt::print("each run comes after {} rows of state\n", state.length());
  if (manifest.open_plan) print_arena();
  const std::string place = options.emulate ? "the emulator, which says nothing about a GPU"
                            : manifest.cuda ? "the GPU, with the copies to and from it"
                                            : fmt::format("{} thread{}", threads, threads == 1 ? "" : "s");
  fmt::print("median {:.3f} ms, best {:.3f} ms, 90th percentile {:.3f} ms ({} runs on {})\n",
             percentile(times, 50), percentile(times, 0), percentile(times, 90), times.size(), place);
}

}  // namespace sureshot::cli
