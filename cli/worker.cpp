#include <iostream>

#include "cli/commands.h"
#include "support/failure.h"
#include "support/json.h"

namespace sureshot::cli {

void serve_scripts() {
  std::ios::sync_with_stdio(false);
  for (std::string request; std::getline(std::cin, request);) {
    std::string reply;
    try {
      reply = R"({"result": )" + toolchain::api::answer(request) + "}";
    } catch (...) {
      const Failure failure = current_failure();
      reply =
          nlohmann::json{{failure.kind() == Failure::Kind::Bug ? "bug" : "refusal", failure.what()}}.dump();
    }
    std::cout << reply << '\n' << std::flush;
  }
}

}  // namespace sureshot::cli
