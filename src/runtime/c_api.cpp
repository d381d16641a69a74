#include <sureshot/runtime.h>

#include <optional>

#include "artifact/state.h"
#include "runtime/model.h"
#include "runtime/results.h"
#include "runtime/seed.h"
#include "runtime/stop_check.h"
#include "runtime/tensor_pool.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "support/failure.h"

struct sureshot_model : sureshot::runtime::Model {
  using Model::Model;
};

struct sureshot_state : sureshot::runtime::State {
  using State::State;
};

namespace {

using sureshot::Failure;
using sureshot::refuse;

// Empty if there was no memory even to put the failure into words.
thread_local std::optional<Failure> last_failure;
thread_local bool has_failed = false;
thread_local sureshot::memory::Height last_arena;

sureshot_status record_failure() noexcept {
  has_failed = true;
  try {
    last_failure = sureshot::current_failure();
  } catch (...) {
    last_failure.reset();
    return SURESHOT_OUT_OF_MEMORY;
  }
  switch (last_failure->kind()) {
    case Failure::Kind::Refusal: return SURESHOT_REFUSED;
    case Failure::Kind::OutOfMemory: return SURESHOT_OUT_OF_MEMORY;
    default: return SURESHOT_BUG;
  }
}

template <typename Action>
sureshot_status guarded(const Action& action) noexcept {
  try {
    action();
    return SURESHOT_OK;
  } catch (...) {
    return record_failure();
  }
}

template <typename T>
T* required(T* pointer, const char* argument) {
  if (pointer == nullptr) refuse("the argument `{}` is null", argument);
  return pointer;
}

template <typename T>
std::span<T> array(T* data, size_t count, const char* argument) {
  return {count > 0 ? required(data, argument) : data, count};
}

int64_t* room_for_dims(const sureshot_model* model, int64_t* dims, size_t count) {
  const size_t needed = required(model, "model")->output_dim_count();
  if (count != needed) refuse("the model's outputs have {} dimensions together, not {}", needed, count);
  return array(dims, count, "dims").data();
}

int64_t* room_for_times(const sureshot_model* model, int64_t* nanoseconds, size_t count) {
  const size_t kernels = required(model, "model")->manifest().kernels.size();
  if (count != kernels) refuse("the model has {} kernels to time, not {}", kernels, count);
  return array(nanoseconds, count, "kernel_nanoseconds").data();
}

const sureshot_tensor* with_count(std::span<const sureshot_tensor> tensors, size_t* count) {
  if (count != nullptr) *count = tensors.size();
  return tensors.data();
}

sureshot::runtime::TensorPool& gpu_memory_of(const sureshot_model* model) {
  return required(model, "model")->engine().gpu_memory();
}

}  // namespace

sureshot_status sureshot_load(const char* path, const sureshot_options* options, sureshot_model** model) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    *model = new sureshot_model(required(path, "path"), options != nullptr ? *options : sureshot_options{});
  });
}

void sureshot_free(sureshot_model* model) { delete model; }

const char* sureshot_last_error() {
  if (last_failure) return last_failure->what();
  return has_failed ? "out of memory" : "";
}

const sureshot_tensor* sureshot_inputs(const sureshot_model* model, size_t* count) {
  return with_count(model->inputs(), count);
}

const sureshot_tensor* sureshot_outputs(const sureshot_model* model, size_t* count) {
  return with_count(model->outputs(), count);
}

int32_t sureshot_threads(const sureshot_model* model) { return model->threads(); }

const char* sureshot_info(const sureshot_model* model) { return model->info().c_str(); }

