// Runs a classifier on a file of raw floats, and prints its five best classes with their scores.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sureshot/runtime.h>

static int fail(const char* message) {
  fprintf(stderr, "error: %s\n", message);
  return 1;
}

static bool read_exactly(const char* path, void* data, size_t bytes) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return false;
  const bool fits = fread(data, 1, bytes, file) == bytes && fgetc(file) == EOF;
  fclose(file);
  return fits;
}

static void print_best(float* scores, size_t count) {
  for (size_t rank = 0; rank < 5 && rank < count; ++rank) {
    size_t best = 0;
    for (size_t i = 0; i < count; ++i) best = scores[i] > scores[best] ? i : best;
    printf("%zu %g\n", best, scores[best]);
    scores[best] = -INFINITY;
  }
}

static int classify(const sureshot_model* model, const char* path) {
  size_t inputs = 0;
  size_t outputs = 0;
  const sureshot_tensor* input = sureshot_inputs(model, &inputs);
  const sureshot_tensor* output = sureshot_outputs(model, &outputs);
  if (inputs != 1 || outputs != 1 || strcmp(output->dtype, "float32") != 0)
    return fail("the model must have one input, and one output of floats");

  sureshot_tensor image = *input;
  sureshot_tensor scores = *output;
  image.data = malloc(image.bytes);
  scores.data = malloc(scores.bytes);
  int status = 0;
  if (image.data == NULL || !read_exactly(path, image.data, image.bytes)) {
    status = fail("the image cannot be read, or has not the input's size");
  } else if (sureshot_run(model, &image, 1, &scores, 1) != SURESHOT_OK) {
    status = fail(sureshot_last_error());
  } else {
    print_best(scores.data, scores.bytes / sizeof(float));
  }
  free(image.data);
  free(scores.data);
  return status;
}

int main(int argc, char** argv) {
  if (argc != 3) return fail("usage: classify MODEL.sshot IMAGE.raw");
  sureshot_model* model = NULL;
  if (sureshot_load(argv[1], NULL, &model) != SURESHOT_OK) return fail(sureshot_last_error());
  const int status = classify(model, argv[2]);
  sureshot_free(model);
  return status;
}
