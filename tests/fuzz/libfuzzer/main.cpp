// `fuzzer --reader=NAME CORPUS`, with libFuzzer's flags; `./dev fuzz` runs each.

#include <algorithm>

#include "support/error.h"
#include "tests/fuzz/readers.h"

namespace {
const sureshot::test::Reader* chosen = nullptr;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  constexpr std::string_view kFlag = "--reader=";
  for (const std::string_view word : std::span(*argv, *argc)) {
    if (word.starts_with(kFlag)) chosen = &sureshot::test::reader_named(word.substr(kFlag.size()));
  }
  CHECK(chosen != nullptr) << "name a reader, as in --reader=onnx";
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::mt19937 random(seed);
  const std::string mutant = chosen->mutate({reinterpret_cast<const char*>(data), size}, random);
  if (random() % 4 == 0 || mutant.empty() || mutant.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::ranges::copy(mutant, data);
  return mutant.size();
}
