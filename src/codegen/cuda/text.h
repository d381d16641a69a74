#pragma once

#include <map>
#include <string>
#include <utility>

namespace sureshot::codegen::cuda {

/// Lines of source that are being written, and the names that they use.
class Text {
 public:
  void line(const std::string& content) { lines_ += std::string(2 * depth_, ' ') + content + "\n"; }

  /// Returns what `write` writes, indented by one more, in place of keeping it.
  template <typename Write>
  std::string nested(const Write& write) {
    std::string outer = std::exchange(lines_, {});
    const std::map<std::string, int> names = names_;
    ++depth_;
    write();
    --depth_;
    names_ = names;
    return std::exchange(lines_, std::move(outer));
  }

  /// `head { body }`, with `else { otherwise }` if there is any.
  void block(const std::string& head, const std::string& body, const std::string& otherwise = "") {
    line(head + " {");
    lines_ += body;
    if (!otherwise.empty()) line("} else {");
    lines_ += otherwise;
    line("}");
  }

  void loop(const std::string& declaration, const std::string& name, const std::string& begin,
            const std::string& end, const std::string& body, bool unrolled) {
    if (unrolled) line("#pragma unroll");
    block("for (" + declaration + " = " + begin + "; " + name + " < " + end + "; ++" + name + ")", body);
  }

  /// A name that is not in scope: the one wished for, or that with a number.
  std::string fresh(const std::string& wish) {
    const int count = ++names_[wish];
    return count == 1 ? wish : wish + "_" + std::to_string(count);
  }

  const std::string& lines() const { return lines_; }

 private:
  std::string lines_;
  int depth_ = 0;
  std::map<std::string, int> names_;
};

}  // namespace sureshot::codegen::cuda
