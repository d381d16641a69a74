#include "codegen/cuda/nvrtc_files.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <mutex>

#include "support/error.h"

namespace sureshot::codegen::cuda {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUsualToolkit = "/usr/local/cuda";

fs::path file_that_holds(void* address) {
  Dl_info info{};
  CHECK(dladdr(address, &info) != 0);
  return info.dli_fname;
}

/// Where pip puts NVIDIA's wheels, if it has put this library into site-packages/sureshot/lib. Those of CUDA
/// 13 share a folder that is laid out as a toolkit. Those of CUDA 12 have a folder each.
fs::path wheels_folder() {
  const fs::path self = file_that_holds(reinterpret_cast<void*>(&wheels_folder));
  return (self.parent_path() / "../../nvidia").lexically_normal();
}

/// The toolkits that the user has asked for: by a variable, or with the package.
std::vector<fs::path> chosen_toolkits() {
  std::vector<fs::path> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder != 0)
      folders.emplace_back(folder);
  }
  folders.push_back(wheels_folder() / "cu13");
  return folders;
}

/// A file that may be NVRTC. It is tried only once: to the dynamic linker, a bare name would later stand for
/// whichever library of that name has been opened since.
class Candidate {
 public:
  explicit Candidate(fs::path path) : path_(std::move(path)) {}

  void* library() {
    std::call_once(tried_, [this] { library_ = dlopen(path_.c_str(), RTLD_LAZY | RTLD_LOCAL); });
    return library_;
  }

 private:
  fs::path path_;
  std::once_flag tried_;
  void* library_ = nullptr;
};

std::deque<Candidate> list_candidates() {
  std::deque<Candidate> candidates;
  const auto add_folder = [&](const fs::path& folder) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) candidates.emplace_back(folder / name);
  };
  const auto add_toolkit = [&](const fs::path& toolkit) {
    add_folder(toolkit / "lib64");
    add_folder(toolkit / "lib");
  };
  std::ranges::for_each(chosen_toolkits(), add_toolkit);
  add_folder("");  // the dynamic linker's own search
  add_toolkit(kUsualToolkit);
  if (const char* conda = std::getenv("CONDA_PREFIX"); conda != nullptr && *conda != 0) add_toolkit(conda);
  add_folder(wheels_folder() / "cuda_nvrtc/lib");  // last, since PyTorch brings it unasked
  return candidates;
}

bool has_headers(const std::vector<fs::path>& folders) {
  const auto has = [&](const char* header) {
    return std::ranges::any_of(folders, [&](const fs::path& folder) {
      std::error_code ignored;
      return fs::exists(folder / header, ignored);
    });
  };
  return has("cuda_fp16.h") && has("crt/mma.h");
}

}  // namespace

void* find_nvrtc(const std::function<bool(void* library)>& suits) {
  static std::deque<Candidate> candidates = list_candidates();
  for (Candidate& candidate : candidates) {
    if (void* library = candidate.library(); library != nullptr && suits(library)) return library;
  }
  return nullptr;
}

fs::path folder_of_nvrtc(void* library) {
  return fs::canonical(file_that_holds(dlsym(library, "nvrtcVersion"))).parent_path();
}

std::vector<fs::path> headers_for_nvrtc(void* library) {
  const fs::path own = folder_of_nvrtc(library).parent_path();
  const fs::path wheels = own.parent_path();
  std::vector<std::vector<fs::path>> choices{{own / "include"},
                                             {wheels / "cuda_runtime/include", wheels / "cuda_nvcc/include"}};
  std::vector<fs::path> toolkits = chosen_toolkits();
  toolkits.insert(toolkits.end(), {kUsualToolkit, "/usr"});
  for (const fs::path& toolkit : toolkits) choices.push_back({toolkit / "include"});
  const auto found = std::ranges::find_if(choices, has_headers);
  return found == choices.end() ? std::vector<fs::path>() : *found;
}

}  // namespace sureshot::codegen::cuda
