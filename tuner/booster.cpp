#include "tuner/booster.h"

#include <dlfcn.h>
#include <xgboost/c_api.h>

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace sureshot::tuner {
namespace {

bool succeeded(int status) {
  if (status != 0 && std::string_view(XGBGetLastError()).ends_with("bad_alloc")) throw std::bad_alloc();
  return status == 0;
}

void check(int status) { CHECK(succeeded(status)) << "XGBoost: " << XGBGetLastError(); }

/// Loading ignores `nthread`. OpenMP's threads would stay, and a forked child would wait for them for ever.
bool load_on_this_thread(BoosterHandle handle, std::span<const uint8_t> bytes) {
  auto* get_threads = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
  auto* set_threads = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  const int before = get_threads != nullptr && set_threads != nullptr ? get_threads() : 1;
  if (before > 1) set_threads(1);
  const int status = XGBoosterLoadModelFromBuffer(handle, bytes.data(), bytes.size());
  if (before > 1) set_threads(before);
  return succeeded(status);
}

std::shared_ptr<void> matrix_of(const Table& table) {
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromMat_omp(table.cells.data(), table.rows(), table.columns, NAN, &matrix, 1));
  return {matrix, XGDMatrixFree};
}

}  // namespace

Booster::Booster(void* handle) : handle_(handle, XGBoosterFree) {
  check(XGBoosterSetParam(handle, "nthread", "1"));
}

Booster Booster::train(const Examples& examples, const Growth& growth, const Booster* start) {
  const std::shared_ptr<void> matrix = matrix_of(examples.features);
  DMatrixHandle data = matrix.get();
  for (const auto& [field, values] : {std::pair{"base_margin", &examples.margins},
                                      {"label", &examples.labels},
                                      {"weight", &examples.weights}}) {
    check(XGDMatrixSetFloatInfo(data, field, values->data(), values->size()));
  }

  BoosterHandle handle = nullptr;
  check(XGBoosterCreate(&data, 1, &handle));
  Booster booster(handle);
  CHECK(start == nullptr || load_on_this_thread(handle, start->save())) << "XGBoost: " << XGBGetLastError();
  const std::string levels = std::to_string(growth.depth);
  const std::string rate = fmt::format("{}", growth.rate);
  const std::string least_weight = fmt::format("{}", growth.least_weight);
  for (const auto& [name, value] : {std::pair{"objective", "reg:squarederror"},
                                    {"base_score", "0"},
                                    {"tree_method", "hist"},
                                    {"max_depth", levels.c_str()},
                                    {"eta", rate.c_str()},
                                    {"nthread", "1"},
                                    {"min_child_weight", least_weight.c_str()},
                                    {"subsample", "0.8"},
                                    {"colsample_bytree", "0.6"},
                                    {"seed", "0"}}) {
    check(XGBoosterSetParam(handle, name, value));
  }
  for (int tree = 0; tree < growth.trees; ++tree) check(XGBoosterUpdateOneIter(handle, tree, data));
  return booster;
}

Booster Booster::load(std::span<const uint8_t> bytes) {
  BoosterHandle handle = nullptr;
  check(XGBoosterCreate(nullptr, 0, &handle));
  Booster booster(handle);
  if (!load_on_this_thread(handle, bytes)) refuse("XGBoost cannot read its trees");
  check(XGBoosterSetParam(handle, "nthread", "1"));
  return booster;
}

std::vector<uint8_t> Booster::save() const {
  bst_ulong size = 0;
  const char* bytes = nullptr;
  check(XGBoosterSaveModelToBuffer(handle_.get(), R"({"format": "ubj"})", &size, &bytes));
  return {bytes, bytes + size};
}

std::vector<float> Booster::corrections(const Table& features) const {
  constexpr const char* kMargins =
      R"({"type": 1, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": false})";
  const bst_ulong* shape = nullptr;
  bst_ulong rank = 0;
  const float* values = nullptr;
  check(XGBoosterPredictFromDMatrix(handle_.get(), matrix_of(features).get(), kMargins, &shape, &rank,
                                    &values));
  return {values, values + features.rows()};
}

}  // namespace sureshot::tuner
