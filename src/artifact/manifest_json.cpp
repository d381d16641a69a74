#include <algorithm>
#include <array>
#include <cmath>

#include "artifact/commands.h"
#include "artifact/device_layout.h"
#include "artifact/formula_json.h"
#include "artifact/manifest.h"
#include "artifact/script_json.h"
#include "artifact/state.h"
#include "support/error.h"
#include "support/json.h"
#include "support/runs.h"
#include "support/text.h"

namespace sureshot::artifact {

using nlohmann::json;

namespace {

using Symbols = std::span<const Symbol>;

// In the order of the enumeration.
constexpr std::array<std::string_view, 9> kSpaceNames{"input",    "output",  "arena", "weights", "status",
                                                      "counters", "symbols", "block", "growing"};

std::string_view name_of_space(Space space) { return kSpaceNames.at(static_cast<size_t>(space)); }

Space space_named(const std::string& name) {
  const auto* found = std::ranges::find(kSpaceNames, name);
  if (found == kSpaceNames.end()) refuse("the space {} is unknown", in_quotes(name));
  return static_cast<Space>(found - kSpaceNames.begin());
}

template <typename T>
json write(const std::vector<T>& all, Symbols symbols);
template <typename T>
void read(const json& list, FormulaReader& formulas, std::vector<T>& all);

json write(const Buffer& buffer, Symbols symbols) {
  json object{{"space", name_of_space(buffer.space)}, {"offset", buffer.offset}};
  if (buffer.space <= Space::Output || buffer.space >= Space::Block) object["index"] = buffer.index;
  if (buffer.shift != 0) object["shift"] = formula_to_json(buffer.shift, symbols);
  return object;
}

void read(const json& object, FormulaReader& formulas, Buffer& buffer) {
  buffer.space = space_named(object.at("space").get<std::string>());
  buffer.index = object.value("index", int64_t{0});
  object.at("offset").get_to(buffer.offset);
  if (object.contains("shift")) buffer.shift = formulas.read(object["shift"]);
}

json write(const Block& block, Symbols symbols) {
  return {{"bytes", formula_to_json(block.bytes, symbols)},
          {"first_step", block.first_step},
          {"last_step", block.last_step},
          {"segment", block.segment}};
}

void read(const json& object, FormulaReader& formulas, Block& block) {
  block.bytes = formulas.read(object.at("bytes"));
  object.at("first_step").get_to(block.first_step);
  object.at("last_step").get_to(block.last_step);
  object.at("segment").get_to(block.segment);
}

json write(const Growth& growth, Symbols symbols) {
  return {{"segment", growth.segment},
          {"space", name_of_space(growth.space)},
          {"index", growth.index},
          {"bytes", formula_to_json(growth.bytes, symbols)}};
}

void read(const json& object, FormulaReader& formulas, Growth& growth) {
  object.at("segment").get_to(growth.segment);
  growth.space = space_named(object.at("space").get<std::string>());
  object.at("index").get_to(growth.index);
  growth.bytes = formulas.read(object.at("bytes"));
}

json write(const OpenPlan& plan, Symbols symbols) {
  return {{"blocks", write(plan.blocks, symbols)},
          {"orders", plan.orders},
          {"growing_buffers", plan.growing_buffers}};
}

void read(const json& object, FormulaReader& formulas, OpenPlan& plan) {
  read(object.at("blocks"), formulas, plan.blocks);
  object.at("orders").get_to(plan.orders);
  object.at("growing_buffers").get_to(plan.growing_buffers);
}

json write(const KeptTensor& tensor, Symbols /*symbols*/) {
  return {{"row_axis", tensor.row_axis},
          {"has_length", tensor.has_length},
          {"is_recurrent", tensor.is_recurrent}};
}

void read(const json& object, FormulaReader& /*formulas*/, KeptTensor& tensor) {
  object.at("row_axis").get_to(tensor.row_axis);
  object.at("has_length").get_to(tensor.has_length);
  object.at("is_recurrent").get_to(tensor.is_recurrent);
}

json write(const StateWrite& change, Symbols symbols) {
  return {{"segment", change.segment},
          {"tensor", change.tensor},
          {"in_place", change.in_place},
          {"begin", formula_to_json(change.begin, symbols)},
          {"end", formula_to_json(change.end, symbols)}};
}

void read(const json& object, FormulaReader& formulas, StateWrite& change) {
  object.at("segment").get_to(change.segment);
  object.at("tensor").get_to(change.tensor);
  object.at("in_place").get_to(change.in_place);
  change.begin = formulas.read(object.at("begin"));
  change.end = formulas.read(object.at("end"));
}

json write(const StateLayout& state, Symbols symbols) {
  return {{"tensors", write(state.tensors, symbols)}, {"writes", write(state.writes, symbols)}};
}

void read(const json& object, FormulaReader& formulas, StateLayout& state) {
  read(object.at("tensors"), formulas, state.tensors);
  read(object.at("writes"), formulas, state.writes);
}

json write(const Tensor& tensor, Symbols symbols) {
  json shape = json::array();
  for (const Dim& size : tensor.shape) shape.push_back(formula_to_json(size, symbols));
  return {{"name", tensor.name}, {"dtype", name_of(tensor.dtype)}, {"shape", shape}};
}

void read(const json& object, FormulaReader& formulas, Tensor& tensor) {
  const auto type_name = object.at("dtype").get<std::string>();
  const std::optional<DType> dtype = dtype_named(type_name);
  if (!dtype) refuse("the type {} is unknown", in_quotes(type_name));
  tensor.dtype = *dtype;
  object.at("name").get_to(tensor.name);
  for (const json& size : object.at("shape").get_ref<const json::array_t&>())
    tensor.shape.push_back(formulas.read(size));
}

json write(const Kernel& kernel, Symbols symbols) {
  json object{
      {"name", kernel.name},
      {"nodes", kernel.nodes},
      {"schedule", json::parse(kernel.schedule)},
      {"flops", kernel.flops.planned()},
      {"predicted_us", std::isfinite(kernel.predicted_us) ? kernel.predicted_us : 0},  // JSON has no NaN
      {"entry", kernel.entry},
      {"tasks", formula_to_json(kernel.tasks, symbols)},
      {"step", kernel.step},
      {"buffers", write(kernel.buffers, symbols)}};
  if (!kernel.flops.is_constant()) object["flops_formula"] = formula_to_json(kernel.flops, symbols);
  if (const std::optional<Case>& when = kernel.when)
    object["when"] = {
        {"size", formula_to_json(when->size, symbols)}, {"min", when->range.min}, {"max", when->range.max}};
  if (kernel.target != 0) object["target"] = kernel.target;
  if (kernel.segment != 0) object["segment"] = kernel.segment;
  if (kernel.symbol_offset != 0) object["symbol_offset"] = kernel.symbol_offset;
  if (kernel.sets_symbol) object["sets_symbol"] = true;
  if (!kernel.types.empty()) object["types"] = kernel.types;
  return object;
}

void read(const json& object, FormulaReader& formulas, Kernel& kernel) {
  object.at("name").get_to(kernel.name);
  object.at("nodes").get_to(kernel.nodes);
  kernel.schedule = object.at("schedule").dump();
  kernel.flops = formulas.read(object.at(object.contains("flops_formula") ? "flops_formula" : "flops"));
  object.at("predicted_us").get_to(kernel.predicted_us);
  object.at("entry").get_to(kernel.entry);
  kernel.tasks = formulas.read(object.at("tasks"));
  object.at("step").get_to(kernel.step);
  read(object.at("buffers"), formulas, kernel.buffers);
  if (const auto when = object.find("when"); when != object.end())
    kernel.when = Case{formulas.read(when->at("size")), {when->at("min"), when->at("max")}};
  kernel.target = object.value("target", int64_t{0});
  kernel.segment = object.value("segment", 0);
  kernel.symbol_offset = object.value("symbol_offset", 0);
  kernel.sets_symbol = object.value("sets_symbol", false);
  kernel.types = object.value("types", std::vector<std::string>());
}

template <typename T>
json write(const std::vector<T>& all, Symbols symbols) {
  json list = json::array();
  for (const T& one : all) list.push_back(write(one, symbols));
  return list;
}

template <typename T>
void read(const json& list, FormulaReader& formulas, std::vector<T>& all) {
  all.clear();
  all.reserve(list.size());
  for (const json& one : list.get_ref<const json::array_t&>()) read(one, formulas, all.emplace_back());
}

}  // namespace

// nlohmann finds conversions through their argument's namespace, so these cannot be in an unnamed one.

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tenant, name, offset, bytes, first_step, last_step)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Slice, offset, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Module, name, threads, shared_bytes, registers, spilled_bytes, cubin, ptx,
                                   source)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Upload, from, to, bytes, after, before)

