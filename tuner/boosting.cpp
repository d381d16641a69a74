#include "tuner/boosting.h"

#include <xgboost/c_api.h>

#include <cmath>
#include <memory>

#include "support/error.h"

namespace sureshot::tuner {
namespace {

void check(int status) {
  if (status != 0 && std::string_view(XGBGetLastError()).ends_with("bad_alloc")) throw std::bad_alloc();
  CHECK(status == 0) << "XGBoost: " << XGBGetLastError();
}

/// NumPy's description of an array, which XGBoost takes as JSON.
std::string array_interface_of(const std::vector<float>& values) {
  return fmt::format(R"({{"data": [{}, true], "shape": [{}], "typestr": "<f4", "version": 3}})",
                     reinterpret_cast<uintptr_t>(values.data()), values.size());
}

std::shared_ptr<void> matrix_of(const Examples& examples) {
  const Table& table = examples.features;
  DMatrixHandle handle = nullptr;
  check(XGDMatrixCreateFromMat_omp(table.cells.data(), table.rows(), table.columns, NAN, &handle, 1));
  std::shared_ptr<void> matrix(handle, XGDMatrixFree);
  for (const auto& [field, values] : {std::pair{"base_margin", &examples.margins},
                                      {"label", &examples.labels},
                                      {"weight", &examples.weights}}) {
    check(XGDMatrixSetInfoFromInterface(handle, field, array_interface_of(*values).c_str()));
  }
  return matrix;
}

}  // namespace

Forest grow(const Examples& examples, const Growth& growth) {
  const std::shared_ptr<void> matrix = matrix_of(examples);
  DMatrixHandle data = matrix.get();
  BoosterHandle handle = nullptr;
  check(XGBoosterCreate(&data, 1, &handle));
  const std::shared_ptr<void> booster(handle, XGBoosterFree);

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

  bst_ulong size = 0;
  const char* saved = nullptr;
  check(XGBoosterSaveModelToBuffer(handle, R"({"format": "ubj"})", &size, &saved));
  return Forest::from_xgboost({reinterpret_cast<const uint8_t*>(saved), size});
}

}  // namespace sureshot::tuner
