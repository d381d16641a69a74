#include "passes/tabulate.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "graph/evaluate.h"
#include "graph/operands.h"
#include "passes/new_values.h"
#include "passes/prune.h"
#include "passes/quantized.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

constexpr int64_t kEntries = 256;

/// For each node that varies, the earliest uint8 of which alone it is a function, if there is one.
std::unordered_map<Expr, Expr> find_sources(const Expr& root) {
  std::unordered_map<Expr, Expr> sources;
  te::visit(root, [&](const Expr& node) {
    std::optional<Expr> shared;
    bool has_one = node.op() >= Op::Cast && node.op() != Op::Checked && !node.has_symbols();
    for (const Expr& arg : node.args()) {
      if (!has_one || !arg.varies()) continue;
      const auto found = sources.find(arg);
      has_one = found != sources.end() && shared.value_or(found->second) == found->second;
      if (has_one) shared = found->second;
    }
    if (has_one && shared) sources.emplace(node, *shared);
    if (node.type() == DType::U8 && node.varies()) sources.emplace(node, node);
  });
  return sources;
}

Expr replaced(const Expr& root, const Expr& part, const Expr& replacement) {
  return te::rewrite(root, [&](const Expr& node) { return node == part ? replacement : node; });
}

/// A lookup takes about as long as a dozen operations on floats.
bool is_costly(const Expr& function) {
  constexpr int kMostOperations = 14;
  int operations = 0;
  te::visit(function, [&](const Expr& node) {
    operations += node.op() >= Op::Exp && node.op() <= Op::Sigmoid ? kMostOperations
                  : node.op() >= Op::Cast                          ? 1
                                                                   : 0;
  });
  return operations > kMostOperations;
}

/// With the outermost such function looked up, if it has one.
std::optional<Expr> with_a_table(Graph& graph, const Expr& body) {
  const std::unordered_map<Expr, Expr> sources = find_sources(body);
  const std::vector<Expr> casts = te::find_all(body, Op::Cast);
  for (const Expr& result : std::views::reverse(casts)) {
    if (!is_byte(result.type()) || !sources.contains(result) || sources.at(result) == result) continue;
    const Expr& source = sources.at(result);
    const Expr function = replaced(result, source, te::cast(DType::U8, te::var(0)));
    if (!is_costly(function)) continue;
    const Node entries{.program = {{kEntries}, {{.axes = {0}, .body = function}}}};
    const ValueId table = graph.add({result.type(), {kEntries}, {}, evaluate(graph, entries)});
    return replaced(body, result, te::load(table, result.type(), {te::cast(DType::I64, source)}));
  }
  return std::nullopt;
}

}  // namespace

Graph tabulate(Graph graph) {
  for (ValueId id = 0, end = graph.size(); id < end; ++id) {
    const Node* node = graph[id].node();
    if (node == nullptr || node->joins_along || node->program.is_procedure() || !graph.origin.is_quantized)
      continue;
    te::Program program = with_one_epilogue(program_over_values(*node));
    const ValueId first_table = graph.size();
    for (te::Stage& stage : program.stages) {
      while (stage.reducer == te::Reducer::None) {
        const std::optional<Expr> shorter = with_a_table(graph, stage.body);
        if (!shorter) break;
        stage.body = *shorter;
      }
    }
    if (graph.size() > first_table) graph[id] = value_like(graph[id], std::move(program));
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
