#include "toolchain/api/toolchain.h"

#include <dlfcn.h>
#include <sureshot/runtime.h>

#include <filesystem>

#include "support/error.h"
#include "toolchain/api/entry.h"

namespace sureshot::toolchain::api {
namespace {

/// The library is never closed.
Entry& open_library() {
  const std::filesystem::path path = library_path();
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    refuse(
        "this build of Sureshot runs models but cannot compile them: {} is missing; build with -DUSE_LLVM=ON "
        "or -DUSE_CUDA=ON",
        path.lexically_normal().string());
  }
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) refuse("cannot open the compiler: {}", dlerror());
  auto* enter = reinterpret_cast<decltype(&sureshot_toolchain)>(dlsym(handle, "sureshot_toolchain"));
  if (enter == nullptr) refuse("cannot open the compiler: {}", dlerror());
  return *enter();
}

Entry& library() {
  static Entry& opened = open_library();
  return opened;
}

}  // namespace

std::filesystem::path library_path() {
  Dl_info runtime{};
  if (dladdr(reinterpret_cast<void*>(&sureshot_load), &runtime) == 0) bug("the runtime library has no path");
  return std::filesystem::path(runtime.dli_fname).replace_filename("libsureshot_compiler.so");
}

CompileReport compile(const ModelSource& model, const CompileOptions& options, const std::string& destination,
                      const Watcher& watcher, const PickerCallback& picker) {
  Crossing call;
  return call.finish(library().compile(model, options, destination, call.guard(watcher), call.guard(picker)));
}

std::string outline(const ModelSource& model) { return value_of(library().outline(model)); }

void check_nvrtc(std::optional<int64_t> capability, bool with_headers) {
  value_of(library().check_nvrtc(capability, with_headers));
}

void calibrate(const CalibrateOptions& options, const std::string& destination,
               const CalibrationWatcher& watcher) {
  Crossing call;
  call.finish(library().calibrate(options, destination, call.guard(watcher)));
}

std::string answer(const std::string& request) { return value_of(library().answer(request)); }

}  // namespace sureshot::toolchain::api
