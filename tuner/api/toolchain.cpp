#include "tuner/api/toolchain.h"

#include <dlfcn.h>
#include <sureshot/runtime.h>

#include <filesystem>

#include "support/error.h"

namespace sureshot {
namespace {

/// Our XGBoost crashes if its symbols bind to another that the process has loaded globally, which
/// RTLD_DEEPBIND prevents. That flag also bypasses a preloaded allocator and the program's own copy of
/// `std::cerr`, and sanitizers refuse it, so it is given only then.
int open_flags() {
  const bool has_other_xgboost = dlsym(RTLD_DEFAULT, "XGBoosterCreate") != nullptr;
  return RTLD_LAZY | RTLD_LOCAL | (has_other_xgboost ? RTLD_DEEPBIND : 0);
}

// The library is never closed. `UserError` is caught across the boundary although each side has a hidden
// copy of its type, because libstdc++ compares types by name.
Toolchain& open_toolchain() {
  const std::filesystem::path path = compiler_library();
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    refuse(
        "this build of Sureshot runs models but cannot compile them: {} is missing; build with -DUSE_LLVM=ON "
        "or -DUSE_CUDA=ON",
        path.lexically_normal().string());
  }
  void* library = dlopen(path.c_str(), open_flags());
  if (library == nullptr) refuse("cannot open the compiler: {}", dlerror());
  auto* entry = reinterpret_cast<decltype(&sureshot_toolchain)>(dlsym(library, "sureshot_toolchain"));
  if (entry == nullptr) refuse("cannot open the compiler: {}", dlerror());
  return *entry();
}

}  // namespace

std::filesystem::path compiler_library() {
  Dl_info runtime{};
  if (dladdr(reinterpret_cast<void*>(&sureshot_load), &runtime) == 0) bug("the runtime library has no path");
  return std::filesystem::path(runtime.dli_fname).replace_filename("libsureshot_compiler.so");
}

Toolchain& toolchain() {
  static Toolchain& opened = open_toolchain();
  return opened;
}

}  // namespace sureshot
