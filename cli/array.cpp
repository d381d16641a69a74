#include "cli/array.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "support/arithmetic.h"
#include "support/dtype.h"
#include "support/error.h"
#include "support/half.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

template <typename T>
std::vector<double> widen(const Array& array) {
  const auto* elements = reinterpret_cast<const T*>(array.data.data());
  return {elements, elements + array.data.size() / sizeof(T)};
}

}  // namespace

std::vector<Array> zeros_like(std::span<const sureshot_tensor> tensors, std::span<const int64_t> dims) {
  std::vector<Array> arrays;
  for (const sureshot_tensor& tensor : tensors) {
    Array& array = arrays.emplace_back(Array{tensor.name, tensor.dtype, std::vector<int64_t>(tensor.rank)});
    int64_t bytes = size_of(dtype_named(array.dtype).value());
    for (int64_t& extent : array.shape) {
      extent = std::exchange(dims, dims.subspan(1)).front();
      bytes = checked_mul(bytes, extent);
    }
    array.data.resize(bytes);
  }
  return arrays;
}

Array copy_of(const sureshot_tensor& tensor) {
  const auto* data = static_cast<const std::byte*>(tensor.data);
  return {tensor.name, tensor.dtype, {tensor.shape, tensor.shape + tensor.rank}, {data, data + tensor.bytes}};
}

std::vector<sureshot_tensor> as_tensors(std::vector<Array>& arrays) {
  std::vector<sureshot_tensor> tensors;
  tensors.reserve(arrays.size());
  for (Array& array : arrays) {
    tensors.push_back({.name = array.name.c_str(),
                       .dtype = array.dtype.c_str(),
                       .rank = array.shape.size(),
                       .shape = array.shape.data(),
                       .bytes = array.data.size(),
                       .data = array.data.data()});
  }
  return tensors;
}

std::vector<double> values_of(const Array& array) {
  const std::optional<DType> dtype = dtype_named(array.dtype);
  if (!dtype) refuse("the array {} has the unsupported type {}", in_quotes(array.name), array.dtype);
  switch (*dtype) {
    case DType::I8: return widen<int8_t>(array);
    case DType::I16: return widen<int16_t>(array);
    case DType::I32: return widen<int32_t>(array);
    case DType::I64: return widen<int64_t>(array);
    case DType::Bool:
    case DType::U8: return widen<uint8_t>(array);
    case DType::U16: return widen<uint16_t>(array);
    case DType::U32: return widen<uint32_t>(array);
    case DType::U64: return widen<uint64_t>(array);
    case DType::F16: return widen<Half>(array);
    case DType::BF16: return widen<Bfloat>(array);
    case DType::F32: return widen<float>(array);
    case DType::F64: return widen<double>(array);
  }
  bug("the type {} has no conversion", array.dtype);
}

double relative_l2_error(std::span<const double> actual, std::span<const double> expected) {
  CHECK_EQ(actual.size(), expected.size());
  // A long double holds the square of any double.
  long double difference = 0;
  long double norm = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const long double a = actual[i];
    const long double e = expected[i];
    if (std::isfinite(a) && std::isfinite(e)) {
      difference += (a - e) * (a - e);
      norm += e * e;
    } else if (a != e && !(std::isnan(a) && std::isnan(e))) {
      return std::numeric_limits<double>::infinity();
    }
  }
  return difference == 0 ? 0 : static_cast<double>(std::sqrt(difference / norm));
}

}  // namespace sureshot::cli
