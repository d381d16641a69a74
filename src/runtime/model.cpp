#include "runtime/model.h"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>

#include "artifact/state.h"
#include "runtime/built_in.h"
#include "runtime/core/cpu_count.h"
#include "runtime/cuda/device.h"
#include "runtime/results.h"
#include "runtime/tensors.h"
#include "support/error.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

using artifact::Checks;

int choose_count(const char* what, int requested, int least_by_default) {
  constexpr int kMost = 1024;
  if (requested < 0 || requested > kMost) refuse("{} must be from 1 to {}, not {}", what, kMost, requested);
  return requested > 0 ? requested : std::clamp(sureshot_usable_cpus(), least_by_default, kMost);
}

/// One more than there are CPUs would only be preempted with a task in hand, which the step then waits for.
int choose_threads(int requested) {
  return std::min(choose_count("the number of threads", requested, 1), sureshot_usable_cpus());
}

/// A GPU might be full by the next run.
int contexts_to_keep(const artifact::Manifest& manifest) {
  return manifest.cuda || fixed_arena_bytes(manifest) < ContextPool::kLargeArena ? 1 : 0;
}

const cuda::Driver& driver_for(const Target& target) {
  try {
    const cuda::Driver& driver = cuda::installed_driver();
    driver.start();
    return driver;
  } catch (const UserError& error) {
    refuse(
        "the model was compiled for {}, but {}; to run it on the CPU, slowly, use --emulate or "
        "load(path, emulate=True)",
        target.name, error.what());
  }
}

std::unique_ptr<Engine> make_engine(const artifact::Artifact& artifact, int threads, bool emulate) {
  const Target& target = artifact.manifest.target;
  if (target.gpu) return cuda_engine(artifact, emulate ? cuda::emulated_driver() : driver_for(target));
  if (emulate) refuse("emulating is for CUDA code, and this model was compiled for a CPU");
  return cpu_engine(artifact, threads);
}

/// A parsed manifest takes several times the size of its text, and the heap would keep those pages resident.
void return_parsers_memory(const artifact::Artifact& artifact) {
  constexpr size_t kWorthTrimming = 128 << 10;
  if (artifact.manifest_text.size() >= kWorthTrimming) malloc_trim(0);
}

[[noreturn]] void refuse_index(const artifact::Kernel& kernel) {
  std::vector<std::string> nodes(kernel.nodes.size());
  std::ranges::transform(kernel.nodes, nodes.begin(), in_quotes);
  refuse("an index is out of range in the kernel {}, which computes the node{} {}; check the inputs' values",
         printable(kernel.name), nodes.size() == 1 ? "" : "s", fmt::join(nodes, ", "));
}

}  // namespace

Model::Model(const std::filesystem::path& path, const sureshot_options& options)
    : threads_(choose_threads(options.threads)),
      artifact_(read_artifact(path, options.skip_weights_checksum ? Checks::AllButWeights : Checks::All)),
      largest_(artifact_.manifest) {
  info_.reserve(artifact_.manifest_text.size());
  const int concurrency = choose_count("max_concurrency", options.max_concurrency, 2);
  try {
    engine_ = make_engine(artifact_, threads_, options.emulate);
    if (manifest().target != artifact_.manifest.target) info_ = to_json_text(manifest());
    contexts_ = std::make_unique<ContextPool>(*engine_, concurrency, contexts_to_keep(artifact_.manifest));
    if (has_state(manifest()))
      state_kind_ = std::make_shared<const StateKind>(manifest(), engine_->state_memory());
  } catch (const UserError& error) {
    if (!options.allow_foreign_target) refuse("{}: {}", path.string(), error.what());
    obstacle_ = error.what();
  }
  return_parsers_memory(artifact_);
}

const std::string& Model::info() const {
  std::call_once(info_filled_, [&] {
    const Bytes& text = artifact_.manifest_text;
    if (info_.empty()) info_.assign(reinterpret_cast<const char*>(text.data()), text.size());
  });
  return info_;
}

