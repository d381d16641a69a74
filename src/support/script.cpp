#include "support/script.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "support/error.h"
#include "support/overloaded.h"
#include "support/script_runner.h"

namespace sureshot {
namespace {

void add_dominators(const Script& script, int latest, std::vector<int>& dominators) {
  for (const Statement& statement : script) {
    std::visit(Overloaded{[&](const RunSegment& run) {
                            CHECK_EQ(run.segment, dominators.size());
                            dominators.push_back(std::exchange(latest, run.segment));
                          },
                          [&](const Branch& branch) {
                            add_dominators(branch.then, latest, dominators);
                            add_dominators(branch.otherwise, latest, dominators);
                          },
                          [&](const Repeat& loop) { add_dominators(loop.body, latest, dominators); },
                          [](const auto&) {}},
               statement.what);
  }
}

void add_loops(const Script& script, int& next_segment, std::vector<Interval>& loops) {
  for (const Statement& statement : script) {
    std::visit(Overloaded{[&](const RunSegment& run) { next_segment = run.segment + 1; },
                          [&](const Branch& branch) {
                            add_loops(branch.then, next_segment, loops);
                            add_loops(branch.otherwise, next_segment, loops);
                          },
                          [&](const Repeat& loop) {
                            const int first = next_segment;
                            add_loops(loop.body, next_segment, loops);
                            loops.push_back({first, next_segment - 1});
                          },
                          [](const auto&) {}},
               statement.what);
  }
}

std::string text_of(const Script& script, const std::string& indent) {
  std::string text;
  for (const Statement& statement : script) {
    text += indent;
    text +=
        std::visit(Overloaded{[](const RunSegment& run) { return fmt::format("run {}\n", run.segment); },
                              [](const Requirement& needed) {
                                return fmt::format("require {} {} {}\n", to_string(needed.a),
                                                   needed.is_equality ? "==" : "<=", to_string(needed.b));
                              },
                              [](const SetSymbols& set) {
                                std::vector<std::string> parts;
                                for (const auto& [symbol, value] : set.values)
                                  parts.push_back(fmt::format("symbol {} = {}", symbol, to_string(value)));
                                return fmt::format("set {}\n", fmt::join(parts, ", "));
                              },
                              [&](const Branch& branch) {
                                return fmt::format("if {}:\n{}{}else:\n{}", to_string(branch.condition),
                                                   text_of(branch.then, indent + "  "), indent,
                                                   text_of(branch.otherwise, indent + "  "));
                              },
                              [&](const Repeat& loop) {
                                return fmt::format("while {}:\n{}", to_string(loop.condition),
                                                   text_of(loop.body, indent + "  "));
                              }},
                   statement.what);
  }
  return text;
}

}  // namespace

bool Requirement::holds(std::span<const int64_t> symbols) const {
  return is_equality ? a.evaluate(symbols) == b.evaluate(symbols)
                     : a.evaluate(symbols) <= b.evaluate(symbols);
}

bool Branch::operator==(const Branch&) const = default;
bool Repeat::operator==(const Repeat&) const = default;

void for_each_statement(const Script& script, const std::function<void(const Statement&)>& action) {
  for (const Statement& statement : script) {
    action(statement);
    if (const auto* branch = std::get_if<Branch>(&statement.what)) {
      for_each_statement(branch->then, action);
      for_each_statement(branch->otherwise, action);
    } else if (const auto* loop = std::get_if<Repeat>(&statement.what)) {
      for_each_statement(loop->body, action);
    }
  }
}

bool has_control_flow(const Script& script) {
  return std::ranges::any_of(script, [](const Statement& statement) {
    return std::holds_alternative<Branch>(statement.what) || std::holds_alternative<Repeat>(statement.what);
  });
}

std::vector<int> dominators_of(const Script& script) {
  std::vector<int> dominators;
  add_dominators(script, -1, dominators);
  return dominators;
}

std::vector<Interval> loops_of(const Script& script) {
  std::vector<Interval> loops;
  int next_segment = 0;
  add_loops(script, next_segment, loops);
  return loops;
}

bool is_in_loop(const Script& script, int segment) {
  return std::ranges::any_of(
      loops_of(script), [&](const Interval& loop) { return loop.min <= segment && segment <= loop.max; });
}

bool follow(const Script& script, std::span<int64_t> symbols, const std::function<bool(int segment)>& run) {
  FormulaTable table(symbols.size());
  ScriptRunner runner(script, table, &Requirement::reason);
  for (;;) {
    for (int i = 0; i < symbols.size(); ++i) table.set(i, symbols[i]);
    const int segment = runner.next();
    std::ranges::copy(table.symbols(), symbols.begin());
    if (segment < 0) return true;
    if (!run(segment)) return false;
  }
}

std::string to_string(const Script& script) { return text_of(script, ""); }

}  // namespace sureshot
