// Continues a prompt of token numbers greedily, with a decoder whose cache lies in a state:
//
//     sureshot compile model.onnx --state 'present.*=past_key_values.*' --last-row logits
//     generate model.sshot 20 504 3575 282 4649 314

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sureshot/runtime.h>

static int fail(const char* message) {
  fprintf(stderr, "error: %s\n", message);
  return 1;
}

// The best token at the last position.
static int64_t best_of(const sureshot_tensor* logits) {
  const int64_t count = logits->shape[logits->rank - 1];
  const float* scores = (const float*)logits->data + logits->bytes / sizeof(float) - count;
  int64_t best = 0;
  for (int64_t i = 0; i < count; ++i) best = scores[i] > scores[best] ? i : best;
  return best;
}

// `tokens` begins with the prompt. It and the mask, which is all ones, have room for `total`.
static int generate(const sureshot_model* model, sureshot_state* state, int64_t* tokens, int64_t* mask,
                    int64_t length, int64_t total) {
  for (int64_t seen = 0; length < total; seen = length++) {
    const int64_t new_shape[] = {1, length - seen};
    const int64_t whole_shape[] = {1, length};
    const sureshot_tensor inputs[] = {
        {"input_ids", "int64", 2, new_shape, (length - seen) * sizeof(int64_t), tokens + seen},
        {"attention_mask", "int64", 2, whole_shape, length * sizeof(int64_t), mask}};
    sureshot_tensor logits = {0};
    if (sureshot_run_with_state(model, state, inputs, 2, &logits, 1) != SURESHOT_OK)
      return fail(sureshot_last_error());
    tokens[length] = best_of(&logits);
    sureshot_free_output(&logits);
    printf("%lld\n", (long long)tokens[length]);
  }
  return 0;
}

static int continue_prompt(const sureshot_model* model, char** prompt, int64_t length, int64_t total) {
  if (strcmp(sureshot_outputs(model, NULL)->dtype, "float32") != 0) return fail("the logits must be floats");
  int64_t* tokens = calloc(total, sizeof(int64_t));
  int64_t* mask = calloc(total, sizeof(int64_t));
  sureshot_state* state = NULL;
  int status = 0;
  if (tokens == NULL || mask == NULL) {
    status = fail("out of memory");
  } else if (sureshot_new_state(model, &state) != SURESHOT_OK) {
    status = fail(sureshot_last_error());
  } else {
    for (int64_t i = 0; i < length; ++i) tokens[i] = atoll(prompt[i]);
    for (int64_t i = 0; i < total; ++i) mask[i] = 1;
    status = generate(model, state, tokens, mask, length, total);
  }
  sureshot_free_state(state);
  free(tokens);
  free(mask);
  return status;
}

int main(int argc, char** argv) {
  if (argc < 4 || atoi(argv[2]) < 1) return fail("usage: generate MODEL.sshot COUNT TOKEN...");
  sureshot_model* model = NULL;
  if (sureshot_load(argv[1], NULL, &model) != SURESHOT_OK) return fail(sureshot_last_error());
  const int64_t length = argc - 3;
  const int status = continue_prompt(model, argv + 3, length, length + atoi(argv[2]));
  sureshot_free(model);
  return status;
}
