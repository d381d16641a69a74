#include "tuner/predictor.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "artifact/checksum.h"
#include "schedule/cuda/sketches.h"
#include "support/atomic_file.h"
#include "support/embedded.h"
#include "support/error.h"
#include "support/json.h"
#include "support/mapped_file.h"

SURESHOT_EMBEDDED(cpu_predictor)
SURESHOT_EMBEDDED(cuda_predictor)

namespace sureshot::tuner {
namespace {

using nlohmann::json;

constexpr std::string_view kFormat = "sureshot-predictor";
constexpr int kFormatVersion = 2;

uint64_t checksum_of(std::span<const uint8_t> bytes) { return artifact::checksum_of(std::as_bytes(bytes)); }

Predictor parse(std::span<const std::byte> bytes) {
  json file;
  try {
    file = parse_json(bytes, json::input_format_t::cbor);
  } catch (const json::exception&) {
    file = nullptr;
  }
  if (!file.is_object() || file.value("format", json()) != kFormat)
    refuse("it is not a predictor's file, or is cut short");
  if (file.at("version") > kFormatVersion)
    refuse("it has format version {}, from a newer Sureshot", file.at("version").dump());

  Predictor predictor{file.at("description"), {}, file.value("vector_bytes", std::set<int64_t>())};
  for (const auto& [sketch, model] : file.at("sketches").items()) {
    Predictor::Model& parsed =
        predictor.models[sketch] = {model.at("version"), model.at("features"), {}, model.value("trust", 1.0)};
    if (!model.contains("trees")) continue;
    const std::vector<uint8_t>& trees = model.at("trees").get_binary();
    if (model.at("checksum") != checksum_of(trees)) refuse("its trees for the {} sketch are damaged", sketch);
    parsed.trees = file.at("version") == 1 ? Forest::from_xgboost(trees) : Forest::from_bytes(trees);
    if (parsed.trees->features() > parsed.features.size())
      refuse("its trees for the {} sketch read a feature that it does not name", sketch);
  }
  return predictor;
}

/// A feature for types that is newer than a model is 0 in all the kinds of kernel that the model has learnt.
/// Float32's model knows none of those features, and stands in regardless.
bool is_blind(const Predictor::Model& model, const Analysis& analysis) {
  const std::span unknown = std::span(analysis.features).subspan(model.features.size());
  return unknown.size() < analysis.type_features &&
         std::ranges::any_of(unknown, [](const Analysis::Feature& feature) { return feature.value != 0; });
}

}  // namespace

std::string Predictor::name_for(std::string_view sketch, Arithmetic arithmetic) {
  constexpr std::array kSuffixes{"", ":narrow", ":dot"};
  return std::string(sketch) + kSuffixes.at(static_cast<size_t>(arithmetic));
}

const Predictor::Model* Predictor::model_for(const Space& space, const Analysis& analysis) const {
  auto found = models.find(name_for(space.sketch(), space.arithmetic()));
  if (found == models.end()) found = models.find(space.sketch());
  if (found == models.end() || found->second.sketch_version != space.version()) return nullptr;
  const std::vector<std::string>& names = found->second.features;
  const auto given = std::span(analysis.features).first(std::min(names.size(), analysis.features.size()));
  const bool is_fresh = std::ranges::equal(names, given, {}, {}, &Analysis::Feature::name);
  return is_fresh && !is_blind(found->second, analysis) ? &found->second : nullptr;
}

Predictor as_trusted_on(Predictor predictor, const Target& target) {
  constexpr double kTrustAbroad = 0.3;
  if (predictor.vector_bytes.empty() || predictor.vector_bytes.contains(target.vector_bytes))
    return predictor;
  for (auto& [name, model] : predictor.models) model.trust *= kTrustAbroad;
  return predictor;
}

const Predictor& shipped_predictor(Machine machine) {
  if (machine == Machine::Gpu) {
    static const Predictor for_gpus = parse(std::as_bytes(std::span(embedded_cuda_predictor())));
    return for_gpus;
  }
  static const Predictor for_cpus = parse(std::as_bytes(std::span(embedded_cpu_predictor())));
  return for_cpus;
}

std::set<std::string, std::less<>> timed_sketches(std::span<const Predictor> predictors) {
  std::set<std::string, std::less<>> timed;
  for (const Predictor& predictor : predictors) {
    for (const auto& [sketch, version] : cuda::kSketches) {
      const auto model = predictor.models.find(sketch);
      if (model != predictor.models.end() && model->second.trees && model->second.sketch_version == version)
        timed.emplace(sketch);
    }
  }
  return timed;
}

Predictor read_predictor(const std::filesystem::path& path) {
  const Bytes bytes = map_file(path);
  try {
    return parse(bytes.span());
  } catch (const UserError& error) {
    refuse("{}: {}", path.string(), error.what());
  } catch (const json::exception& error) {
    refuse("{}: the predictor is damaged: {}", path.string(), error.what());
  }
}

std::vector<uint8_t> to_bytes(const Predictor& predictor) {
  json file{{"format", kFormat},
            {"version", kFormatVersion},
            {"description", predictor.description},
            {"sketches", json::object()}};
  if (!predictor.vector_bytes.empty()) file["vector_bytes"] = predictor.vector_bytes;
  for (const auto& [sketch, model] : predictor.models) {
    json& entry =
        file["sketches"][sketch] = {{"version", model.sketch_version}, {"features", model.features}};
    if (model.trust != 1) entry["trust"] = model.trust;
    if (!model.trees) continue;
    const std::vector<uint8_t>& trees = model.trees->bytes();
    entry["trees"] = json::binary(trees);
    entry["checksum"] = checksum_of(trees);
  }
  return json::to_cbor(file);
}

void write_predictor(const std::filesystem::path& path, const Predictor& predictor) {
  const std::vector<uint8_t> bytes = to_bytes(predictor);
  write_file(path, std::as_bytes(std::span(bytes)));
}

std::vector<double> predict(const Predictor::Model* model, std::span<const Analysis> analyses) {
  std::vector<double> times;
  for (const Analysis& analysis : analyses) times.push_back(analysis.estimate_us);
  if (model == nullptr || !model->trees || analyses.empty()) return times;

  Table table;
  for (const Analysis& analysis : analyses)
    append_row(table, std::span(analysis.features).first(model->features.size()));
  const std::vector<float> corrections = model->trees->corrections(table);
  for (size_t i = 0; i < times.size(); ++i) times[i] *= std::exp(model->trust * corrections[i]);
  return times;
}

std::vector<std::string> feature_names(const Analysis& analysis) {
  std::vector<std::string> names;
  for (const Analysis::Feature& feature : analysis.features) names.emplace_back(feature.name);
  return names;
}

void append_row(Table& table, std::span<const Analysis::Feature> features) {
  table.columns = features.size();
  for (const Analysis::Feature& feature : features) {
    // XGBoost takes NaN as missing, and refuses infinities.
    const auto value = static_cast<float>(feature.value);
    table.cells.push_back(std::isfinite(value) ? value : NAN);
  }
}

}  // namespace sureshot::tuner
