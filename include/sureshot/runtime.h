/* Loads and runs compiled models. Link with -lsureshot_runtime.
 *
 *     sureshot_model* model;
 *     if (sureshot_load("resnet.sshot", NULL, &model) != SURESHOT_OK) puts(sureshot_last_error());
 *
 *     sureshot_tensor input = sureshot_inputs(model, NULL)[0];
 *     sureshot_tensor output = sureshot_outputs(model, NULL)[0];
 *     input.data = pixels;
 *     output.data = malloc(output.bytes);
 *     if (sureshot_run(model, &input, 1, &output, 1) != SURESHOT_OK) puts(sureshot_last_error());
 *
 *     sureshot_free(model);
 *
 * Any number of threads may use one model at once, and a forked child may go on using one for a CPU.
 * An artifact holds native code: load only files that you trust.
 */
#ifndef SURESHOT_RUNTIME_H
#define SURESHOT_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SURESHOT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sureshot_model sureshot_model;
typedef struct sureshot_state sureshot_state;

typedef enum sureshot_status {
  SURESHOT_OK = 0,
  SURESHOT_REFUSED = 1, /* a file or an argument is at fault */
  SURESHOT_OUT_OF_MEMORY = 2,
  SURESHOT_BUG = 3 /* Sureshot is at fault */
} sureshot_status;

/* Zero is the default of each. */
typedef struct sureshot_options {
  /* Per run, the caller's included: at most the CPUs that affinity and the cgroup allow, which 0 asks for. */
  int32_t threads;
  bool skip_weights_checksum; /* loads without reading the weights */
  bool allow_foreign_target;  /* loads code that this machine cannot run, to query or save it */
  bool emulate;               /* runs CUDA code on the CPU; this needs a C++ compiler */
  /* Runs at once, each with an arena of its own; further calls wait. 0 is one for each CPU, at least 2. */
  int32_t max_concurrency;
  uint64_t reserved[4]; /* leave it zero; later options take their room from it */
} sureshot_options;

/* A dense, row-major tensor. */
typedef struct sureshot_tensor {
  const char* name;
  const char* dtype; /* NumPy's name for the type, such as "float32" */
  size_t rank;
  const int64_t* shape;
  size_t bytes;
  void* data; /* aligned for its elements; an input's is only read */
  /* The data lies on the model's GPU, and is used there if it is aligned to 16 bytes. The run then follows
   * the work that is queued on CUDA's legacy default stream. It always ends before the call returns. */
  bool on_gpu;
} sureshot_tensor;

/* `options` may be null. On failure `*model` is null. */
SURESHOT_API sureshot_status sureshot_load(const char* path, const sureshot_options* options,
                                           sureshot_model** model);

/* No other call on the model may be in progress. Null is allowed. */
SURESHOT_API void sureshot_free(sureshot_model* model);

/* Why this thread's latest failed call failed. Valid until its next one fails. */
SURESHOT_API const char* sureshot_last_error(void);

/* The model's tensors in its order, with null `data` and, where a size has a range, at their largest; valid
 * until it is freed. An open size, which has no range, reads -1, and `bytes` is then 0. Tensors that a state
 * keeps are left out. `count` may be null. */
SURESHOT_API const sureshot_tensor* sureshot_inputs(const sureshot_model* model, size_t* count);
SURESHOT_API const sureshot_tensor* sureshot_outputs(const sureshot_model* model, size_t* count);

SURESHOT_API int32_t sureshot_threads(const sureshot_model* model);

/* The manifest as JSON, with what `sureshot inspect --json` prints; valid until the model is freed. Of
 * variants for several GPUs, it is that of the one that runs, and the others are its "alternatives". */
SURESHOT_API const char* sureshot_info(const sureshot_model* model);

/* Runs the model into the caller's buffers. Tensors are matched by name, in any order, and checked against
 * the model's. No output may overlap another tensor. After a failure the outputs hold no result. */
SURESHOT_API sureshot_status sureshot_run(const sureshot_model* model, const sureshot_tensor* inputs,
                                          size_t input_count, const sureshot_tensor* outputs,
                                          size_t output_count);

/* Runs any model, at any sizes, into outputs that the library allocates. `outputs` has a place for each of
 * the model's, in its order. Only `on_gpu` is read there, and says where that result is wanted; the call
 * fills in the other fields. After a failure they hold nothing, and need not be freed. */
SURESHOT_API sureshot_status sureshot_run_allocating(const sureshot_model* model,
                                                     const sureshot_tensor* inputs, size_t input_count,
                                                     sureshot_tensor* outputs, size_t output_count);

/* Frees the data, the shape and the name of one such output, or of a copy of its struct, and clears them.
 * One on the host may outlive its model; one on a GPU is freed as by sureshot_gpu_free. Null is allowed, and
 * so is an output that is clear. */
