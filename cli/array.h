#pragma once

#include <sureshot/runtime.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace sureshot::cli {

/// A named tensor with its elements: row-major, in this machine's byte order.
struct Array {
  std::string name;
  std::string dtype;  ///< NumPy's name; it may be one that no model takes, such as "float16"
  std::vector<int64_t> shape;
  std::vector<std::byte> data;

  bool operator==(const Array&) const = default;
};

/// An array of zeros for each of a model's tensors. `dims` holds their shapes, end to end.
std::vector<Array> zeros_like(std::span<const sureshot_tensor> tensors, std::span<const int64_t> dims);

/// Of a tensor on the host.
Array copy_of(const sureshot_tensor& tensor);

/// The arrays as the C API takes them. The result points into them.
std::vector<sureshot_tensor> as_tensors(std::vector<Array>& arrays);

/// The elements as doubles. Refuses a type that no model has.
std::vector<double> values_of(const Array& array);

/// |actual - expected| / |expected| in the L2 norm. A NaN or an infinity must be matched by the same, or the
/// error is infinite.
double relative_l2_error(std::span<const double> actual, std::span<const double> expected);

}  // namespace sureshot::cli
