#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace sureshot {

/// Where `--dump` writes the result of each stage. The files are numbered in the order that they are written.
class Dump {
 public:
  /// Without a folder, or with an empty path, nothing is written.
  Dump() = default;
  explicit Dump(std::filesystem::path folder);

  void write(const std::string& name, const std::function<std::string()>& print) const;

  /// Writes a stage's result, verifies it, and passes it on.
  template <typename Ir>
  Ir checked(const std::string& stage, Ir ir) const {
    write(stage + ".txt", [&] { return to_string(ir); });
    verify(ir);
    return ir;
  }

 private:
  std::filesystem::path folder_;
  mutable int written_ = 0;
};

/// One function of a dump, under its name and its schedule.
std::string listing(const std::string& name, const std::string& schedule, const std::string& text);

}  // namespace sureshot
