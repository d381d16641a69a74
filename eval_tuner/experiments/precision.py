"""Quantised files and `--precision`, part by part. Each network's result is stored as soon as it is known."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

import sureshot
from eval_tuner.narrow.races import OPENVINO, Pace, Race, race_precision, race_quantized
from eval_tuner.narrow.tables import PEERS, cost_table, latency_table, summary_table
from eval_tuner.narrow.trained import COSTS, Cost
from eval_tuner.networks.catalog import (
    FOUR_BIT_NETWORKS,
    FOUR_QUANTIZED,
    NETWORKS,
    NINE_NETWORKS,
    SIX_QUANTIZED,
    Quantized,
    find_workload,
)
from eval_tuner.reports.speed_chart import Panel, update_chart

#: Each part's networks, in groups that have a mean of their own.
PARTS: dict[str, Mapping[str, Sequence[str]]] = {
    "quantized": {"the four": FOUR_QUANTIZED, "the six": SIX_QUANTIZED, "4 bits": FOUR_BIT_NETWORKS},
    "bf16": {"the nine": NINE_NETWORKS},
    "int8": {"the nine": NINE_NETWORKS},
    "trained": {"trained": tuple(COSTS)},
}
TITLES = {
    "quantized": "Quantised files",
    "bf16": "Float files with --precision bf16",
    "int8": "Float files with --precision int8",
    "trained": "Trained networks with --precision int8",
}

Result = TypeVar("Result", Race, Cost)


@dataclass(frozen=True)
class Settings:
    """The command's flags."""

    parts: Sequence[str]
    networks: Sequence[str] | None
    threads: Sequence[int]
    rounds: int
    turn: float
    no_peers: bool
    save: Path
    stored: bool
    chart: Path | None


def groups_of(part: str, asked: Sequence[str] | None) -> Mapping[str, Sequence[str]]:
    """Of the networks that are asked for, those that suit the part. A file suits every part that times."""
    if asked is None:
        return PARTS[part]

    def suits(name: str) -> bool:
        if part == "trained" or name not in NETWORKS:
            return (name in COSTS) == (part == "trained")
        return isinstance(NETWORKS[name], Quantized) == (part == "quantized")

    return {"these": [name for name in asked if suits(name)]}


def measure(part: str, network: str, settings: Settings) -> Race | Cost:
    if part == "trained":
        return COSTS[network]("int8")
    pace = Pace(settings.threads, settings.rounds, settings.turn)
    if part == "quantized":
        return race_quantized(find_workload(network), pace, not settings.no_peers)
    # No peer runs a float file in int8.
    return race_precision(find_workload(network), part, pace, part == "bf16" and not settings.no_peers)


def results_of(kind: type[Result], part: str, networks: Sequence[str], settings: Settings) -> list[Result]:
    """A network that fails is reported and left out."""
    results = []
    for network in networks:
        path = settings.save / part / f"{Path(network).name}.json"
        try:
            if not settings.stored:
                print(f"Measuring {network}", file=sys.stderr)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                path.write_text(json.dumps(asdict(measure(part, network, settings)), indent=2) + "\n")
            results.append(kind(**json.loads(path.read_bytes())))
        except (sureshot.Error, FileNotFoundError) as error:
            print(f"error: {error}", file=sys.stderr)
    return results


def add_to_chart(part: str, races: Sequence[Race], chart: Path) -> None:
    """Only a race against peers in the same precision makes a panel."""
    rivals: tuple[str, ...]
    if part == "quantized":
        precision, rivals = "int8", PEERS
        races = [race for race in races if race.network not in FOUR_BIT_NETWORKS]
    else:
        precision, rivals = part, (OPENVINO,)
        races = [race for race in races if race.openvino_precision == part]
    speeds = {race.network: race.speeds(*rivals) for race in races if race.speeds(*rivals)}
    if not speeds:
        print(f"The chart gets no panel for {part}: no peer has run in that precision.", file=sys.stderr)
    elif len({(race.machine, *race.threads) for race in races}) > 1:
        raise sureshot.Error("the stored results differ in their machines or threads; measure them again")
    else:
        update_chart(chart, precision, Panel(races[0].machine, races[0].threads, speeds))


def report(part: str, settings: Settings) -> bool:
    """Prints a part's tables, and returns whether each of its networks has a result."""
    groups = groups_of(part, settings.networks)
    if part == "trained":
        costs = [cost for names in groups.values() for cost in results_of(Cost, part, names, settings)]
        if costs:
            print(f"{TITLES[part]}\n\n{cost_table(costs)}\n", flush=True)
        return len(costs) == sum(map(len, groups.values()))

    grouped = {group: results_of(Race, part, names, settings) for group, names in groups.items()}
    if races := [race for each in grouped.values() for race in each]:
        title = f"{TITLES[part]}, on {races[0].machine}."
        if floats := max(race.openvino_precision for race in races):
            title += f" OpenVINO's default there is {floats}."
        print(f"{title}\n\n{summary_table(grouped)}\n\n{latency_table(races)}\n", flush=True)
        if settings.chart and part != "int8":
            add_to_chart(part, races, settings.chart)
    return len(races) == sum(map(len, groups.values()))


def compare(settings: Settings) -> bool:
    """Returns whether every network has a result."""
    taken = {name for part in settings.parts for name in groups_of(part, settings.networks).get("these", ())}
    if unused := [name for name in settings.networks or () if name not in taken]:
        raise sureshot.Error(f"{unused[0]} is no network for {' or '.join(settings.parts)}")
    outcomes = [report(part, settings) for part in settings.parts]
    return all(outcomes)
