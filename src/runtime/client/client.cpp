#include "runtime/client/client.h"

#include "support/failure.h"

namespace sureshot::client {

void check(sureshot_status status) {
  switch (status) {
    case SURESHOT_OK: return;
    case SURESHOT_REFUSED: throw Failure(Failure::Kind::Refusal, sureshot_last_error());
    case SURESHOT_OUT_OF_MEMORY: throw Failure(Failure::Kind::OutOfMemory, sureshot_last_error());
    default: throw Failure(Failure::Kind::Bug, sureshot_last_error());
  }
}

Model load(const std::filesystem::path& path, const sureshot_options& options) {
  sureshot_model* model = nullptr;
  check(sureshot_load(path.c_str(), &options, &model));
  return {model, sureshot_free};
}

std::span<const sureshot_tensor> inputs_of(const Model& model) {
  size_t count = 0;
  const sureshot_tensor* tensors = sureshot_inputs(model.get(), &count);
  return {tensors, count};
}

std::span<const sureshot_tensor> outputs_of(const Model& model) {
  size_t count = 0;
  const sureshot_tensor* tensors = sureshot_outputs(model.get(), &count);
  return {tensors, count};
}

std::vector<int64_t> output_dims(const Model& model, std::span<const sureshot_tensor> inputs) {
  std::vector<int64_t> dims;
  for (const sureshot_tensor& output : outputs_of(model)) dims.resize(dims.size() + output.rank);
  check(sureshot_output_shapes(model.get(), inputs.data(), inputs.size(), dims.data(), dims.size()));
  return dims;
}

void run(const Model& model, std::span<const sureshot_tensor> inputs,
         std::span<const sureshot_tensor> outputs, std::span<int64_t> dims) {
  check(sureshot_run_shaped(model.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size(),
                            dims.data(), dims.size()));
}

}  // namespace sureshot::client
