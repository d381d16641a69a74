"""The usual part of ONNX Runtime's interface, so that `import sureshot as ort` moves a program over."""

import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from sureshot._arguments import Dims, StrPath, Values, checked_dims
from sureshot._cache import Cache
from sureshot._error import Error
from sureshot._options import Keywords, keyword_options, options_of, with_values
from sureshot._providers import CPU, Provider, start_on_first
from sureshot._source import Loading, Source
from sureshot._state import State, kept_among
from sureshot._tensors import prepare_input
from sureshot._variants import Variants

_ONNX_TYPES = {"float32": "float", "float64": "double"}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """The number of threads and the overrides count. Any other attribute may be set, and changes nothing."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    _dims: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Those entries tune ONNX Runtime alone."""


@dataclass
class RunOptions:
    """`terminate` refuses runs that have yet to begin. Other attributes may be set, to no effect."""

    terminate: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Those entries tune ONNX Runtime alone."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def set_default_logger_severity(level: int) -> None:
    """Sureshot has no log."""


class InferenceSession:
    """An ONNX model, from a path or from bytes. It is compiled once, for every size that it takes.

    Args:
        providers: The first that can run the model is used; by default, the CPU.
        dims: Sizes or ranges of open dimensions, as for `compile`. A run outside them is refused.
        values: Inputs to build in, as for `compile`. `get_inputs` still lists them.
        cache_dir: Where compiled models are kept; by default, ~/.cache/sureshot/artifacts.
        max_concurrency: As for `load`.
        options: As for `compile`, such as `optimize` and `precision`. With `state`, the paired tensors are
            no longer among the inputs and outputs, and each run takes a state from `new_state`.
    """

    def __init__(
        self,
        path_or_bytes: StrPath | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        dims: Dims | None = None,
        values: Values | None = None,
        cache_dir: StrPath | None = None,
        max_concurrency: int | None = None,
        **options: Unpack[Keywords],
    ) -> None:
        given = with_values(keyword_options("InferenceSession.__init__", options), values)
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise Error(f"a session takes a path or bytes, not {type(path_or_bytes).__name__}")
        self._options = sess_options or SessionOptions()
        loading = Loading(self._options.intra_op_num_threads, max_concurrency or 0)

        def start(target: str) -> Variants:
            source = Source(path_or_bytes, given | options_of(target=target), loading, Cache(cache_dir))
            self._outline = source.outline
            named = {
                axis for each in self.get_inputs() if each.name not in source.built_in for axis in each.shape
            }
            if unknown := sorted(source.built_in - {each.name for each in self.get_inputs()}):
                raise Error(f"values: the model has no input {unknown[0]!r}")
            overrides = {name: size for name, size in self._options._dims.items() if name in named}
            return Variants(source, checked_dims({**overrides, **(dims or {})}))

        self._provider, self._model = start_on_first(providers or [], provider_options or [], start, given)
        self._has_state = bool(given.get("state"))
        if self._has_state:
            self._outline = _without_kept(self._outline, self._model.stateful.info)
        self._types = {each["name"]: each["dtype"] for each in self._outline["inputs"]}
        self._outputs = [each["name"] for each in self._outline["outputs"]]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        *,
        state: State | None = None,
    ) -> list[Any]:
        """The named outputs, or else all. An input is an array, a list, or anything that speaks DLPack."""
        if run_options is not None and run_options.terminate:
            raise Error("the run options say to terminate")
        names = output_names or self._outputs
        if unknown := [name for name in names if name not in self._outputs]:
            raise Error(f'there is no output "{unknown[0]}"; the model has {self._outputs}')
        inputs = [prepare_input(name, self._typed(name, x)) for name, x in input_feed.items()]
        if self._has_state or state is not None:
            results = self._model.stateful._run(inputs, None, state)
        else:
            results = self._model.run(inputs)
        return [results[name] for name in names]

    def new_state(self) -> State:
        """As `Model.new_state`, for a session that was made with `state=`."""
        return self._model.stateful.new_state()

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(**each) for each in self._outline["inputs"]]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(**each) for each in self._outline["outputs"]]

    def get_providers(self) -> list[str]:
        return list(dict.fromkeys([self._provider, CPU]))

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._outline["metadata"])

    def get_session_options(self) -> SessionOptions:
        return self._options

    def _typed(self, name: str, value: Any) -> Any:
        """A list has no type of its own, so it takes the input's."""
        return np.array(value, self._types.get(name)) if isinstance(value, list) else value


def _without_kept(outline: dict[str, Any], info: Mapping[str, Any]) -> dict[str, Any]:
    def others(role: str) -> list[Any]:
        kept = {each["name"] for each in kept_among(info, role)}
        return [each for each in outline[role] if each["name"] not in kept]

    return outline | {role: others(role) for role in ("inputs", "outputs")}


def _node_arg(name: str, dtype: str, shape: list[int | str | None] | None) -> NodeArg:
    return NodeArg(name, f"tensor({_ONNX_TYPES.get(dtype, dtype)})", list(shape or []))
