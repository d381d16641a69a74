#include "passes/tie_tables.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "graph/operands.h"
#include "passes/prune.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;

/// Smaller ones save little, and a second reader keeps passes from changing a constant.
constexpr size_t kFewestBytes = 4096;

struct Uses {
  bool lookups = false;  // at indices that come from the data
  bool others = false;
  bool whole = false;  // as an output, or a part of a concatenation
};

struct Tie {
  ValueId table = 0;
  bool is_transposed = false;
};

bool is_large_constant(const Value& value) {
  const Constant* constant = value.constant();
  return constant != nullptr && constant->is_dense() && !constant->scale &&
         constant->bytes.size() >= kFewestBytes;
}

std::map<ValueId, Uses> uses_of_constants(const Graph& graph) {
  const auto is_large = [&](ValueId id) { return is_large_constant(graph[id]); };
  std::map<ValueId, Uses> all;
  for (const Value& value : graph.values) {
    const Node* node = value.node();
    if (node == nullptr || std::ranges::none_of(node->inputs, is_large)) continue;
    for (const Expr& load : te::find_all(node->program.stages.back().body, te::Op::Load)) {
      if (!is_large(node->inputs[load.id()])) continue;
      Uses& uses = all[node->inputs[load.id()]];
      (te::find_all(load, te::Op::Load).size() > 1 ? uses.lookups : uses.others) = true;
      uses.whole = uses.whole || node->joins_along.has_value();
    }
  }
  for (const Port& port : graph.outputs) {
    if (all.contains(port.value)) all[port.value].whole = true;
  }
  return all;
}

bool is_transpose(const Value& a, const Value& b) {
  constexpr int64_t kBand = 16;  // rows that are compared together, so that both sides use whole cache lines
  if (a.shape.size() != 2 || b.shape != Shape{a.shape[1], a.shape[0]}) return false;
  const int64_t rows = a.shape[0].value();
  const int64_t columns = a.shape[1].value();
  const int64_t size = size_of(a.constant()->stored.value_or(a.type));
  const std::byte* straight = a.constant()->bytes.data();
  const std::byte* turned = b.constant()->bytes.data();
  for (int64_t band = 0; band < rows; band += kBand) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = band; row < std::min(band + kBand, rows); ++row) {
        if (std::memcmp(straight + (row * columns + column) * size, turned + (column * rows + row) * size,
                        size) != 0)
          return false;
      }
    }
  }
  return true;
}

std::optional<Tie> find_tie(const Graph& graph, ValueId copy, std::span<const ValueId> tables) {
  const Constant& own = *graph[copy].constant();
  for (const ValueId table : tables) {
    const Constant& other = *graph[table].constant();
    if (graph[table].type != graph[copy].type || other.stored != own.stored ||
        other.bytes.size() != own.bytes.size())
      continue;
    if (std::memcmp(other.bytes.data(), own.bytes.data(), own.bytes.size()) == 0) return Tie{table, false};
    if (is_transpose(graph[table], graph[copy])) return Tie{table, true};
  }
  return std::nullopt;
}

/// Of each copy. A table takes over what the model allows of the products that come to read it.
std::map<ValueId, Tie> make_ties(Graph& graph) {
  const std::map<ValueId, Uses> uses = uses_of_constants(graph);
  std::vector<ValueId> tables;
  std::map<ValueId, Tie> ties;
  for (const auto& [id, use] : uses) {
    if (use.others || use.whole) continue;
    if (const std::optional<Tie> tie = find_tie(graph, id, tables)) {
      ties.emplace(id, *tie);
    } else {
      tables.push_back(id);
    }
  }

  std::map<ValueId, bool> may_meet_bytes;  // by table
  for (const auto& [id, use] : uses) {
    const std::optional<Tie> tie = use.others && !use.whole ? find_tie(graph, id, tables) : std::nullopt;
    const bool is_allowed = graph[id].constant()->may_meet_bytes;
    if (!tie || may_meet_bytes.try_emplace(tie->table, is_allowed).first->second != is_allowed) continue;
    std::get<Constant>(graph[tie->table].definition).may_meet_bytes = is_allowed;
    ties.emplace(id, *tie);
  }
  return ties;
}

Expr load_of_table(const Graph& graph, const Expr& load, const Tie& tie) {
  if (tie.is_transposed) return te::load(tie.table, load.type(), {load.arg(1), load.arg(0)});
  const Shape& from = graph[load.id()].shape;
  const Shape& to = graph[tie.table].shape;
  return from == to ? load.with_id(tie.table)
                    : te::load(tie.table, load.type(), te::unflatten(te::flat_index(load.args(), from), to));
}

}  // namespace

Graph tie_tables(Graph graph) {
  const std::map<ValueId, Tie> ties = make_ties(graph);
  if (ties.empty()) return graph;
  const auto is_copy = [&](ValueId id) { return ties.contains(id); };
  for (Value& value : graph.values) {
    Node* node = value.node();
    if (node == nullptr || std::ranges::none_of(node->inputs, is_copy)) continue;
    te::Program program = rewrite_loads(program_over_values(*node), [&](const Expr& load) {
      return is_copy(load.id()) ? load_of_table(graph, load, ties.at(load.id())) : load;
    });
    *node = node_over_operands(te::simplify(std::move(program)), node->sources);
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
