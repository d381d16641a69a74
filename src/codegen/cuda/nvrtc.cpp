#include "codegen/cuda/nvrtc.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <regex>
#include <vector>

#include "codegen/cuda/source.h"
#include "support/error.h"
#include "support/room.h"

namespace sureshot::codegen::cuda {
namespace {

namespace fs = std::filesystem;

/// Where pip puts NVIDIA's wheels, if it has put this library into site-packages/sureshot/lib.
fs::path wheels_folder() {
  Dl_info self{};
  CHECK(dladdr(reinterpret_cast<void*>(&wheels_folder), &self) != 0);
  return (fs::path(self.dli_fname).parent_path() / "../../nvidia/cu13").lexically_normal();
}

/// Where the toolkit may be: where the user says, beside the package, and last where it usually is.
std::vector<fs::path> toolkit_folders() {
  std::vector<fs::path> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder != 0)
      folders.emplace_back(folder);
  }
  folders.insert(folders.end(), {wheels_folder(), "/usr/local/cuda"});
  return folders;
}

void* open_library() {
  std::vector<fs::path> folders;
  for (const fs::path& toolkit : toolkit_folders())
    folders.insert(folders.end(), {toolkit / "lib64", toolkit / "lib"});
  folders.insert(folders.end() - 2, "");  // the dynamic linker's own search goes before the usual place
  for (const fs::path& folder : folders) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
      if (void* library = dlopen((folder / name).c_str(), RTLD_LAZY | RTLD_LOCAL)) return library;
    }
  }
  return nullptr;
}

void* library() {
  static void* const opened = open_library();
  return opened;
}

/// Calls a function of nvrtc.h, whose status is 0 for success. The arguments must have its parameters' types.
template <typename... Args>
int attempt(const char* name, Args... args) {
  if (!has_nvrtc()) {
    refuse(
        "compiling for CUDA needs NVRTC, which is not installed; pip install 'sureshot[cuda]', or install "
        "the CUDA toolkit, 12 or 13, and set "
        "CUDA_HOME if it is not in /usr/local/cuda");
  }
  void* function = dlsym(library(), name);
  if (function == nullptr) refuse("the NVRTC that is installed lacks {}", name);
  return reinterpret_cast<int (*)(Args...)>(function)(args...);
}

template <typename... Args>
void call(const char* name, Args... args) {
  if (const int status = attempt(name, args...); status != 0) bug("{} failed with status {}", name, status);
}

fs::path library_folder() {
  Dl_info info{};
  CHECK(dladdr(dlsym(library(), "nvrtcVersion"), &info) != 0);
  return fs::canonical(info.dli_fname).parent_path();
}

/// NVRTC opens its builtins by name, which fails if its own folder is not on the linker's path.
bool preload_builtins() {
  const int64_t version = nvrtc_version();
  const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", version / 1000, version % 1000 / 10);
  return dlopen((library_folder() / name).c_str(), RTLD_LAZY | RTLD_LOCAL) != nullptr;
}

fs::path include_folder() {
  std::vector<fs::path> toolkits = toolkit_folders();
  toolkits.insert(toolkits.begin(), library_folder().parent_path());
  toolkits.emplace_back("/usr");
  for (const fs::path& toolkit : toolkits) {
    if (std::error_code ignored; fs::exists(toolkit / "include/crt/mma.h", ignored))
      return toolkit / "include";
  }
  refuse(
      "tf32 and fp16 need the CUDA toolkit's headers, and there is no include/crt/mma.h beside {}; set "
      "CUDA_HOME",
      library_folder().string());
}

void check_capability(int64_t capability) {
  int count = 0;
  call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> supported(count);
  call("nvrtcGetSupportedArchs", supported.data());
  if (std::ranges::count(supported, capability) > 0) return;
  refuse("the NVRTC of CUDA {}.{} cannot compile for sm_{}; install a toolkit that can",
         nvrtc_version() / 1000, nvrtc_version() % 1000 / 10, capability);
}

/// One of a program's results: its log, its PTX or its cubin.
std::string result_of(void* program, const std::string& kind) {
  size_t size = 0;
  call(("nvrtcGet" + kind + "Size").c_str(), program, &size);
  std::string bytes(size, '\0');
  call(("nvrtcGet" + kind).c_str(), program, bytes.data());
  if (kind != "CUBIN") bytes.resize(std::min(size, bytes.find('\0')));
  return bytes;
}

int64_t number_in(const std::string& log, const char* pattern) {
  std::smatch match;
  CHECK(std::regex_search(log, match, std::regex(pattern))) << "ptxas did not report " << pattern << ":\n"
                                                            << log;
  return std::stoll(match[1]);
}

}  // namespace

bool has_nvrtc() { return library() != nullptr; }

int64_t nvrtc_version() {
  int major = 0;
  int minor = 0;
  call("nvrtcVersion", &major, &minor);
  return 1000L * major + 10L * minor;
}

Binary compile(const std::string& source, int64_t capability, bool with_headers) {
  require_room();
  check_capability(capability);
  [[maybe_unused]] static const bool preloaded = preload_builtins();

  std::vector<std::string> options{fmt::format("--gpu-architecture=sm_{}", capability), "--std=c++17",
                                   "--fmad=false", "--ptxas-options=--verbose"};
  if (with_headers) options.push_back("--include-path=" + include_folder().string());
  // Where there is a driver, a cache would skip ptxas, and its report with it. Older versions have neither
  // the cache nor this option.
  options.emplace_back("--no-cache");
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());

  const std::string text = std::string(prelude()) + source;
  const char* const* none = nullptr;
  void* program = nullptr;
  call("nvrtcCreateProgram", &program, text.c_str(), static_cast<const char*>("kernel.cu"), 0, none, none);
  const auto destroy = [](void** handle) { attempt("nvrtcDestroyProgram", handle); };
  const std::unique_ptr<void*, decltype(destroy)> owner(&program, destroy);

  constexpr int kInvalidOption = 5;
  const int count = static_cast<int>(pointers.size());
  int status = attempt("nvrtcCompileProgram", program, count, pointers.data());
  if (status == kInvalidOption) status = attempt("nvrtcCompileProgram", program, count - 1, pointers.data());
  const std::string log = result_of(program, "ProgramLog");
  if (status != 0) bug("NVRTC does not compile a kernel:\n{}\n{}", log, source);
  return {result_of(program, "CUBIN"), result_of(program, "PTX"), number_in(log, R"(Used (\d+) registers)"),
          number_in(log, R"((\d+) bytes stack frame)")};
}

}  // namespace sureshot::codegen::cuda
