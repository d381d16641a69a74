#include "te/serialize.h"

#include <fmt/core.h>

#include <charconv>
#include <unordered_map>

#include "support/error.h"
#include "support/json.h"
#include "support/limits.h"
#include "te/bounds.h"
#include "te/procedure.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

using nlohmann::json;

bool has_id(Op op) { return op == Op::Var || op == Op::Load || op == Op::Read || is_procedural(op); }

DType parse_type(const std::string& name) {
  const auto type = dtype_named(name);
  if (!type) refuse("{:?} is not an element type", name);
  return *type;
}

Shape parse_shape(const json& dims) {
  const auto values = dims.get<std::vector<int64_t>>();
  for (const int64_t value : values) {
    if (value < -limits::kBytes || value > limits::kBytes) refuse("{} is no size or stride", value);
  }
  return {values.begin(), values.end()};
}

json write_operand(const Operand& operand) {
  json object{{"type", name_of(operand.type)},
              {"shape", values_of(operand.shape)},
              {"strides", values_of(operand.strides)},
              {"constant", operand.constant}};
  if (!operand.aligned) object["aligned"] = false;
  return object;
}

Operand parse_operand(const json& operand) {
  return {parse_type(operand.at("type")), parse_shape(operand.at("shape")),
          parse_shape(operand.at("strides")), operand.at("constant"), operand.value("aligned", true)};
}

/// A list of nodes, each `[op, type, value or id if it has one, positions of its arguments...]`.
json write_body(const Expr& body) {
  json nodes = json::array();
  std::unordered_map<Expr, size_t> positions;
  visit(body, [&](const Expr& expr) {
    json node = json::array({name_of(expr.op()), name_of(expr.type())});
    if (expr.op() == Op::Const) {
      // JSON has no infinity, so floats are text.
      node.push_back(is_float(expr.type()) ? json(fmt::format("{}", expr.value().real))
                                           : json(expr.value().integer));
    }
    if (has_id(expr.op())) node.push_back(expr.id());
    for (const Expr& arg : expr.args()) node.push_back(positions.at(arg));
    positions.emplace(expr, nodes.size());
    nodes.push_back(std::move(node));
  });
  return nodes;
}

Expr parse_constant(DType type, const json& value) {
  if (!is_float(type)) return Expr(Scalar::of_integer(type, value));
  const std::string text = value;
  double real = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), real).ec != std::errc())
    refuse("{:?} is not a number", text);
  return constant(type, real);
}

/// Where the bounds of an index's parts are known, those of their sum or product must be.
void require_modest(const Expr& index, const Ranges& ranges) {
  const auto has_bounds = [&](const Expr& part) { return bounds_of(part, ranges).has_value(); };
  visit(index, [&](const Expr& node) {
    const bool is_arithmetic = node.op() == Op::Const || (node.op() >= Op::Add && node.op() <= Op::Mul);
    if (is_arithmetic && node.type() == DType::I64 && std::ranges::all_of(node.args(), has_bounds) &&
        !has_bounds(node))
      refuse("the index {} is too large", to_string(node));
  });
}

/// What the builder sees to in a model. Within these limits, no sum or product of sizes overflows.
void require_modest(const Kernel& kernel) {
  if (std::ranges::any_of(kernel.program.extents, [](const Dim& extent) { return extent.value() < 1; }))
    refuse("an axis of {} is empty", to_string(kernel.program.extents));
  for (const Stage& stage : kernel.program.stages) {
    std::vector<int> axes = stage.axes;
    axes.insert(axes.end(), stage.reduced.begin(), stage.reduced.end());
    if (most_points(kernel.program.extents_of(axes)) > limits::kSteps) refuse("a stage takes too many steps");
    for (const Expr& load : find_all(stage.body, Op::Load)) {
      for (const Expr& index : load.args()) require_modest(index, ranges_of(kernel.program.extents));
    }
  }
  std::vector<Operand> operands = kernel.inputs;
  operands.push_back(kernel.output);
  for (const Operand& operand : operands) {
    if (most_points(operand.shape) > limits::kBytes || std::abs(operand.span()) > limits::kBytes)
      refuse("an operand of {} is too large", to_string(operand.shape));
  }
}

}  // namespace

