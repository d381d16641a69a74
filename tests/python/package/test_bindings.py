"""`OrtValue`, `IOBinding` and the lesser parts of a session, each beside ONNX Runtime's."""

import queue

import numpy as np
import onnx
import onnxruntime
import pytest

import sureshot
from helpers import small_models
from helpers.stand_ins import Machine
from sureshot._ort import errors

pytestmark = pytest.mark.usefixtures("cache")
both = pytest.mark.parametrize("ort", [sureshot, onnxruntime], ids=["ours", "theirs"])

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
X = np.float32([[1, -2, 3], [-4, 5, -6]])


def session_of(ort, **keywords):
    graph = "g (float[n, 3] x) => (float[n, 3] y, float[n, 3] z) { y = Relu(x) z = Neg(x) }"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {graph}')
    return ort.InferenceSession(model.SerializeToString(), **keywords)


@both
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64", "uint8", "bool"])
def test_a_value_describes_and_shares_its_array(ort, dtype):
    array = np.ones((2, 3), dtype)
    value, theirs = (each.OrtValue.ortvalue_from_numpy(array) for each in (ort, onnxruntime))
    questions = (
        "shape",
        "data_type",
        "element_type",
        "device_name",
        "data_ptr",
        "tensor_size_in_bytes",
        "is_tensor",
    )
    assert [getattr(value, name)() for name in questions] == [getattr(theirs, name)() for name in questions]
    value.update_inplace(np.zeros_like(array))
    assert not array.any() and not value.numpy().any()
    for element_type in (np.dtype(dtype).type, theirs.element_type()):
        assert ort.OrtValue.ortvalue_from_shape_and_type([4], element_type).data_type() == theirs.data_type()


@both
def test_results_go_to_the_callers_memory_or_to_new_values(ort):
    session, x, y = session_of(ort), X.copy(), np.empty_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for _ in range(2):
        x *= -1
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(y, np.maximum(x, 0))
        np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [-x, y])
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data


@both
def test_values_go_in_and_out(ort):
    session, value = session_of(ort), ort.OrtValue.ortvalue_from_numpy(X.copy())
    np.testing.assert_array_equal(session.run(["z"], {"x": value})[0], -X)
    np.testing.assert_array_equal(session.run_with_ort_values(["z"], {"x": value})[0].numpy(), -X)
    binding = ort.IOBinding(session)
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("z", value)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(np.from_dlpack(value), -X)


@pytest.mark.parametrize("place", [np.zeros((3, 3), "f"), np.zeros((2, 3), "d")], ids=["shape", "type"])
def test_a_place_that_does_not_fit_is_refused_and_left_alone(place):
    binding = (session := session_of(sureshot)).io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y", "cpu", 0, place.dtype, place.shape, place.ctypes.data)
    with pytest.raises(errors.InvalidArgument, match='bound to the output "y"'):
        session.run_with_iobinding(binding)
    assert not place.any()


def test_values_and_bindings_on_the_gpu(tmp_path):
    """The driver runs no kernel, so the results are those of a session on the CPU."""
    onnx.save(small_models.unary("Neg", [4]), tmp_path / "m.onnx")
    machine = Machine(tmp_path)
    machine.install_driver(13000)
    machine.install_toolkit("13.0")
    lines = machine.python(f"""
import numpy as np, sureshot as ort
x = ort.OrtValue.ortvalue_from_numpy(np.float32([1, 2, 3, 4]), "cuda", 0)
y = ort.OrtValue.ortvalue_from_shape_and_type([4], np.float32, "cuda", 0)
y.update_inplace(x)
print("=", y.device_name(), y.__dlpack_device__(), y.numpy())
for provider in ("{CPU}", "{CUDA}"):
    binding = (session := ort.InferenceSession("m.onnx", providers=[provider])).io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, [4], x.data_ptr())
    binding.bind_output("y", "cuda", 0, np.float32, [4], y.data_ptr())
    session.run_with_iobinding(binding)
    print("=", binding.get_outputs()[0].data_ptr() == y.data_ptr(), *[y.numpy()] * (provider == "{CPU}"))
print("=", session.get_provider_options(), type(session.run(None, {{"x": x}})[0]).__name__)""")
    assert [line[2:] for line in lines if line.startswith("= ")] == [
        "cuda (2, 0) [1. 2. 3. 4.]",
        "True [-1. -2. -3. -4.]",
        "True",
        f"{{'{CUDA}': {{'device_id': '0'}}, '{CPU}': {{}}}} ndarray",
    ]


@pytest.mark.parametrize("kind", ["SessionOptions", "RunOptions"])
def test_options_read_as_theirs_do_before_they_are_set(kind):
    ours, theirs = (getattr(ort, kind)() for ort in (sureshot, onnxruntime))
    for name in dir(theirs):
        if not name.startswith("_") and not callable(expected := getattr(theirs, name)):
            assert getattr(ours, name) == getattr(expected, "value", expected), name


@both
def test_what_packages_ask_of_a_session(ort, tmp_path):
    onnx.save(small_models.unary("Neg", [2, 3]), path := tmp_path / "m.onnx")
    options = ort.SessionOptions()
    options.intra_op_num_threads = -1
    options.add_session_config_entry("key", "value")
    ort.disable_telemetry_events()
    session = ort.InferenceSession(path, options, disabled_optimizers=["ConstantSharing"])
    session.set_providers([CPU], [{}])
    assert (session._model_path, session._providers) == (str(path), [CPU])
    assert session.get_provider_options() == {CPU: {}}
    assert session.get_session_options().get_session_config_entry("key") == "value"
    assert isinstance(session.get_inputs()[0], ort.NodeArg)
    assert isinstance(session.get_modelmeta(), ort.ModelMetadata)
    assert {CPU, CUDA} <= set(ort.get_all_providers())


def test_a_run_may_call_back():
    replies, session = queue.Queue(), session_of(sureshot)
    session.run_async(["z"], {"x": X}, lambda *reply: replies.put(reply), "mine")
    (z,), data, failure = replies.get(timeout=60)
    assert (z.tolist(), data, failure) == ((-X).tolist(), "mine", "")
    session.run_async(["w"], {"x": X}, lambda *reply: replies.put(reply), None)
    assert 'no output "w"' in replies.get(timeout=60)[2]
