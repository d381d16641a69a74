#include "target/target.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "support/json.h"

namespace sureshot::cli {
namespace {

bool has_gpu() {
  try {
    return find_target("cuda").gpu.has_value();
  } catch (const UserError&) {
    return false;
  }
}

}  // namespace

void describe_target(const std::string& name, int64_t cores, const std::string& output) {
  if (name == "host" && has_gpu())
    fmt::print(stderr, "This is the CPU. `sureshot target cuda` describes the GPU.\n");
  const std::string text = nlohmann::json(with_cores(find_target(name), cores)).dump(2) + "\n";
  if (output.empty()) {
    fmt::print("{}", text);
  } else {
    write_file(output, std::as_bytes(std::span(text)));
  }
}

}  // namespace sureshot::cli
