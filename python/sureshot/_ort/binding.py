"""`IOBinding`: where a run finds its inputs, and where it leaves its results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from sureshot._error import Error
from sureshot._ort.errors import InvalidArgument
from sureshot._ort.options import RunOptions
from sureshot._ort.values import OrtValue, is_gpu

if TYPE_CHECKING:
    from sureshot._ort.session import InferenceSession


class IOBinding:
    """Inputs are read where they lie. Results are copied to their places after the run, so those may overlap
    the inputs."""

    def __init__(self, session: "InferenceSession") -> None:
        self._inputs: dict[str, OrtValue] = {}
        self._places: dict[str, OrtValue | bool] = {}  # a tensor, or else whether a new one is on the GPU
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = OrtValue.ortvalue_from_numpy(arr_on_cpu)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """The memory must stay until the last run that reads it."""
        self._inputs[name] = OrtValue._over(buffer_ptr, shape, element_type, is_gpu(device_type, device_id))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = OrtValue.from_dlpack(ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run gives a new tensor on that device."""
        on_gpu = is_gpu(device_type, device_id)
        if buffer_ptr is None:
            self._places[name] = on_gpu
        elif element_type is None or shape is None:
            raise InvalidArgument("`buffer_ptr` needs an `element_type` and a `shape`")
        else:
            self._places[name] = OrtValue._over(buffer_ptr, shape, element_type, on_gpu)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._places[name] = OrtValue.from_dlpack(ortvalue)

    def get_outputs(self) -> list[OrtValue]:
        """Those of the last run, in the order in which they were bound."""
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [each.numpy() if each._is_on_gpu else each.numpy().copy() for each in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._places.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """A run waits for the work on CUDA's default stream by itself."""

    def synchronize_outputs(self) -> None:
        """A run has ended when it returns."""

    def _run(self, session: "InferenceSession", run_options: RunOptions | None) -> None:
        if not self._places:
            raise InvalidArgument("no output is bound")
        results = session.run_with_ort_values(list(self._places), self._inputs, run_options)
        self._results = [self._placed(*each) for each in zip(self._places, results, strict=True)]

    def _placed(self, name: str, result: OrtValue) -> OrtValue:
        if not isinstance(place := self._places[name], OrtValue):
            return result._on(gpu=place)
        try:
            place.update_inplace(result)
        except Error as error:
            raise InvalidArgument(f'the tensor that is bound to the output "{name}": {error}') from None
        return place
