"""How near the predicted times of whole networks' kernels come to the measured ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eval_tuner.networks.catalog import find_workload
from eval_tuner.timing.profile import profile
from scripting.tables import markdown_table

FACTOR = 2


def compare(networks: Sequence[str], model_path: Path | None) -> str:
    rows = []
    for workload in map(find_workload, networks):
        timed = profile(workload, [f"--predictor={model_path}"] if model_path else [])
        measured = np.array(timed.launch_us)
        predicted = np.array([kernel["predicted_us"] for kernel in timed.manifest["kernels"]])
        is_near = (predicted <= FACTOR * measured) & (measured <= FACTOR * predicted)
        figures = (predicted.sum() / measured.sum(), measured[is_near].sum() / measured.sum())
        rows.append([workload.name, str(len(measured)), *(f"{figure:.2f}" for figure in figures)])
    header = [
        "network",
        "launches",
        "predicted over measured",
        f"share of the time within a factor of {FACTOR}",
    ]
    return markdown_table(header, rows)