Reducer parse_reducer(const std::string& name) {
  using enum Reducer;
  for (const Reducer reducer : {None, Sum, Product, Min, Max, Procedure}) {
    if (name_of(reducer) == name) return reducer;
  }
  refuse("{:?} is not a reduction", name);
}

Expr parse_body(const json& nodes, const Functions& functions) {
  std::vector<Expr> parsed;
  std::vector<int> depths;
  for (const json& node : nodes) {
    const auto name = node.at(0).get<std::string>();
    const std::optional<Op> op = op_named(name);
    const DType type = parse_type(node.at(1));
    depths.push_back(1);
    if (op == Op::Const) {
      parsed.push_back(parse_constant(type, node.at(2)));
      continue;
    }
    std::vector<Expr> args;
    for (size_t i = op && has_id(*op) ? 3 : 2; i < node.size(); ++i) {
      args.push_back(parsed.at(node[i]));
      depths.back() = std::max(depths.back(), depths[node[i]] + 1);
    }
    if (depths.back() > limits::kDepth) refuse("an expression is nested more than {} deep", limits::kDepth);
    if (const std::optional<Expr> value = functions ? functions(name, args) : std::nullopt) {
      parsed.push_back(*value);
    } else if (!op) {
      refuse("{} is not an operation", node.at(0).dump());
    } else if (has_id(*op)) {
      parsed.emplace_back(*op, type, std::move(args), node.at(2));
      if (is_procedural(*op) && !is_well_formed(parsed.back())) refuse("{} has wrong arguments", node.dump());
    } else if (op == Op::Table && !args.empty()) {
      parsed.push_back(table(args.front(), {args.begin() + 1, args.end()}));
    } else if (op == Op::Reinterpret) {
      parsed.push_back(reinterpret(type, args.at(0)));
    } else {
      parsed.push_back(op == Op::Cast ? cast(type, args.at(0)) : te::apply(*op, std::move(args)));
    }
  }
  return parsed.at(parsed.size() - 1);
}

void to_json(nlohmann::json& written, const Kernel& kernel) {
  nlohmann::json json = {{"inputs", json::array()},
                         {"output", write_operand(kernel.output)},
                         {"extents", values_of(kernel.program.extents)}};
  if (kernel.precision != Precision::Fp32) json["precision"] = name_of(kernel.precision);
  for (const Operand& input : kernel.inputs) json["inputs"].push_back(write_operand(input));
  for (const Stage& stage : kernel.program.stages) {
    json["stages"].push_back({{"axes", stage.axes},
                              {"reduced", stage.reduced},
                              {"reducer", name_of(stage.reducer)},
                              {"body", write_body(stage.body)}});
  }
  written = std::move(json);  // last, since the library would leak it after an exception
}

void from_json(const nlohmann::json& json, Kernel& kernel) {
  kernel = {{}, parse_operand(json.at("output")), {parse_shape(json.at("extents"))}};
  const auto precision = precision_named(json.value("precision", "fp32"));
  if (!precision || *precision > Precision::Bf16)
    refuse("{} is not a precision of a kernel", json.at("precision").dump());
  kernel.precision = *precision;
  for (const auto& input : json.at("inputs")) kernel.inputs.push_back(parse_operand(input));
  for (const auto& stage : json.at("stages")) {
    kernel.program.stages.push_back({stage.at("axes"), stage.at("reduced"),
                                     parse_reducer(stage.at("reducer")), parse_body(stage.at("body"))});
  }
  verify(kernel);
  require_modest(kernel);
}

}  // namespace sureshot::te
