"""`InferenceSession`, so that `import sureshot as ort` moves a program over."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np

from sureshot._arguments import Dims, StrPath, Values, checked_dims
from sureshot._cache import Cache
from sureshot._error import Error
from sureshot._options import Keywords, keyword_options, options_of, with_values
from sureshot._ort import errors
from sureshot._ort.binding import IOBinding
from sureshot._ort.options import RunOptions, SessionOptions
from sureshot._ort.providers import CPU, CUDA, Provider, start_on_first
from sureshot._ort.types import onnx_name
from sureshot._ort.values import OrtValue
from sureshot._source import Settings, Source
from sureshot._state import State, kept_among
from sureshot._tensors import prepare_input
from sureshot._variants import NotCompiled, Variants

#: ONNX Runtime's further keywords, which tune it alone.
_IGNORED_KEYWORDS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")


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
        ours = {name: value for name, value in options.items() if name not in _IGNORED_KEYWORDS}
        self._given = with_values(keyword_options("InferenceSession.__init__", ours), values)
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise Error(f"a session takes a path or bytes, not {type(path_or_bytes).__name__}")
        # Packages read these three.
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._sess_options = sess_options or SessionOptions()
        self._dims, self._cache, self._max_concurrency = dims or {}, Cache(cache_dir), max_concurrency or 0
        self._has_state = bool(self._given.get("state"))
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Opens the model again, for the first of them that can run it."""
        provider, model = start_on_first(providers or [], provider_options or [], self._start, self._given)
        self._model = model
        self._adopt(
            provider, _without_kept(model.outline, model.stateful.info) if self._has_state else model.outline
        )

    def _adopt(self, provider: str, outline: dict[str, Any]) -> None:
        self._providers = list(dict.fromkeys([provider, CPU]))
        self._provider_options = {
            name: {"device_id": "0"} if name == CUDA else {} for name in self._providers
        }
        self._outline = outline
        self._types = {each["name"]: each["dtype"] for each in outline["inputs"]}
        self._outputs = dict.fromkeys(each["name"] for each in outline["outputs"])

    def _start(self, target: str) -> Variants:
        threads = max(self._sess_options.intra_op_num_threads, 0)  # packages give -1 for the default
        settings = Settings(
            self._given | options_of(target=target), self._cache, threads, self._max_concurrency
        )
        try:
            source = Source(self._model_path or self._model_bytes or b"", settings)
        except Error as error:
            is_missing = self._model_path is not None and not os.path.isfile(self._model_path)
            raise (errors.NoSuchFile if is_missing else errors.InvalidProtobuf)(*error.args) from None

        inputs = {each["name"]: each["shape"] or [] for each in source.outline["inputs"]}
        if unknown := sorted(source.built_in - inputs.keys()):
            raise Error(f"values: the model has no input {unknown[0]!r}")
        named = {axis for name in inputs.keys() - source.built_in for axis in inputs[name]}
        overrides = {
            name: size for name, size in getattr(self._sess_options, "_dims", {}).items() if name in named
        }
        try:
            return Variants(source, checked_dims({**overrides, **self._dims}))
        except Error as error:
            raise (errors.Fail if source.outline["knows_operators"] else errors.NotImplemented)(
                *error.args
            ) from None

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        *,
        state: State | None = None,
    ) -> list[Any]:
        """The named outputs, or else all. An input is an array, a list, an `OrtValue`, or anything that
        speaks DLPack."""
        results = self._run(output_names, input_feed, run_options, state)
        if self._providers[0] == CUDA and any(isinstance(x, OrtValue) for x in input_feed.values()):
            return [OrtValue.from_dlpack(each).numpy() for each in results]
        return results

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """The results are on the GPU if the session and any input are."""
        return [*map(OrtValue.from_dlpack, self._run(output_names, input_dict_ort_values, run_options, None))]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding._run(self, run_options)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which calls back with the results, `user_data`, and any error's text."""

        def run() -> None:
            try:
                results, failure = self.run(output_names, input_feed, run_options), ""
            except Exception as error:
                results, failure = [], str(error)
            callback(results, user_data, failure)

        threading.Thread(target=run).start()

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        state: State | None,
    ) -> list[Any]:
        check = None if options is None else partial(_refuse_if_terminated, options)
        if check:
            check()
        if unknown := [name for name in names or () if name not in self._outputs]:
            raise errors.InvalidArgument(
                f'there is no output "{unknown[0]}"; the model has {[*self._outputs]}'
            )
        try:
            inputs = [prepare_input(name, self._tensor(name, x)) for name, x in feed.items()]
            if self._has_state or state is not None:
                results = self._model.stateful._run(inputs, None, state, check)
            else:
                results = self._model.run(inputs, check)
        except Error as error:
            raise (errors.Fail if isinstance(error, NotCompiled | errors.Fail) else errors.InvalidArgument)(
                *error.args
            ) from None
        return [results[name] for name in names or self._outputs]

    def _tensor(self, name: str, value: Any) -> Any:
        """A list has no type of its own, so it takes the input's."""
        if isinstance(value, OrtValue):
            return value._lent() if self._providers[0] == CUDA else value.numpy()
        return np.array(value, self._types.get(name)) if isinstance(value, list) else value

    def new_state(self) -> State:
        """As `Model.new_state`, for a session that was made with `state=`."""
        return self._model.stateful.new_state()

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(**each) for each in self._outline["inputs"]]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(**each) for each in self._outline["outputs"]]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """All weights are built in."""
        return []

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(options) for name, options in self._provider_options.items()}

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._outline["metadata"])

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def disable_fallback(self) -> None:
        """A session never changes its provider by itself."""

    def enable_fallback(self) -> None:
        """A session never changes its provider by itself."""

    def end_profiling(self) -> str:
        """No file is written; `sureshot bench --profile` times the kernels."""
        return ""


def _refuse_if_terminated(options: RunOptions) -> None:
    if options.terminate:
        raise errors.Fail("the run options say to terminate")


def _without_kept(outline: dict[str, Any], info: Mapping[str, Any]) -> dict[str, Any]:
    def others(role: str) -> list[Any]:
        kept = {each["name"] for each in kept_among(info, role)}
        return [each for each in outline[role] if each["name"] not in kept]

    return outline | {role: others(role) for role in ("inputs", "outputs")}


def _node_arg(name: str, dtype: str, shape: list[int | str | None] | None) -> NodeArg:
    return NodeArg(name, onnx_name(dtype), list(shape or []))
