#include "cli/script_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "support/text.h"

namespace sureshot::cli {
namespace {

/// With no negative terms: "trip < length" for `length - trip`.
std::string positive(const Dim& condition) {
  Dim less = std::max<int64_t>(-condition.constant(), 0);
  for (const Dim::Term& term : condition.terms()) {
    if (term.coefficient > 0) continue;
    Dim product = -term.coefficient;
    for (const auto& factor : term.factors) product = product * Dim(factor);
    less = less + product;
  }
  return less == 0 ? fmt::format("{} > 0", to_string(condition))
                   : fmt::format("{} < {}", to_string(less), to_string(condition + less));
}

class Lister {
 public:
  explicit Lister(const artifact::Manifest& manifest) : manifest_(manifest) {}

  std::vector<std::string> run() && {
    list(manifest_.script);
    return std::move(lines_);
  }

  void operator()(const RunSegment& run) {
    std::set<int64_t> steps;
    std::set<std::string> set;
    for (const artifact::Kernel& kernel : manifest_.kernels) {
      if (kernel.segment != run.segment) continue;
      steps.insert(kernel.step);
      const auto written =
          std::ranges::find(kernel.buffers, artifact::Space::Symbols, &artifact::Buffer::space);
      if (kernel.sets_symbol && written != kernel.buffers.end())
        set.insert(in_quotes(manifest_.symbols.at(written->offset / artifact::kSymbolBytes).name));
    }
    if (steps.empty()) return;
    add((steps.size() == 1 ? fmt::format("run step {}", *steps.begin())
                           : fmt::format("run steps {} to {}", *steps.begin(), *steps.rbegin())) +
        (set.empty() ? "" : fmt::format(", to find {}", fmt::join(set, ", "))));
  }

  void operator()(const Requirement& needed) {
    add(fmt::format("require {} {} {}    # or else {}", to_string(needed.a),
                    needed.is_equality ? "==" : "<=", to_string(needed.b), needed.reason));
  }

  void operator()(const SetSymbols& set) {
    std::vector<std::string> parts;
    for (const auto& [symbol, value] : set.values)
      parts.push_back(fmt::format("{} = {}", to_string(dim_of(manifest_.symbols, symbol)), to_string(value)));
    if (!parts.empty()) add(fmt::format("set {}", fmt::join(parts, ", ")));
  }

  void operator()(const Branch& branch) {
    add_block(fmt::format("if {}:", positive(branch.condition)), branch.then);
    add_block("else:", branch.otherwise);
  }

  void operator()(const Repeat& loop) {
    add_block(fmt::format("while {}:", positive(loop.condition)), loop.body);
  }

 private:
  void add(const std::string& line) { lines_.push_back(std::string(2 * depth_, ' ') + printable(line)); }

  void list(const Script& script) {
    for (const Statement& statement : script) std::visit(*this, statement.what);
  }

  void add_block(const std::string& head, const Script& body) {
    add(head);
    const size_t before = lines_.size();
    ++depth_;
    list(body);
    if (lines_.size() == before) add("do nothing");
    --depth_;
  }

  const artifact::Manifest& manifest_;
  std::vector<std::string> lines_;
  size_t depth_ = 0;
};

}  // namespace

std::vector<std::string> lines_of_script(const artifact::Manifest& manifest) {
  const bool only_runs = std::ranges::all_of(
      manifest.script, [](const Statement& each) { return std::holds_alternative<RunSegment>(each.what); });
  return only_runs ? std::vector<std::string>() : Lister(manifest).run();
}

}  // namespace sureshot::cli