sureshot_status sureshot_run(const sureshot_model* model, const sureshot_tensor* inputs, size_t input_count,
                             const sureshot_tensor* outputs, size_t output_count) {
  return guarded([&] {
    required(model, "model")->require_bounded_outputs();
    if (model->data_decides_outputs())
      refuse("the data decides the shapes of this model's outputs, so it needs sureshot_run_shaped");
    last_arena =
        model->run(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"), nullptr);
  });
}

sureshot_status sureshot_run_allocating(const sureshot_model* model, const sureshot_tensor* inputs,
                                        size_t input_count, sureshot_tensor* outputs, size_t output_count) {
  return sureshot_run_with_state(model, nullptr, inputs, input_count, outputs, output_count);
}

sureshot_status sureshot_run_with_state(const sureshot_model* model, sureshot_state* state,
                                        const sureshot_tensor* inputs, size_t input_count,
                                        sureshot_tensor* outputs, size_t output_count) {
  return guarded([&] {
    const std::span<sureshot_tensor> results = array(outputs, output_count, "outputs");
    for (sureshot_tensor& result : results) result = {.on_gpu = result.on_gpu};
    last_arena = required(model, "model")
                     ->run_allocating(state, array(inputs, input_count, "inputs"), results, nullptr);
  });
}

void sureshot_free_output(sureshot_tensor* output) {
  if (output != nullptr) sureshot::runtime::free_result(*output);
}

sureshot_status sureshot_output_shapes(const sureshot_model* model, const sureshot_tensor* inputs,
                                       size_t input_count, int64_t* dims, size_t dim_count) {
  return guarded([&] {
    int64_t* const room = room_for_dims(model, dims, dim_count);
    model->find_output_dims(array(inputs, input_count, "inputs"), room);
  });
}

sureshot_status sureshot_run_shaped(const sureshot_model* model, const sureshot_tensor* inputs,
                                    size_t input_count, const sureshot_tensor* outputs, size_t output_count,
                                    int64_t* dims, size_t dim_count) {
  return guarded([&] {
    int64_t* const room = room_for_dims(model, dims, dim_count);
    last_arena = model->run(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"),
                            nullptr, room);
  });
}

sureshot_status sureshot_profile(const sureshot_model* model, const sureshot_tensor* inputs,
                                 size_t input_count, const sureshot_tensor* outputs, size_t output_count,
                                 int64_t* kernel_nanoseconds, size_t kernel_count) {
  if (output_count == 0)
    return sureshot_profile_with_state(model, nullptr, inputs, input_count, kernel_nanoseconds, kernel_count);
  return guarded([&] {
    int64_t* const times = room_for_times(model, kernel_nanoseconds, kernel_count);
    last_arena =
        model->run(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"), times);
  });
}

sureshot_status sureshot_profile_with_state(const sureshot_model* model, sureshot_state* state,
                                            const sureshot_tensor* inputs, size_t input_count,
                                            int64_t* kernel_nanoseconds, size_t kernel_count) {
  return guarded([&] {
    int64_t* const times = room_for_times(model, kernel_nanoseconds, kernel_count);
    std::vector<sureshot_tensor> results(model->outputs().size());
    last_arena = model->run_allocating(state, array(inputs, input_count, "inputs"), results, times);
    std::ranges::for_each(results, sureshot::runtime::free_result);
  });
}

bool sureshot_has_state(const sureshot_model* model) { return has_state(model->manifest()); }

sureshot_status sureshot_new_state(const sureshot_model* model, sureshot_state** state) {
  return guarded([&] {
    *required(state, "state") = nullptr;
    *state = new sureshot_state(required(model, "model")->state_kind());
  });
}

sureshot_status sureshot_copy_state(const sureshot_state* state, sureshot_state** copy) {
  return guarded([&] {
    *required(copy, "copy") = nullptr;
    *copy = new sureshot_state(*required(state, "state"));
  });
}

sureshot_status sureshot_truncate_state(sureshot_state* state, int64_t length) {
  return guarded([&] { required(state, "state")->truncate(length); });
}

sureshot_status sureshot_reset_state(sureshot_state* state) {
  return guarded([&] { required(state, "state")->reset(); });
}

void sureshot_free_state(sureshot_state* state) { delete state; }

void sureshot_last_arena(size_t* bytes, size_t* lower_bound_bytes) {
  if (bytes != nullptr) *bytes = last_arena.bytes;
  if (lower_bound_bytes != nullptr) *lower_bound_bytes = last_arena.lower_bound_bytes;
}

void sureshot_set_stop_check(bool (*should_stop)(void* context), void* context) {
  sureshot::runtime::StopCheck::set(should_stop, context);
}

void sureshot_set_seed(uint64_t seed) { sureshot::runtime::set_seed(seed); }

sureshot_status sureshot_gpu_allocate(const sureshot_model* model, size_t bytes, void** data) {
  return guarded([&] {
    *required(data, "data") = nullptr;
    const auto size = static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's runtime, and DLPack, take it as a pointer
    *data = reinterpret_cast<void*>(gpu_memory_of(model).allocate(size));
  });
}

void sureshot_gpu_free(const sureshot_model* model, void* data) {
  if (data != nullptr) guarded([&] { gpu_memory_of(model).free(reinterpret_cast<uintptr_t>(data)); });
}

sureshot_status sureshot_save(const sureshot_model* model, const char* path) {
  return guarded([&] {
    sureshot::write_file(required(path, "path"), required(model, "model")->artifact().file.span());
  });
}
