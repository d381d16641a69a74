// The native half of the package. What is easier said in Python is in sureshot/.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <xxhash.h>

#include "dlpack.h"
#include "gil.h"
#include "gpu_memory.h"
#include "interruptible.h"
#include "options/options.h"
#include "runtime/client/outputs.h"
#include "runtime/client/state.h"
#include "support/external_data.h"
#include "support/failure.h"
#include "support/json.h"
#include "target/driver_version.h"
#include "target/target.h"
#include "toolchain/api/toolchain.h"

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

using dlpack::GpuTensor;

/// Results on the GPU keep it alive.
struct Model : std::enable_shared_from_this<Model> {
  explicit Model(client::Model model) : loaded(std::move(model)) {}

  client::Model loaded;
  bool has_unbounded_outputs = false;  // as far as a run has shown
};

struct State {
  std::shared_ptr<const Model> model;
  client::State kept;
};

/// A name, NumPy's name for the type, and a tensor that is contiguous, aligned and in native byte order.
using Input = std::tuple<std::string, std::string, py::object>;

sureshot_tensor tensor_of(const Input& input) {
  const auto& [name, dtype, value] = input;
  if (!py::isinstance<py::array>(value)) {
    const auto& tensor = value.cast<const GpuTensor&>();
    return {name.c_str(),      dtype.c_str(), tensor.shape.size(), tensor.shape.data(), tensor.bytes,
            tensor.data.get(), true};
  }
  const auto array = py::reinterpret_borrow<py::array>(value);
  return {name.c_str(),
          dtype.c_str(),
          static_cast<size_t>(array.ndim()),
          array.shape(),
          static_cast<size_t>(array.nbytes()),
          const_cast<void*>(array.data())};
}

std::vector<sureshot_tensor> tensors_of(const std::vector<Input>& given) {
  std::vector<sureshot_tensor> tensors(given.size());
  std::ranges::transform(given, tensors.begin(), tensor_of);
  return tensors;
}

/// An array, or a tensor on the GPU, that owns the output's memory.
py::object adopt(const Model& model, client::Output output) {
  const std::vector shape(output->shape, output->shape + output->rank);
  const sureshot_tensor tensor = *output;
  if (!tensor.on_gpu) {
    const py::capsule owner(
        output.get(), [](void* adopted) { client::FreeOutput()(static_cast<sureshot_tensor*>(adopted)); });
    std::ignore = output.release();
    return py::array(dlpack::numpy_type(tensor.dtype), shape, tensor.data, owner);
  }
  struct Owner {
    std::shared_ptr<const Model> model;
    client::Output output;
  };
  const auto owner = std::make_shared<Owner>(Owner{model.shared_from_this(), std::move(output)});
  return py::cast(GpuTensor{{owner, tensor.data}, tensor.dtype, shape, tensor.bytes});
}

py::dict run_allocating(const Model& model, std::span<const sureshot_tensor> inputs, sureshot_state* state,
                        bool on_gpu, const py::object& check) {
  std::vector<client::Output> outputs;
  run_interruptibly(check, [&] { outputs = client::run_allocating(model.loaded, inputs, state, on_gpu); });
  py::dict results;
  for (client::Output& output : outputs) {
    const py::str name(output->name);
    results[name] = adopt(model, std::move(output));
  }
  return results;
}

/// `room` has the most that the outputs' sizes can be, end to end.
py::dict run_into_arrays(const Model& model, std::span<const sureshot_tensor> inputs,
                         const std::vector<int64_t>& room, const py::object& check) {
  std::vector<py::array> arrays;
  std::vector<sureshot_tensor> outputs;
  const int64_t* next = room.data();
  for (sureshot_tensor output : client::outputs_of(model.loaded)) {
    output.shape = std::exchange(next, next + output.rank);
    py::array& array = arrays.emplace_back(dlpack::numpy_type(output.dtype), std::vector(output.shape, next));
    output.data = array.mutable_data();
    output.bytes = array.nbytes();
    outputs.push_back(output);
  }

  std::vector<int64_t> dims(room.size());
  run_interruptibly(check, [&] { client::run(model.loaded, inputs, outputs, dims); });
  py::dict results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::span shape = std::span(dims).subspan(outputs[i].shape - room.data(), outputs[i].rank);
    if (!std::equal(shape.begin(), shape.end(), outputs[i].shape))
      arrays[i].resize(std::vector(shape.begin(), shape.end()), /*refcheck=*/false);
    results[outputs[i].name] = arrays[i];
  }
  return results;
}

/// NumPy takes more memory than there is, and the process is then killed. The library refuses that.
bool suits_numpy(const Model& model, std::span<const int64_t> room) {
  constexpr double kMostElements = 1 << 26;
  return std::ranges::all_of(client::outputs_of(model.loaded), [&](const sureshot_tensor& output) {
    const std::span shape = std::exchange(room, room.subspan(output.rank)).first(output.rank);
    double elements = 1;
    for (const int64_t size : shape) elements *= static_cast<double>(size);
    return elements <= kMostElements;
  });
}

