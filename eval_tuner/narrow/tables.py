"""Races and costs as tables. A speed is a rival's latency over ours."""

import statistics
from collections.abc import Mapping, Sequence

from eval_tuner.narrow.races import DIRECT, FP32, ONNX_RUNTIME, OPENVINO, OURS, Race
from eval_tuner.narrow.trained import Cost
from eval_tuner.reports.figures import milliseconds
from scripting.tables import markdown_table

PEERS = (ONNX_RUNTIME, OPENVINO)


def _figure(value: float | None, form: str = ".2f") -> str:
    return "" if value is None else format(value, form)


def _speed(race: Race, rivals: Sequence[str]) -> float | None:
    """The geometric mean over the counts of threads."""
    if rivals == (DIRECT,) and DIRECT not in race.seconds:
        rivals = (FP32,)  # which has only direct convolutions
    speeds = race.speeds(*rivals)
    return statistics.geometric_mean(speeds) if speeds else None


def _error_ratio(race: Race) -> float | None:
    theirs = race.errors.get(ONNX_RUNTIME)
    return race.errors[OURS] / theirs if theirs else None


def summary_table(groups: Mapping[str, Sequence[Race]]) -> str:
    """Each group of networks ends with its means. Columns that no network has are left out."""
    speeds = {"over the faster peer": PEERS, "over our fp32": (FP32,)}
    if any(DIRECT in race.seconds for races in groups.values() for race in races):
        speeds["over direct fp32"] = (DIRECT,)
    header = ["network", *speeds, "error", "over ONNX Runtime's", "OpenVINO's error", "weights over the file"]
    rows = []
    for name, races in groups.items():
        by_network = [[_speed(race, rivals) for rivals in speeds.values()] for race in races]
        for race, figures in zip(races, by_network, strict=True):
            errors = [
                _figure(race.errors[OURS], ".1e"),
                _figure(_error_ratio(race)),
                _figure(race.errors.get(OPENVINO), ".1e"),
            ]
            rows.append([race.network, *map(_figure, figures), *errors, _figure(race.weights_over_file)])
        if len(races) > 1:
            columns = [[each for each in column if each] for column in zip(*by_network, strict=True)]
            means = [_figure(statistics.geometric_mean(column) if column else None) for column in columns]
            rows.append([f"geometric mean, {name}", *means, "", "", "", ""])
    kept = [i for i in range(len(header)) if any(row[i] for row in rows)]
    return markdown_table([header[i] for i in kept], [[row[i] for i in kept] for row in rows])


def latency_table(races: Sequence[Race]) -> str:
    names = [name for name in (OURS, *PEERS, FP32, DIRECT) if any(name in race.seconds for race in races)]
    rows = [
        [
            race.network,
            str(threads),
            *(milliseconds(race.seconds[name][i]) if name in race.seconds else "" for name in names),
        ]
        for race in races
        for i, threads in enumerate(race.threads)
    ]
    return markdown_table(["ms", "threads", *names], rows)


def cost_table(costs: Sequence[Cost]) -> str:
    rows = [[cost.network, cost.measure, f"{cost.value:.4f}", cost.samples] for cost in costs]
    return markdown_table(["network", "measure", "value", "on"], rows)
