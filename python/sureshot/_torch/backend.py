"""The back end of `torch.compile(module, backend="sureshot")`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import torch
from torch._dynamo.backends.common import aot_autograd

from sureshot._cache import Cache
from sureshot._error import Error
from sureshot._options import Keywords, options_of
from sureshot._source import Settings
from sureshot._torch.build import Build, exporting
from sureshot._torch.graph import Graph
from sureshot._torch.overlaps import guard_overlaps
from sureshot._torch.resize import keep_resizes_whole
from sureshot._torch.symbols import Values, hint_of, symbols_in
from sureshot._torch.weights import Steady, digest_of, is_weight

_MOST_BUILDS = 128  # equal layers may share one graph, each with weights of its own
_NAME_TENSORS = ("state", "last_row")  # keywords that need names, which a graph's tensors lack


def backend(
    module: Any,
    example_inputs: Sequence[Any],
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Any:
    """`options` may have `cache_dir`, `threads`, and most of `Keywords`. All modes are alike here."""
    if mode is not None and mode not in (modes := list(torch._inductor.list_mode_options())):
        raise Error(f"mode: there is no {mode!r}; there are {', '.join(modes)}")
    given = dict(options or {})
    known = [
        "cache_dir",
        "threads",
        *(name for name in Keywords.__annotations__ if name not in _NAME_TENSORS),
    ]
    if unknown := sorted(given.keys() - set(known)):
        raise Error(f"options: there is no {unknown[0]!r}; there are {', '.join(known[:-1])} and {known[-1]}")
    cache, threads = Cache(given.pop("cache_dir", None)), given.pop("threads", 0)
    on_gpu = any(getattr(each, "is_cuda", False) for each in example_inputs)
    settings = Settings(options_of(target="cuda" if on_gpu else "host", **given), cache, threads)
    runners: list[_Runner] = []
    written: set[int] = set()

    def compile_forward(functional: Any, _: Any, is_inference: bool = False) -> _Runner:
        graph = Graph(functional, is_inference)
        written.update(graph.written_among(len(example_inputs)))
        runners.append(_Runner(graph, example_inputs, settings))
        return runners[-1]

    keep_resizes_whole(module)
    compiled = aot_autograd(
        fw_compiler=compile_forward,
        bw_compiler=_compile_backward,
        inference_compiler=functools.partial(compile_forward, is_inference=True),
    )(module, example_inputs)
    # Dynamo falls back only on an error from here. It would wrap one, so otherwise the first call raises it.
    if torch._dynamo.config.suppress_errors:
        for runner in runners:
            runner.run_model(runner.examples(example_inputs))
    return guard_overlaps(compiled, example_inputs, written) if written else compiled


def _compile_backward(*_: Any) -> Callable[[Any], NoReturn]:
    def refuse(_: Any) -> NoReturn:
        raise Error("Sureshot is for inference, and has no gradients")

    refuse._boxed_call = True  # type: ignore[attr-defined]
    return refuse


class _Runner:
    """Runs a graph with the build that suits its arguments, and makes one if there is none."""

    _boxed_call = True  # to AOTAutograd: the arguments come as one list

    def __init__(self, graph: Graph, examples: Sequence[Any], settings: Settings) -> None:
        self._graph, self._settings = graph, settings
        self._fixes_ints = False
        unchanged = [i for i in graph.tensors if i in graph.origins and i not in graph.changed]
        fixed = [i for i in unchanged if not symbols_in(*graph.arguments[i].meta["val"].shape)]
        given = {i: examples[graph.origins[i]] for i in fixed}
        self._steady = Steady({i: tensor for i, tensor in given.items() if is_weight(tensor)})
        self._builds: list[Build] = []  # the latest first

    def __call__(self, arguments: list[Any]) -> list[Any]:
        return self._graph.results(arguments, self._graph.values_in(arguments), self.run_model(arguments))

    def run_model(self, arguments: Sequence[Any]) -> list[Any]:
        """Gives the model's outputs, and changes no argument."""
        if self._graph.refusal:
            raise Error(self._graph.refusal)
        if not self._graph.outputs:
            return []
        values = self._graph.values_in(arguments)
        build = self._find(arguments, values)
        if build is None:
            with exporting:
                build = self._find(arguments, values) or self._add(arguments)
        return build.run(arguments, values)

    def examples(self, given: Sequence[Any]) -> list[Any]:
        """The graph's arguments, from Dynamo's. Zeros stand in for those that AOTAutograd makes."""
        examples = []
        for i, node in enumerate(self._graph.arguments):
            traced = node.meta["val"]
            if not torch.is_tensor(traced):
                examples.append(hint_of(traced))
            elif i in self._graph.origins:
                examples.append(given[self._graph.origins[i]])
            else:
                shape = [hint_of(size) for size in traced.shape]
                examples.append(torch.zeros(shape, dtype=traced.dtype, device=traced.device))
        return examples

    def _digests(self, arguments: Sequence[Any]) -> dict[int, bytes]:
        return {i: digest_of(arguments[i]) for i in self._steady.positions}

    def _find(self, arguments: Sequence[Any], values: Values) -> Build | None:
        digests = self._digests(arguments)
        same = (build for build in self._builds if build.weights.digests == digests)
        return next((build for build in same if build.takes(arguments, values)), None)

    def _add(self, arguments: Sequence[Any]) -> Build:
        """Other parameters are taken for another layer's, as long as the earlier ones live unchanged."""
        digests = self._digests(arguments)
        outdated = {build: build.weights.outdated() for build in self._builds}
        changed = set().union(*outdated.values())
        if self._builds:
            differing = {
                i for i, digest in self._builds[0].weights.digests.items() if digests.get(i) != digest
            }
            changed |= differing if len(self._builds) == _MOST_BUILDS else differing & self._steady.buffers
        self._steady.note_changes(changed)
        steady = self._steady.positions
        self._builds = [
            each for each in self._builds if not outdated[each] and list(each.weights.digests) == steady
        ]
        build = self._build(arguments)
        self._builds = [build, *self._builds][:_MOST_BUILDS]
        return build

    def _build(self, arguments: Sequence[Any]) -> Build:
        """The exporter needs some operators' ints to be known. Then each value is a compile."""
        if self._graph.ints and not self._fixes_ints:
            with suppress(Error):
                return Build(self._graph, arguments, self._steady.positions, False, self._settings)
            self._fixes_ints = True
        return Build(self._graph, arguments, self._steady.positions, self._fixes_ints, self._settings)