/// NumPy allocates the results if it can, since only arrays of its own can be resized. If the outputs' shapes
/// are refused because the inputs are wrong, the other call refuses alike.
py::dict run(Model& model, const std::vector<Input>& given, bool on_gpu, const py::object& check) {
  const std::vector<sureshot_tensor> inputs = tensors_of(given);
  if (on_gpu || model.has_unbounded_outputs) return run_allocating(model, inputs, nullptr, on_gpu, check);

  std::vector<int64_t> room;
  for (const sureshot_tensor& output : client::outputs_of(model.loaded))
    room.resize(room.size() + output.rank);
  const bool has_shapes = sureshot_output_shapes(model.loaded.get(), inputs.data(), inputs.size(),
                                                 room.data(), room.size()) == SURESHOT_OK;
  if (has_shapes && suits_numpy(model, room)) return run_into_arrays(model, inputs, room, check);
  py::dict results = run_allocating(model, inputs, nullptr, on_gpu, check);
  model.has_unbounded_outputs = !has_shapes;
  return results;
}

py::dict run_with_state(const Model& model, const std::vector<Input>& given, bool on_gpu, const State& state,
                        const py::object& check) {
  return run_allocating(model, tensors_of(given), state.kept.get(), on_gpu, check);
}

/// Of a contiguous array's bytes.
py::bytes digest(const py::array& array) {
  const XXH128_hash_t hash = XXH3_128bits(array.data(), array.nbytes());
  return {reinterpret_cast<const char*>(&hash), sizeof hash};
}

void bind_tensors(py::module_& module) {
  py::class_<GpuTensor>(module, "GpuTensor")
      .def_readonly("dtype", &GpuTensor::dtype)
      .def_readonly("shape", &GpuTensor::shape)
      .def_property_readonly(
          "address", [](const GpuTensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data.get()); })
      .def("lend", dlpack::lend);
  module.def("borrow", dlpack::borrow);
  module.def("gpu_tensor_at", gpu_memory::tensor_at);
  module.def("gpu_copy", gpu_memory::copy);
  module.def("digest", digest);
}

void bind_state(py::module_& module) {
  const auto unlocked = py::call_guard<Unlocked>();
  const auto copy = [](const State& state) { return State{state.model, client::copy_of(state.kept)}; };
  const auto truncate = [](State& state, int64_t length) {
    client::check(sureshot_truncate_state(state.kept.get(), length));
  };
  const auto reset = [](State& state) { client::check(sureshot_reset_state(state.kept.get())); };
  py::class_<State>(module, "State")
      .def("copy", copy, unlocked)
      .def("truncate", truncate, unlocked)
      .def("reset", reset, unlocked);
}

void bind_model(py::module_& module) {
  const auto load = [](const std::string& path, int32_t threads, bool verify, bool allow_foreign_target,
                       bool emulate, int32_t max_concurrency) {
    const Unlocked unlocked;
    return std::make_shared<Model>(
        client::load(path, {threads, !verify, allow_foreign_target, emulate, max_concurrency}));
  };
  const auto save = [](const Model& model, const std::string& path) {
    const Unlocked unlocked;
    client::check(sureshot_save(model.loaded.get(), path.c_str()));
  };
  const auto new_state = [](const Model& model) {
    return State{model.shared_from_this(), client::new_state(model.loaded)};
  };
  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init(load), py::arg("path"), py::arg("threads"), py::arg("verify"),
           py::arg("allow_foreign_target"), py::arg("emulate") = false, py::arg("max_concurrency") = 0)
      .def("run", run)
      .def("run_with_state", run_with_state)
      .def("new_state", new_state)
      .def("save", save)
      .def("info", [](const Model& model) { return sureshot_info(model.loaded.get()); });
  module.def("set_seed", sureshot_set_seed);
  module.def("last_arena", [] {
    std::pair<size_t, size_t> bytes;
    sureshot_last_arena(&bytes.first, &bytes.second);
    return bytes;
  });
}

/// What is known of a compile without the compiler, which runs in another process.
void bind_compiler(py::module_& module) {
  module.def("complete_options",
             [](const std::string& options) { return to_json_text(parse_options(options)); });
  module.def("is_beside_model", [](const std::string& model, const std::string& location) {
    return is_beside_model(model, location);
  });
  module.def("describe_target",
             [](const std::string& name) { return nlohmann::json(find_target(name)).dump(); });
  module.def("driver_version", cuda::installed_driver_version);
  module.def("compiler_library", [] { return py::bytes(toolchain::api::library_path()); });
}

}  // namespace
}  // namespace sureshot

PYBIND11_MODULE(_native, module) {
  sureshot::bind_errors();
  module.attr("version") = SURESHOT_VERSION;
  sureshot::bind_tensors(module);
  sureshot::bind_state(module);
  sureshot::bind_model(module);
  sureshot::bind_compiler(module);
}
