#include "target/target.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "support/atomic_file.h"

namespace sureshot::cli {

void describe_host(const std::string& output) {
  const std::string text = nlohmann::json(host_target()).dump(2) + "\n";
  if (output.empty()) {
    fmt::print("{}", text);
  } else {
    write_file(output, std::as_bytes(std::span(text)));
  }
}

}  // namespace sureshot::cli
