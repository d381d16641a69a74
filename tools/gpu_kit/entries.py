"""Who takes part in a contest."""

from collections.abc import Sequence
from typing import NamedTuple

from eval_tuner.networks.catalog import NETWORKS, Architecture
from tools.gpu_kit.specimens import DECODERS, SPECIMENS

#: Each engine, and its name in a table.
ENGINES = {
    "sureshot": "Sureshot",
    "untimed": "Sureshot `--untimed`",
    "eager": "eager PyTorch",
    "compiled": "`torch.compile`",
}
OURS = ("sureshot", "untimed")


class Entry(NamedTuple):
    """Which of PyTorch's setups is faster depends on the network and the GPU, so it enters with both.

    "plain" keeps the model's own layout. "tuned" is channels-last, and lets `torch.compile` freeze the
    weights, so that it can fold batch norms and merge products.
    """

    name: str
    precision: str
    engine: str
    setup: str = ""

    @property
    def job(self) -> str:
        return " ".join(self).strip()

    @property
    def is_ours(self) -> bool:
        return self.engine in OURS


def _setups(name: str, precision: str, engine: str) -> Sequence[str]:
    if engine in OURS:
        return [""]
    if decoder := DECODERS.get(name):  # freezing would take its cache for weights
        return ["plain"] if decoder.shape.accuracy_level is None and precision != "int8" else []
    if specimen := SPECIMENS.get(name):
        has_equal = not (specimen.quantizer or specimen.ranges or specimen.goal == "memory")
        convolves = specimen.module == "branches"
    else:
        network = NETWORKS[name]
        has_equal = True
        convolves = isinstance(network, Architecture) and network.library == "torchvision"
    if not has_equal or precision == "int8":
        return []
    return ["tuned", "plain"] if convolves or engine == "compiled" else ["plain"]


def rows_of(names: Sequence[str], precisions: Sequence[str]) -> list[tuple[str, str]]:
    """Each network or specimen in each precision, precision by precision."""
    return [(name, precision) for precision in precisions for name in names]


def entries_of(rows: Sequence[tuple[str, str]], engines: Sequence[str]) -> list[Entry]:
    """Engine by engine, for pairs of a name and a precision. PyTorch enters only where it has an equal."""
    return [
        Entry(name, precision, engine, setup)
        for engine in engines
        for name, precision in rows
        for setup in _setups(name, precision, engine)
    ]
