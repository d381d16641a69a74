#include "export/script_in_c.h"

#include <fmt/format.h>

#include "support/text.h"

namespace sureshot::project {
namespace {

std::string atom_in_c(const Dim::Atom& atom) {
  using enum Dim::Atom::Kind;
  if (atom.kind == Symbol) return fmt::format("symbols[{}]", atom.a.value());
  const char* function = atom.kind == Quotient ? "size_div" : atom.kind == Min ? "size_min" : "size_max";
  return fmt::format("{}({}, {})", function, formula_in_c(atom.a), formula_in_c(atom.b));
}

class Writer {
 public:
  Writer(const std::string& failure, const std::function<Lines(int)>& run) : failure_(failure), run_(run) {}

  std::string write(const artifact::Manifest& manifest) && {
    for (size_t i = 0; i < manifest.symbols.size(); ++i) {
      const Symbol& symbol = manifest.symbols[i];
      add(fmt::format("symbols[{}] = {};  // {}", i, symbol.range.min, for_comment(symbol.name)));
    }
    add_all(manifest.script);
    return std::move(text_);
  }

  void operator()(const RunSegment& run) {
    for (const std::string& line : run_(run.segment)) add(line);
  }

  void operator()(const Requirement& needed) {
    add(fmt::format("if ({} {} {}) return {};", formula_in_c(needed.a), needed.is_equality ? "!=" : ">",
                    formula_in_c(needed.b), failure_));
  }

  void operator()(const SetSymbols& set) {
    add("{");
    for (const auto& [symbol, value] : set.values)
      add(fmt::format("  const int64_t next{} = {};", symbol, formula_in_c(value)));
    for (const auto& [symbol, value] : set.values) add(fmt::format("  symbols[{0}] = next{0};", symbol));
    add("}");
  }

  void operator()(const Branch& branch) {
    add_block(fmt::format("if ({} > 0) {{", formula_in_c(branch.condition)), branch.then);
    add_block("} else {", branch.otherwise);
    add("}");
  }

  void operator()(const Repeat& loop) {
    add_block(fmt::format("while ({} > 0) {{", formula_in_c(loop.condition)), loop.body);
    add("}");
  }

 private:
  void add(const std::string& line) { text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, line); }

  void add_all(const Script& script) {
    for (const Statement& statement : script) std::visit(*this, statement.what);
  }

  void add_block(const std::string& head, const Script& body) {
    add(head);
    ++depth_;
    add_all(body);
    --depth_;
  }

  const std::string& failure_;
  const std::function<Lines(int)>& run_;
  std::string text_;
  int depth_ = 1;
};

}  // namespace

std::string formula_in_c(const Dim& formula) {
  std::vector<std::string> terms;
  for (const Dim::Term& term : formula.terms()) {
    std::vector<std::string> factors;
    if (term.coefficient != 1) factors.push_back(std::to_string(term.coefficient));
    for (const auto& atom : term.factors) factors.push_back(atom_in_c(*atom));
    terms.push_back(fmt::to_string(fmt::join(factors, " * ")));
  }
  if (terms.empty() || formula.constant() != 0) terms.push_back(std::to_string(formula.constant()));
  return fmt::to_string(fmt::join(terms, " + "));
}

std::string tasks_in_c(const artifact::Kernel& kernel) {
  if (!kernel.when) return formula_in_c(kernel.tasks);
  return fmt::format("{0} >= {1} && {0} <= {2} ? {3} : 0", formula_in_c(kernel.when->size),
                     kernel.when->range.min, kernel.when->range.max, formula_in_c(kernel.tasks));
}

std::string script_in_c(const artifact::Manifest& manifest, const std::string& failure,
                        const std::function<Lines(int segment)>& run) {
  return Writer(failure, run).write(manifest);
}

}  // namespace sureshot::project