void Model::require_runnable() const {
  if (!obstacle_.empty()) refuse("{}", obstacle_);
}

const Engine& Model::engine() const {
  require_runnable();
  return *engine_;
}

std::shared_ptr<const StateKind> Model::state_kind() const {
  require_runnable();
  if (!state_kind_)
    refuse("this model keeps no state; to pair its outputs with inputs, compile it with --state");
  return state_kind_;
}

void Model::require_own(const State* state) const {
  if (state == nullptr && has_state(artifact_.manifest)) {
    refuse(
        "this model was compiled with --state, so each run needs one: give it state=model.new_state(), or in "
        "C use sureshot_new_state and sureshot_run_with_state");
  }
  if (state != nullptr && state->kind() != state_kind_.get())
    refuse("this state belongs to another model; a state serves only the loaded model that made it");
}

void Model::require_bounded_outputs() const {
  require_own(nullptr);
  if (largest_.has_unbounded_outputs())
    refuse("only a run can tell how large this model's outputs are, so it needs sureshot_run_allocating");
}

void Model::find_output_dims(std::span<const sureshot_tensor> given, int64_t* dims) const {
  require_bounded_outputs();
  const UsedInputs inputs(artifact_.manifest, given, /*has_data=*/false);
  std::unique_ptr<Sizes> sizes(spare_sizes_.exchange(nullptr));
  if (!sizes) sizes = std::make_unique<Sizes>(artifact_.manifest);
  sizes->read_from(inputs);
  check_shapes("input", sizes->inputs(), inputs);
  std::ranges::copy(sizes->output_dims(), dims);
  delete spare_sizes_.exchange(sizes.release());
}

ContextPool::Lease Model::context_for(std::span<const sureshot_tensor> given, State* state) const {
  require_runnable();
  const UsedInputs inputs(artifact_.manifest, given, /*has_data=*/true);
  ContextPool::Lease context = contexts_->borrow();
  context->sizes().read_from(inputs, state);
  context->state_update().attach(state);
  bind_tensors("input", context->sizes().inputs(), inputs, context->inputs());
  return context;
}

void Model::run(Context& context, int64_t* nanoseconds) const {
  const int64_t failed = context.run(nanoseconds);
  if (failed >= 0) refuse_index(manifest().kernels[failed]);
}

memory::Height Model::run(std::span<const sureshot_tensor> inputs, std::span<const sureshot_tensor> outputs,
                          int64_t* nanoseconds, int64_t* dims) const {
  require_bounded_outputs();
  const ContextPool::Lease context = context_for(inputs, nullptr);
  bind_tensors("output", context->sizes().outputs(), outputs, context->outputs());
  run(*context, nanoseconds);
  if (dims != nullptr) std::ranges::copy(context->sizes().output_dims(), dims);
  return context->arena_height();
}

memory::Height Model::run_allocating(State* state, std::span<const sureshot_tensor> inputs,
                                     std::span<sureshot_tensor> outputs, int64_t* nanoseconds) const {
  require_own(state);
  if (outputs.size() != this->outputs().size())
    refuse("the model has {} outputs, not {}", this->outputs().size(), outputs.size());
  const auto claim = state != nullptr ? state->claim() : std::unique_lock<std::shared_mutex>();
  const ContextPool::Lease context = context_for(inputs, state);
  const std::span<Binding> bindings = context->outputs();
  for (size_t i = 0; i < outputs.size(); ++i) bindings[i] = {.on_gpu = outputs[i].on_gpu};
  try {
    run(*context, nanoseconds);
    context->state_update().check();
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = make_result(context->sizes().outputs()[i], std::move(bindings[i]));
  } catch (...) {
    std::ranges::fill(bindings, Binding());
    std::ranges::for_each(outputs, free_result);
    context->state_update().roll_back();
    throw;
  }
  context->state_update().commit();
  return context->arena_height();
}

}  // namespace sureshot::runtime
