"""A session's compiles: one for every size, and others for the calls that it cannot serve."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureshot import _native
from sureshot._error import Error
from sureshot._forks import ProcessLock
from sureshot._model import Model, StopCheck
from sureshot._requirements import Remedy, remedy_for
from sureshot._source import Source
from sureshot._tensors import Input

_MOST_VARIANTS = 16
_MOST_REFUSALS = 1024

_Shapes = tuple[tuple[str, tuple[int, ...]], ...]  # of the inputs, sorted by name


class NotCompiled(Error):
    """A call needs a compile of its own, and the compiler refuses it."""


@dataclass(frozen=True)
class _Variant:
    """A compile, and what it has taken for granted."""

    model: Model
    shapes: _Shapes | None = None
    values: dict[str, bytes] | None = None  # if it was offered them, those of the inputs that decide a shape

    def takes(self, shapes: _Shapes, inputs: list[Input]) -> bool:
        values = self.values or {}
        return shapes == self.shapes and all(
            isinstance(tensor, np.ndarray) and tensor.tobytes() == values[name]
            for name, _, tensor in inputs
            if name in values
        )


class Variants:
    """Any number of threads may run it. One that needs a compile holds up only those that need one too."""

    def __init__(self, source: Source, dims: Mapping[str, tuple[int, int]]) -> None:
        self._source, self._dims, self.outline = source, dims, source.outline
        self._declared = {
            each["name"]: each for each in source.outline["inputs"] if each["name"] not in source.built_in
        }
        self._exact: list[_Variant] = []  # the latest first
        self._refusals: dict[object, str] = {}  # by call, the latest last
        self._lock = ProcessLock()

        known = {word for name in self._declared for axis in self._open_axes(name).values() for word in axis}
        if unknown := sorted(dims.keys() - known):
            raise Error(f"dims: the model has no open dimension {unknown[0]!r}; it has {sorted(known)}")
        has_ranks = all(each["shape"] is not None for each in self._declared.values())
        self._is_fixed = has_ranks and not known
        self._general = self._compile_general() if has_ranks or source.has_state else None

    @property
    def is_compiled(self) -> bool:
        """If not, its first run will compile it."""
        return self._general is not None or bool(self._exact)

    @property
    def stateful(self) -> Model:
        """A state is laid out for one compile, so a model that has one never gets another."""
        if self._general is None or not self._source.has_state:
            raise Error('the session has no state; make it with one, as in state={"present.*": "past.*"}')
        return self._general.model

    def run(self, inputs: list[Input], check: StopCheck = None) -> dict[str, Any]:
        """Each failure leads to a compile that knows more, up to one that knows the call's values."""
        variant = self._find(inputs) or self._general
        if variant is None:
            self._check(inputs)
            variant = self._variant_for(inputs, Remedy.SHAPES, failed=None)
        while True:
            try:
                return variant.model._run(inputs, check=check)
            except Error as error:
                self._check(inputs)
                remedy = remedy_for(error, variant.model, dict(self._shapes_of(inputs)))
                if remedy is None or variant.values is not None:
                    raise
            has_shapes = self._is_fixed or variant.shapes is not None
            variant = self._variant_for(inputs, Remedy.VALUES if has_shapes else remedy, failed=variant)

    def _compile_general(self) -> _Variant | None:
        """None if the model may yet compile, once a call has given it sizes and values."""
        try:
            return _Variant(self._source.compile(self._dims))
        except (Error, MemoryError):
            may_decide = any(each["dtype"] in ("int32", "int64", "bool") for each in self._declared.values())
            may_compile = self._source.outline["knows_operators"] and (may_decide or not self._is_fixed)
            if self._source.has_state or not may_compile:
                raise
            return None

    def _find(self, inputs: list[Input]) -> _Variant | None:
        shapes = self._shapes_of(inputs) if self._exact else ()
        return next((each for each in self._exact if each.takes(shapes, inputs)), None)

    def _variant_for(self, inputs: list[Input], remedy: Remedy, failed: _Variant | None) -> _Variant:
        with self._lock():
            if (found := self._find(inputs)) is not None and found is not failed:
                return found
            variant = self._compile_exact(inputs, remedy)
            if len(self._exact) == 2:
                warnings.warn(
                    "no range of shapes serves this model, so each new one is compiled", stacklevel=4
                )
            self._exact = [variant, *self._exact][:_MOST_VARIANTS]
            return variant

    def _compile_exact(self, inputs: list[Input], remedy: Remedy) -> _Variant:
        shapes = self._shapes_of(inputs)
        values = {name: tensor for name, _, tensor in inputs if isinstance(tensor, np.ndarray)}
        values_matter = remedy is Remedy.VALUES or self._general is None
        call = (shapes, *(_native.digest(values[name]) for name in sorted(values) if values_matter))
        if call in self._refusals:
            raise NotCompiled(self._refusals[call])
        if remedy is Remedy.SHAPES:
            with suppress(Error):
                return _Variant(self._source.compile_exact(dict(shapes)), shapes)
        try:
            model, specialized = self._source.specialize(dict(shapes), values)
        except Error as error:
            self._refusals = dict([*self._refusals.items(), (call, str(error))][-_MOST_REFUSALS:])
            raise NotCompiled(*error.args) from None
        return _Variant(model, shapes, {name: values[name].tobytes() for name in specialized})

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
