#include "frontend/expressions/import.h"

#include <algorithm>

#include "frontend/expressions/confine.h"
#include "frontend/typed.h"
#include "ops/elementary.h"
#include "ops/power.h"
#include "support/error.h"
#include "support/json.h"
#include "te/serialize.h"
#include "te/visit.h"

namespace sureshot::expressions {
namespace {

using nlohmann::json;
using te::Expr;

std::optional<Expr> call(std::string_view name, std::span<const Expr> args) {
  namespace math = ops::math;
  static const std::map<std::string_view, Expr (*)(const Expr&)> functions{
      {"exp", math::exp},         {"log", math::log},     {"erf", math::erf},   {"tanh", math::tanh},
      {"sigmoid", math::sigmoid}, {"log1p", math::log1p}, {"sin", math::sin},   {"cos", math::cos},
      {"tan", math::tan},         {"asin", math::asin},   {"acos", math::acos}, {"atan", math::atan},
      {"sinh", math::sinh},       {"cosh", math::cosh}};
  if (te::is_procedural(te::op_named(name).value_or(te::Op::Const))) refuse("{:?} is not an operation", name);
  if (name == "power" && args.size() == 2) return ops::element_power(args[0], args[1]);
  const auto found = functions.find(name);
  return found != functions.end() && args.size() == 1 ? std::optional(found->second(args[0])) : std::nullopt;
}

Shape shape_in(const json& sizes) {
  const auto values = sizes.get<std::vector<int64_t>>();
  if (std::ranges::any_of(values, [](int64_t size) { return size < 0; })) refuse("a size cannot be negative");
  return {values.begin(), values.end()};
}

/// Its variables are numbered as a stage's are: the tensor's axes, and then the reduced ones.
Tensor compute(Builder& builder, const json& entry, const std::vector<Tensor>& earlier) {
  const Shape shape = shape_in(entry.at("shape"));
  const Shape reduced = shape_in(entry.at("reduced"));
  Shape extents = shape;
  extents.insert(extents.end(), reduced.begin(), reduced.end());
  const Expr body = confine_loads(te::parse_body(entry.at("body"), call), extents,
                                  [&](int number) { return earlier.at(number); });
  const te::Reducer reducer = te::parse_reducer(entry.at("reducer"));
  if (reducer == te::Reducer::Procedure) refuse("a tensor expression cannot be a procedure");
  return builder.reduce(shape, reducer, reduced,
                        [&](const te::Indices&, const te::Indices&) -> const Expr& { return body; });
}

Graph build(const json& description, const Bytes& data) {
  Builder builder;
  std::vector<Tensor> tensors;
  for (const json& entry : description.at("tensors")) {
    const auto name = entry.at("name").get<std::string>();
    const std::optional<DType> type = dtype_named(entry.at("dtype").get<std::string>());
    if (!type) refuse("{} is not an element type", entry.at("dtype").dump());
    const Shape shape = shape_in(entry.at("shape"));
    builder.set_source(name);
    if (entry.contains("body")) {
      tensors.push_back(compute(builder, entry, tensors));
    } else if (entry.contains("offset")) {
      const size_t offset = std::min(entry.at("offset").get<size_t>(), data.size());
      const Bytes bytes = data.slice(offset, std::min(entry.at("bytes").get<size_t>(), data.size() - offset));
      tensors.push_back(frontend::add_constant(builder, *type, shape, bytes).tensor);
    } else {
      tensors.push_back(frontend::add_input(builder, name, *type, shape, {}).tensor);
    }
  }
  for (const json& output : description.at("outputs"))
    frontend::add_output(output.at(0), tensors.at(output.at(1)));
  return std::move(builder).finish();
}

}  // namespace

Graph import_model(const Bytes& model, const frontend::ImportOptions& options) {
  if (!options.shapes.empty() || !options.dims.empty() || !options.outputs.empty())
    refuse("tensor expressions have their shapes and outputs already");
  const std::string_view text(reinterpret_cast<const char*>(model.data()), model.size());
  const size_t end = std::min(text.find('\n'), text.size());
  try {
    return build(parse_json(model.span().first(end)).at("sureshot.te"), model.slice(end, model.size() - end));
  } catch (const json::exception& error) {
    refuse("this is not from sureshot.te: {}", error.what());
  }
}

}  // namespace sureshot::expressions
