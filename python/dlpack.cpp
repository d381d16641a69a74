#include "dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>

#include "support/dtype.h"
#include "support/error.h"

namespace sureshot::dlpack {
namespace {

namespace py = pybind11;

constexpr const char* kFresh = "dltensor";

/// By their `DLDataTypeCode`.
constexpr std::array<std::string_view, 7> kKinds{"int",    "uint",    "float", "handle",
                                                 "bfloat", "complex", "bool"};

std::string name_of(DLDataType type) {
  if (type.code >= kKinds.size() || type.lanes != 1) refuse("its element type is not supported");
  const std::string name = kKinds[type.code] == "bool" && type.bits == 8
                               ? "bool"
                               : fmt::format("{}{}", kKinds[type.code], type.bits);
  if (!dtype_named(name)) refuse("the element type {} is not supported", name);
  return name;
}

DLDataType type_named(const std::string& name) {
  const auto* kind =
      std::ranges::find_if(kKinds, [&](std::string_view each) { return name.starts_with(each); });
  return {static_cast<uint8_t>(kind - kKinds.begin()),
          static_cast<uint8_t>(8 * size_of(dtype_named(name).value())), 1};
}

std::vector<int64_t> byte_strides(const DLTensor& tensor) {
  std::vector<int64_t> strides(tensor.ndim);
  int64_t dense = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; dense *= tensor.shape[axis--])
    strides[axis] = (tensor.strides != nullptr ? tensor.strides[axis] : dense) * (tensor.dtype.bits / 8);
  return strides;
}

void release(void* pointer) {
  auto* managed = static_cast<DLManagedTensor*>(pointer);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

}  // namespace

py::dtype numpy_type(const std::string& name) {
  if (name != "bfloat16") return py::dtype(name);
  return py::module_::import("sureshot._arguments").attr("bfloat16")();
}

py::object borrow(py::capsule capsule) {
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kFresh));
  if (managed == nullptr) throw py::error_already_set();
  capsule.set_name("used_dltensor");
  const py::capsule owner(managed, release);

  const DLTensor& tensor = managed->dl_tensor;
  const std::string dtype = name_of(tensor.dtype);
  const std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  const std::vector<int64_t> strides = byte_strides(tensor);
  void* data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  if (tensor.device.device_type == kDLCPU || tensor.device.device_type == kDLCUDAHost)
    return py::array(numpy_type(dtype), shape, strides, data, owner);

  if (tensor.device.device_id != 0)
    refuse("it lies on GPU {}, and Sureshot uses the first", tensor.device.device_id);
  int64_t bytes = tensor.dtype.bits / 8;
  bool is_dense = true;
  for (int axis = tensor.ndim - 1; axis >= 0; bytes *= shape[axis--])
    is_dense &= shape[axis] == 1 || strides[axis] == bytes;
  if (!is_dense && bytes > 0) refuse("a tensor on the GPU must be contiguous");
  return py::cast(
      GpuTensor{{std::make_shared<py::capsule>(owner), data}, dtype, shape, static_cast<size_t>(bytes)});
}

py::capsule lend(const GpuTensor& tensor) {
  struct Loan {
    GpuTensor tensor;
    DLManagedTensor managed;
  };
  auto* loan = new Loan{tensor};
  loan->managed = {.dl_tensor = {.data = tensor.data.get(),
                                 .device = {kDLCUDA, 0},
                                 .ndim = static_cast<int>(tensor.shape.size()),
                                 .dtype = type_named(tensor.dtype),
                                 .shape = loan->tensor.shape.data()},
                   .manager_ctx = loan,
                   .deleter = [](DLManagedTensor* self) { delete static_cast<Loan*>(self->manager_ctx); }};
  return py::capsule(&loan->managed, kFresh, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kFresh) != 0) release(PyCapsule_GetPointer(self, kFresh));
  });
}

}  // namespace sureshot::dlpack