static void to_json(json& object, const CudaCode& code) {
  object = {{"nvrtc_version", code.nvrtc_version},
            {"counters_bytes", code.counters_bytes},
            {"prelude", code.prelude},
            {"modules", code.modules},
            {"uploads", code.uploads}};
  if (!code.weight_slices.empty()) object["weight_slices"] = code.weight_slices;
  if (code.overlaps) object["overlaps"] = true;
}

static void from_json(const json& object, CudaCode& code) {
  object.at("nvrtc_version").get_to(code.nvrtc_version);
  object.at("counters_bytes").get_to(code.counters_bytes);
  object.at("prelude").get_to(code.prelude);
  object.at("modules").get_to(code.modules);
  object.at("uploads").get_to(code.uploads);
  code.weight_slices = object.value("weight_slices", std::vector<Slice>());
  code.overlaps = object.value("overlaps", false);
}

namespace {

/// All but the tensors and the symbols, which an artifact's variants have in common.
json write_variant(const Manifest& manifest) {
  json object = {{"target", manifest.target},
                 {"kernels", write(manifest.kernels, manifest.symbols)},
                 {"launches", count_launches(manifest)},
                 {"arena_bytes", manifest.arena_bytes},
                 {"arena_lower_bound_bytes", manifest.arena_lower_bound_bytes},
                 {"arena_map", manifest.arena_map},
                 {"peak_gflops", manifest.peak_gflops},
                 {"scratch_bytes_per_thread", manifest.scratch_bytes_per_thread},
                 {"weights_bytes", manifest.weights_bytes},
                 {"measurements", manifest.measurements},
                 {"predictor", manifest.predictor},
                 {"precision", manifest.precision},
                 {"tolerance", manifest.tolerance}};
  if (!manifest.better_targets.empty()) object["better_targets"] = manifest.better_targets;
  if (manifest.script != Script{{RunSegment()}})
    object["script"] = script_to_json(manifest.script, manifest.symbols);
  if (manifest.open_plan) object["open_plan"] = write(*manifest.open_plan, manifest.symbols);
  if (!manifest.growths.empty()) object["growths"] = write(manifest.growths, manifest.symbols);
  if (!manifest.values.empty()) object["values"] = manifest.values;
  if (has_state(manifest)) object["state"] = write(manifest.state, manifest.symbols);
  if (manifest.cuda) {
    object["cuda"] = *manifest.cuda;
    object["device_bytes"] = device_bytes(manifest);
    object["pinned_bytes"] = pinned_bytes(*manifest.cuda);
  }
  return object;
}

/// Where a manifest has no script, a segment ends with each step that sets a symbol, unless that is the last.
Script cut_into_segments(std::span<Kernel> kernels) {
  int segment = 0;
  for (const std::span<Kernel> step : runs_of(kernels, &Kernel::step)) {
    for (Kernel& kernel : step) kernel.segment = segment;
    if (std::ranges::any_of(step, &Kernel::sets_symbol)) ++segment;
  }
  Script script(kernels.empty() ? 1 : kernels.back().segment + 1);
  for (int i = 0; i < script.size(); ++i) std::get<RunSegment>(script[i].what).segment = i;
  return script;
}

/// Into a manifest that has its symbols.
void read_variant(const json& object, Manifest& manifest) {
  FormulaReader formulas(manifest.symbols);
  object.at("target").get_to(manifest.target);
  manifest.better_targets = object.value("better_targets", std::vector<Target>());
  read(object.at("kernels"), formulas, manifest.kernels);
  object.at("arena_bytes").get_to(manifest.arena_bytes);
  object.at("arena_lower_bound_bytes").get_to(manifest.arena_lower_bound_bytes);
  object.at("scratch_bytes_per_thread").get_to(manifest.scratch_bytes_per_thread);
  object.at("weights_bytes").get_to(manifest.weights_bytes);
  object.at("measurements").get_to(manifest.measurements);
  object.at("predictor").get_to(manifest.predictor);
  manifest.arena_map = object.value("arena_map", std::vector<Tenant>());
  manifest.peak_gflops = object.value("peak_gflops", 0.0);
  manifest.precision = object.value("precision", "fp32");
  if (object.contains("values")) object["values"].get_to(manifest.values);
  manifest.tolerance = object.value("tolerance", kTolerance);
  manifest.script = object.contains("script") ? script_from_json(object["script"], formulas)
                                              : cut_into_segments(manifest.kernels);
  if (object.contains("open_plan")) read(object["open_plan"], formulas, manifest.open_plan.emplace());
  read(object.value("growths", json::array()), formulas, manifest.growths);
  if (object.contains("state")) read(object["state"], formulas, manifest.state);
  if (manifest.target.gpu) manifest.cuda = object.at("cuda").get<CudaCode>();
}

}  // namespace

/// The library leaks what `written` holds if this throws, so it is set last.
void to_json(json& written, const Manifest& manifest) {
  json object = write_variant(manifest);
  object["inputs"] = write(manifest.inputs, manifest.symbols);
  object["outputs"] = write(manifest.outputs, manifest.symbols);
  object["symbols"] = symbols_to_json(manifest.symbols);
  for (const Manifest& other : manifest.alternatives) object["alternatives"].push_back(write_variant(other));
  written = std::move(object);
}

void from_json(const json& object, Manifest& manifest) {
  Manifest common{.symbols = symbols_from_json(object.value("symbols", json::array()))};
  FormulaReader formulas(common.symbols);
  read(object.at("inputs"), formulas, common.inputs);
  read(object.at("outputs"), formulas, common.outputs);
  read_variant(object, manifest = common);
  if (!object.contains("alternatives")) return;
  for (const json& other : object["alternatives"].get_ref<const json::array_t&>())
    read_variant(other, manifest.alternatives.emplace_back(common));
}

// ASCII, so that no name carries a control character to a terminal. A name need not even be UTF-8.
std::string to_json_text(const Manifest& manifest, int indent) {
  return json(manifest).dump(indent, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
}

}  // namespace sureshot::artifact
