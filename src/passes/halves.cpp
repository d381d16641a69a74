#include "passes/halves.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "graph/constant.h"
#include "graph/operands.h"
#include "te/visit.h"

namespace sureshot {

using te::Expr;
using te::Op;

namespace {

bool is_bfloat16(float number) { return (std::bit_cast<uint32_t>(number) & UINT16_MAX) == 0; }

/// It has 11 digits, the last of which is worth at least 2^-24.
bool is_float16(float number) {
  constexpr uint32_t kLostDigits = (1 << 13) - 1;
  if ((std::bit_cast<uint32_t>(number) & kLostDigits) != 0 || !(std::abs(number) <= 65504)) return false;
  const float units = number * 0x1p24F;
  return units == static_cast<float>(static_cast<int64_t>(units));
}

}  // namespace

std::vector<bool> find_weights(const Graph& graph) {
  std::vector<bool> is_weight(graph.size());
  for (const Value& value : graph.values) {
    if (value.node() == nullptr) continue;
    for (const te::Stage& stage : program_over_values(*value.node()).stages) {
      for (const Expr& load : te::find_all(stage.body, Op::Load)) {
        const Value& source = graph[load.id()];
        if (source.constant() == nullptr || source.type != DType::F32) continue;
        const bool is_factor =
            stage.reducer == te::Reducer::Sum &&
            std::ranges::any_of(te::find_all(stage.body, Op::Mul), [&](const Expr& product) {
              return std::ranges::count(product.args(), load) > 0;
            });
        const bool is_table = te::find_all(load, Op::Load).size() > 1;
        const auto axes = std::ranges::count_if(source.shape, [](const Dim& extent) { return extent != 1; });
        if (axes > 1 && (is_factor || is_table)) is_weight[load.id()] = true;
      }
    }
  }
  return is_weight;
}

bool fits_half(const Value& constant, DType half) {
  const auto [least_normal, most] =
      half == DType::F16 ? std::pair(0x1p-14F, 65504.0F) : std::pair(0x1p-126F, 0x1.fep127F);
  const Bytes bytes = plain_bytes(constant);
  float largest = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
    float element = 0;
    std::memcpy(&element, bytes.data() + offset, sizeof element);
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
  }
  return largest == 0 || (largest >= least_normal && largest <= most);
}

bool is_exact_in(const Value& constant, DType half) {
  if (constant.constant()->scale) return false;
  if (const auto& join = constant.constant()->join)
    return std::ranges::all_of(join->parts, [&](const Value& part) { return is_exact_in(part, half); });
  const Bytes bytes = plain_bytes(constant);
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
    float element = 0;
    std::memcpy(&element, bytes.data() + offset, sizeof element);
    if (!(half == DType::F16 ? is_float16(element) : is_bfloat16(element))) return false;
  }
  return true;
}

bool has_expression(const Node& node, const std::function<bool(const Expr&)>& matches) {
  bool found = false;
  for (const te::Stage& stage : node.program.stages)
    te::visit(stage.body, [&](const Expr& each) { found = found || matches(each); });
  return found;
}

bool needs_exact_operands(const Node& node) {
  const bool is_softmax =
      std::ranges::count(node.program.stages, te::Reducer::Max, &te::Stage::reducer) > 0 &&
      has_expression(node, [](const Expr& e) { return e.op() == Op::Exp; });
  return is_softmax || has_expression(node, [](const Expr& e) {
           return e.op() == Op::Cast && !is_float(e.type()) && e.type() != DType::Bool &&
                  is_float(e.arg(0).type());
         });
}

void widen_loads(Graph& graph) {
  for (Value& value : graph.values) {
    Node* node = value.node();
    if (node == nullptr) continue;
    node->program = rewrite_loads(std::move(node->program), [&](const Expr& load) {
      const DType type = graph[node->inputs[load.id()]].type;
      return te::cast(load.type(), te::load(load.id(), type, {load.args().begin(), load.args().end()}));
    });
  }
}

}  // namespace sureshot
