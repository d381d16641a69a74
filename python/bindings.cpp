// The native half of the package. What is easier said in Python is in sureshot/.

#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "runtime/client/client.h"
#include "support/failure.h"
#include "tuner/api/toolchain.h"

namespace py = pybind11;

namespace sureshot {
namespace {

PyObject* error_class = nullptr;  // sureshot.Error, which lives as long as the process

PyObject* exception_class(Failure::Kind kind) {
  switch (kind) {
    case Failure::Kind::Refusal: return error_class;
    case Failure::Kind::OutOfMemory: return PyExc_MemoryError;
    default: return PyExc_RuntimeError;
  }
}

void translate(
    std::exception_ptr exception) {  // NOLINT(performance-unnecessary-value-param): pybind11's type
  try {
    std::rethrow_exception(exception);
  } catch (const py::builtin_exception&) {
    throw;
  } catch (const py::error_already_set&) {
    throw;
  } catch (...) {
    const Failure failure = current_failure();
    PyErr_SetString(exception_class(failure.kind()), failure.what());
  }
}

void bind_errors() {
  error_class = py::object(py::module_::import("sureshot._error").attr("Error")).release().ptr();
  py::register_local_exception_translator(translate);
}

struct Model {
  client::Model loaded;
};

/// A name, NumPy's name for the type, and an array that is contiguous, aligned and in native byte order.
using Input = std::tuple<std::string, std::string, py::array>;

py::dtype dtype_of(const sureshot_tensor& tensor) {
  if (std::string_view(tensor.dtype) != "bfloat16") return py::dtype(tensor.dtype);
  return py::module_::import("sureshot._arguments").attr("bfloat16")();
}

py::dict run(const Model& model, const std::vector<Input>& given) {
  std::vector<sureshot_tensor> inputs;
  inputs.reserve(given.size());
  for (const auto& [name, dtype, array] : given) {
    inputs.push_back({.name = name.c_str(),
                      .dtype = dtype.c_str(),
                      .rank = static_cast<size_t>(array.ndim()),
                      .shape = array.shape(),
                      .bytes = static_cast<size_t>(array.nbytes()),
                      .data = const_cast<void*>(array.data())});
  }

  const std::vector<int64_t> room = client::output_dims(model.loaded, inputs);
  std::vector<py::array> arrays;
  std::vector<sureshot_tensor> outputs;
  const int64_t* next = room.data();
  for (sureshot_tensor output : client::outputs_of(model.loaded)) {
    output.shape = std::exchange(next, next + output.rank);
    output.data = arrays.emplace_back(dtype_of(output), std::vector(output.shape, next)).mutable_data();
    output.bytes = arrays.back().nbytes();
    outputs.push_back(output);
  }

  std::vector<int64_t> dims(room.size());
  {
    const py::gil_scoped_release unlocked;
    client::run(model.loaded, inputs, outputs, dims);
  }
  py::dict results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::span shape = std::span(dims).subspan(outputs[i].shape - room.data(), outputs[i].rank);
    const bool fills = std::equal(shape.begin(), shape.end(), outputs[i].shape);
    // Given data and no owner, an array copies it.
    results[outputs[i].name] =
        fills ? arrays[i]
              : py::array(arrays[i].dtype(), std::vector(shape.begin(), shape.end()), outputs[i].data);
  }
  return results;
}

void bind_model(py::module_& module) {
  const auto load = [](const std::string& path, int32_t threads, bool verify, bool allow_foreign_target,
                       bool emulate) {
    const py::gil_scoped_release unlocked;
    return Model{client::load(path, {threads, !verify, allow_foreign_target, emulate})};
  };
  const auto save = [](const Model& model, const std::string& path) {
    const py::gil_scoped_release unlocked;
    client::check(sureshot_save(model.loaded.get(), path.c_str()));
  };
  py::class_<Model>(module, "Model")
      .def(py::init(load), py::arg("path"), py::arg("threads"), py::arg("verify"),
           py::arg("allow_foreign_target"), py::arg("emulate") = false)
      .def("run", run)
      .def("save", save)
      .def("info", [](const Model& model) { return sureshot_info(model.loaded.get()); });
}

void bind_compiler(py::module_& module) {
  py::class_<CompileRequest>(module, "CompileRequest")
      .def(py::init())
      .def_readwrite("model_path", &CompileRequest::model_path)
      .def_readwrite("target", &CompileRequest::target)
      .def_readwrite("outputs", &CompileRequest::outputs)
      .def_readwrite("optimize", &CompileRequest::optimize)
      .def_readwrite("precision", &CompileRequest::precision)
      .def_readwrite("predictor_path", &CompileRequest::predictor_path)
      .def_readwrite("picker", &CompileRequest::picker)
      .def("set_shape",
           [](CompileRequest& request, const std::string& name,
              const std::vector<std::pair<int64_t, int64_t>>& ranges) {
             std::vector<Interval>& shape = request.shapes[name] = {};
             for (const auto& [min, max] : ranges) shape.push_back({min, max});
           })
      .def("set_dim", [](CompileRequest& request, const std::string& name, int64_t min,
                         int64_t max) { request.dims[name] = {min, max}; })
      .def(
          "set_value",
          [](CompileRequest& request, const std::string& name, const py::array& array) {
            request.values[name] = Bytes(
                nullptr, {static_cast<const std::byte*>(array.data()), static_cast<size_t>(array.nbytes())});
          },
          py::keep_alive<1, 3>());
  py::class_<CompileReport>(module, "CompileReport")
      .def_readonly("warnings", &CompileReport::warnings)
      .def_readonly("specialized", &CompileReport::specialized);

  module.def("compile", [](CompileRequest request, const std::optional<py::bytes>& serialized,
                           const std::string& destination) {
    // The argument outlives the call, so its bytes are read in place.
    if (serialized)
      request.model_bytes =
          Bytes(nullptr, std::as_bytes(std::span<const char>(std::string_view(*serialized))));
    const py::gil_scoped_release unlocked;
    return toolchain().compile(request, destination);
  });
}

}  // namespace
}  // namespace sureshot

PYBIND11_MODULE(_native, module) {
  sureshot::bind_errors();
  sureshot::bind_model(module);
  sureshot::bind_compiler(module);
}
