#include "runtime/results.h"

#include <algorithm>
#include <bit>
#include <string>

namespace sureshot::runtime {
namespace {

/// The struct of the C API has no field for an owner, so the owner's address stands just before the shape.
struct Owner {
  std::shared_ptr<void> memory;
  std::string name;
  std::vector<int64_t> address_and_shape;
};

}  // namespace

sureshot_tensor make_result(const sureshot_tensor& like, Binding binding) {
  auto owner = std::make_unique<Owner>(Owner{std::move(binding.owner), like.name});
  std::vector<int64_t>& words = owner->address_and_shape;
  words.resize(1 + like.rank);
  std::copy_n(like.shape, like.rank, words.begin() + 1);
  const char* name = owner->name.c_str();
  words.front() = std::bit_cast<int64_t>(owner.release());
  return {name, like.dtype, like.rank, words.data() + 1, like.bytes, binding.data, binding.on_gpu};
}

void free_result(sureshot_tensor& result) noexcept {
  if (result.shape != nullptr) delete std::bit_cast<Owner*>(result.shape[-1]);
  result = {.on_gpu = result.on_gpu};
}

}  // namespace sureshot::runtime
