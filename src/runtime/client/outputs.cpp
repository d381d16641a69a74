#include "runtime/client/outputs.h"

namespace sureshot::client {

void FreeOutput::operator()(sureshot_tensor* output) const {
  sureshot_free_output(output);
  delete output;
}

std::vector<Output> run_allocating(const Model& model, std::span<const sureshot_tensor> inputs,
                                   sureshot_state* state, bool on_gpu) {
  std::vector<sureshot_tensor> results(outputs_of(model).size(), {.on_gpu = on_gpu});
  std::vector<Output> outputs(
      results.size());  // first, so that nothing can fail while the results have no owner
  for (Output& output : outputs) output.reset(new sureshot_tensor());
  check(sureshot_run_with_state(model.get(), state, inputs.data(), inputs.size(), results.data(),
                                results.size()));
  for (size_t i = 0; i < results.size(); ++i) *outputs[i] = results[i];
  return outputs;
}

}  // namespace sureshot::client
