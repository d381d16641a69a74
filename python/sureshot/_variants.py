"""A session's compiles: one for every size, and others for the calls that it cannot serve."""

import threading
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sureshot import _native
from sureshot._error import Error
from sureshot._gate import compiling
from sureshot._model import Model
from sureshot._requirements import is_about_sizes
from sureshot._source import Source
from sureshot._tensors import Input

_MOST_VARIANTS = 16
_MOST_REFUSALS = 1024

_Shapes = tuple[tuple[str, tuple[int, ...]], ...]  # of the inputs, sorted by name


@dataclass(frozen=True)
class _Exact:
    """A compile for one call's shapes."""

    model: Model
    shapes: _Shapes
    values: dict[str, bytes] = field(default_factory=dict)  # of the inputs that decide a shape

    def takes(self, shapes: _Shapes, inputs: list[Input]) -> bool:
        return shapes == self.shapes and all(
            isinstance(tensor, np.ndarray) and tensor.tobytes() == self.values[name]
            for name, _, tensor in inputs
            if name in self.values
        )


class Variants:
    """Any number of threads may run it. One that needs a compile holds up only those that need one too."""

    def __init__(self, source: Source, dims: Mapping[str, tuple[int, int]]) -> None:
        self._source, self._dims = source, dims
        self._declared = {
            each["name"]: each for each in source.outline["inputs"] if each["name"] not in source.built_in
        }
        self._exact: list[_Exact] = []  # the latest first
        self._refusals: dict[object, str] = {}  # by call, the latest last
        self._lock = threading.Lock()

        known = {word for name in self._declared for axis in self._open_axes(name).values() for word in axis}
        if unknown := sorted(dims.keys() - known):
            raise Error(f"dims: the model has no open dimension {unknown[0]!r}; it has {sorted(known)}")
        has_ranks = all(each["shape"] is not None for each in self._declared.values())
        self._is_fixed = has_ranks and not known
        self._general = self._compile_general() if has_ranks else None

    @property
    def is_compiled(self) -> bool:
        """If not, its first run will compile it."""
        return self._general is not None or bool(self._exact)

    def run(self, inputs: list[Input]) -> dict[str, Any]:
        model = self._find_exact(inputs) if self._exact else None
        if model is None and self._general is not None:
            try:
                return self._general._run(inputs)
            except Error as error:
                self._check(inputs)
                if self._is_fixed or not is_about_sizes(error, self._general, dict(self._shapes_of(inputs))):
                    raise
        if model is None:
            self._check(inputs)
            with compiling(), self._lock:  # so that no fork finds the lock held
                model = self._find_exact(inputs) or self._add(self._compile_exact(inputs))
        return model._run(inputs)

    def _compile_general(self) -> Model | None:
        """None if the model may yet compile, once a call has given it sizes and values."""
        try:
            return self._source.compile(self._dims)
        except (Error, MemoryError):
            may_decide = any(each["dtype"] in ("int32", "int64", "bool") for each in self._declared.values())
            if not self._source.outline["knows_operators"] or (self._is_fixed and not may_decide):
                raise
            return None

    def _find_exact(self, inputs: list[Input]) -> Model | None:
        shapes = self._shapes_of(inputs)
        return next((each.model for each in self._exact if each.takes(shapes, inputs)), None)

    def _compile_exact(self, inputs: list[Input]) -> _Exact:
        shapes = self._shapes_of(inputs)
        values = {name: tensor for name, _, tensor in inputs if isinstance(tensor, np.ndarray)}
        # A model that has compiled without values is refused for its shapes alone.
        call = (shapes, *(_native.digest(values[name]) for name in sorted(values) if self._general is None))
        if call in self._refusals:
            raise Error(self._refusals[call])
        with suppress(Error):
            return _Exact(self._source.compile_exact(dict(shapes)), shapes)
        try:
            model, specialized = self._source.specialize(dict(shapes), values)
        except Error as error:
            self._refusals = dict([*self._refusals.items(), (call, str(error))][-_MOST_REFUSALS:])
            raise
        return _Exact(model, shapes, {name: values[name].tobytes() for name in specialized})

    def _add(self, variant: _Exact) -> Model:
        if len(self._exact) == 2:
            warnings.warn("no range of shapes serves this model, so each new one is compiled", stacklevel=4)
        self._exact = [variant, *self._exact][:_MOST_VARIANTS]
        return variant.model

    def _shapes_of(self, inputs: list[Input]) -> _Shapes:
        return tuple(sorted((name, tuple(x.shape)) for name, _, x in inputs if name in self._declared))

    def _open_axes(self, name: str) -> dict[int, list[str]]:
        """By position, the words that `dims` has for each of an input's. The last is its label."""
        return {
            i: [*filter(None, [size]), *([f"{name}[{i}]"] if size in (None, "?") else [])]
            for i, size in enumerate(self._declared[name]["shape"] or [])
            if not isinstance(size, int)
        }

    def _check(self, inputs: list[Input]) -> None:
        """Refuses what no compile would take."""
        inputs = [each for each in inputs if each[0] not in self._source.built_in]
        if sorted(given := [name for name, _, _ in inputs]) != sorted(self._declared):
            raise Error(f"the model's inputs are {list(self._declared)}, and it is given {given}") from None
        for name, dtype, tensor in inputs:
            self._check_type(name, dtype, list(tensor.shape))
            for i, words in self._open_axes(name).items():
                for low, high in (self._dims[word] for word in words if word in self._dims):
                    if not low <= (size := tensor.shape[i]) <= high:
                        raise Error(
                            f'the dimension "{words[-1]}" is {size}, and dims= gives it {low}..{high}'
                        ) from None

    def _check_type(self, name: str, dtype: str, shape: list[int]) -> None:
        declared, axes = self._declared[name], self._open_axes(name)
        wanted = shape if declared["shape"] is None else declared["shape"]
        fits = len(shape) == len(wanted) and all(
            i in axes or size == wanted[i] for i, size in enumerate(shape)
        )
        if dtype != declared["dtype"] or not fits:
            labels = [axes[i][-1] if i in axes else size for i, size in enumerate(wanted)]
            raise Error(
                f'the input "{name}" is {dtype} {shape}, and the model\'s is {declared["dtype"]} {labels}'
            ) from None
