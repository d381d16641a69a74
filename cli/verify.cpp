#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <ranges>

#include "cli/commands.h"
#include "options/options.h"
#include "support/error.h"

namespace sureshot::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kScript = R"(
import importlib.util, os, sys
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
sys.path = [folder for folder in sys.path if folder]
if not all(map(importlib.util.find_spec, ["sureshot", "onnx", "onnxruntime"])):
    sys.exit(f"error: verify needs ONNX Runtime; run {sys.executable} -m pip install 'sureshot[verify]'")
from sureshot._verify import main
sys.exit(main(*sys.argv[1:]))
)";

/// Links are not followed: a virtual environment is made of them.
std::string python_beside(const std::string& command) {
  std::vector<fs::path> folders{fs::path(command).parent_path()};
  if (const char* path = std::getenv("PATH"); folders.front().empty() && path != nullptr) {
    folders.clear();
    for (const auto folder : std::views::split(std::string_view(path), ':'))
      folders.emplace_back(folder.begin(), folder.end());
  }
  for (const fs::path& folder : folders) {
    const auto has = [&](const fs::path& name) { return access((folder / name).c_str(), X_OK) == 0; };
    if (has("python3") && (folders.size() == 1 || has(command))) return folder / "python3";
  }
  return "python3";
}

}  // namespace

void verify(const std::string& command, const std::string& model, const CompileOptions& compiling,
            const VerifyOptions& options) {
  std::vector<std::string> arguments{python_beside(command),
                                     "-c",
                                     kScript,
                                     model,
                                     to_json_text(compiling),
                                     options.artifact,
                                     options.inputs,
                                     options.emulate ? "emulate" : ""};
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(), [](std::string& argument) { return argument.data(); });
  execvp(pointers.front(), pointers.data());
  refuse("verify needs Python, and {} does not start: {}", arguments.front(), std::strerror(errno));
}

}  // namespace sureshot::cli