SURESHOT_API void sureshot_free_output(sureshot_tensor* output);

/* For a model whose sizes vary: the shapes that the outputs must have for these inputs, whose data is not
 * read. `dims` receives them end to end, in the model's order, so `dim_count` is the sum of their ranks.
 * Where the data decides a size, it gets the most that this can be; if that is open, the call refuses. */
SURESHOT_API sureshot_status sureshot_output_shapes(const sureshot_model* model,
                                                    const sureshot_tensor* inputs, size_t input_count,
                                                    int64_t* dims, size_t dim_count);

/* Runs as sureshot_run does, into outputs of those shapes, and then writes to `dims` the shapes that the
 * results have. Each result is dense in its own shape, at the start of its buffer. */
SURESHOT_API sureshot_status sureshot_run_shaped(const sureshot_model* model, const sureshot_tensor* inputs,
                                                 size_t input_count, const sureshot_tensor* outputs,
                                                 size_t output_count, int64_t* dims, size_t dim_count);

/* Runs the model and times each of the manifest's "kernels", of which there are `kernel_count`. The times of
 * a loop's trips add up. If `output_count` is 0, the library allocates the outputs, and drops them. */
SURESHOT_API sureshot_status sureshot_profile(const sureshot_model* model, const sureshot_tensor* inputs,
                                              size_t input_count, const sureshot_tensor* outputs,
                                              size_t output_count, int64_t* kernel_nanoseconds,
                                              size_t kernel_count);

/* Whether the model was compiled with --state. It then runs only through the two calls that take a state. */
SURESHOT_API bool sureshot_has_state(const sureshot_model* model);

/* A state holds the tensors that one run passes on to the next, such as a decoder's cache. They lie where the
 * model runs. At first a tensor with a length is empty, and any other is zeros. Each state serves one call at
 * a time, except that any number may copy it; another call is refused. On failure `*state` is null. */
SURESHOT_API sureshot_status sureshot_new_state(const sureshot_model* model, sureshot_state** state);
SURESHOT_API sureshot_status sureshot_copy_state(const sureshot_state* state, sureshot_state** copy);

/* Keeps the first `length` positions of each tensor that has a length. It refuses a state that is shorter,
 * that has no length, or that also holds a recurrent tensor, which cannot be taken back. */
SURESHOT_API sureshot_status sureshot_truncate_state(sureshot_state* state, int64_t length);

/* Makes it as it was at first. Like truncating, this keeps its memory for later runs. */
SURESHOT_API sureshot_status sureshot_reset_state(sureshot_state* state);

/* No other call on the state may be in progress. It may outlive its model. Null is allowed. */
SURESHOT_API void sureshot_free_state(sureshot_state* state);

/* Runs as sureshot_run_allocating does, and updates the state; a run that fails leaves it as it was. The
 * state is one of this model's, or null if the model has none. */
SURESHOT_API sureshot_status sureshot_run_with_state(const sureshot_model* model, sureshot_state* state,
                                                     const sureshot_tensor* inputs, size_t input_count,
                                                     sureshot_tensor* outputs, size_t output_count);

/* The same, but it times the kernels as sureshot_profile does, and drops the outputs. */
SURESHOT_API sureshot_status sureshot_profile_with_state(const sureshot_model* model, sureshot_state* state,
                                                         const sureshot_tensor* inputs, size_t input_count,
                                                         int64_t* kernel_nanoseconds, size_t kernel_count);

/* The bytes that the intermediate tensors took in this thread's latest successful run, and the least that any
 * plan would take. With open sizes both follow that run's; else they are the manifest's. Either may be null.
 */
SURESHOT_API void sureshot_last_arena(size_t* bytes, size_t* lower_bound_bytes);

/* A model's loop may never end. Runs that this thread begins from now on call `should_stop` on this thread,
 * between the trips of their loops, about ten times a second. If it returns true, the run is refused. Null
 * ends the checks. */
SURESHOT_API void sureshot_set_stop_check(bool (*should_stop)(void* context), void* context);

/* Each run of a model with random operators draws the next number of one sequence, which all models and
 * threads share. This starts that sequence anew. Until it is called, the numbers come from the system. */
SURESHOT_API void sureshot_set_seed(uint64_t seed);

/* Memory on the model's GPU, for a program that has no CUDA of its own. Free it before the model. Work
 * that uses it may still be queued then, on any stream. What is freed is kept a while, for later calls. */
SURESHOT_API sureshot_status sureshot_gpu_allocate(const sureshot_model* model, size_t bytes, void** data);
SURESHOT_API void sureshot_gpu_free(const sureshot_model* model, void* data);

/* Writes the artifact that was loaded, whole or not at all, even if its file has since been replaced. */
SURESHOT_API sureshot_status sureshot_save(const sureshot_model* model, const char* path);

#ifdef __cplusplus
}
#endif

#endif
