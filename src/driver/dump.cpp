#include "driver/dump.h"

#include "support/atomic_file.h"
#include "support/error.h"

namespace sureshot {

Dump::Dump(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  if (!folder_.empty()) std::filesystem::create_directories(folder_, error);
  if (error) refuse("{}: cannot make this folder for --dump: {}", folder_.string(), error.message());
}

void Dump::write(const std::string& name, const std::function<std::string()>& print) const {
  if (folder_.empty()) return;
  const std::string text = print();
  write_file(folder_ / fmt::format("{:02}-{}", ++written_, name), std::as_bytes(std::span(text)));
}

std::string listing(const std::string& name, const std::string& schedule, const std::string& text) {
  return fmt::format("; {} {}\n{}\n", name, schedule, text);
}

}  // namespace sureshot
