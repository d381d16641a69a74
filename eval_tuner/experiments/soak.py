"""Leaks, many callers at once, and a crowded machine."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import sureshot
from eval_tuner.experiments.leaks import has_leaks, status_mib, text
from eval_tuner.networks.catalog import find_workload
from eval_tuner.timing.latency import latencies
from scripting.child import in_child
from scripting.tables import markdown_table

PARTS = ("leaks", "callers", "crowding")
CALLERS, ROUNDS, SECONDS = 8, 3, 5


def serve(path: Path) -> tuple[float, float, float]:
    """Requests a second, the 99th percentile in ms, and the growth of the peak in MiB."""
    import onnxruntime

    lengths = np.random.default_rng(0).permutation(np.geomspace(4, 256, 101).astype(int))
    texts = [text(length) for length in lengths]
    before = status_mib("VmRSS")
    is_ours = path.suffix == ".sshot"
    answer = sureshot.load(path).run if is_ours else partial(onnxruntime.InferenceSession(path).run, None)

    def call(first: int, seconds: float) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            answer(texts[(13 * first + len(times)) % len(texts)])
            times.append(time.perf_counter() - start)
        return times

    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(partial(call, seconds=1), range(CALLERS)))
        start = time.perf_counter()
        times = np.concatenate(list(pool.map(partial(call, seconds=SECONDS), range(CALLERS))))
    rate = len(times) / (time.perf_counter() - start)
    return rate, 1e3 * float(np.percentile(times, 99)), status_mib("VmHWM") - before


def callers(artifact: Path, source: Path) -> None:
    rounds = [[in_child(serve, path) for path in (artifact, source)] for _ in range(ROUNDS)]
    rows = [
        [name, *(f"{statistics.median(figures):.0f}" for figures in zip(*results, strict=True))]
        for name, results in zip(("Sureshot", "ONNX Runtime"), zip(*rounds, strict=True), strict=True)
    ]
    print(
        markdown_table([f"{CALLERS} callers", "requests/s", "99th percentile, ms", "peak, MiB"], rows),
        end="\n\n",
    )


def crowding(artifact: Path) -> None:
    cores = len(os.sched_getaffinity(0))
    counts = (1, cores, 4 * cores)
    runs = [partial(sureshot.load(artifact, threads=count).run, text(32)) for count in counts]
    rows = []
    for busy in sorted({0, 1, cores}):
        others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy)]
        try:
            one, *several = map(statistics.mean, latencies(runs, 4 * ROUNDS))  # a median hides preemption
        finally:
            for other in others:
                other.kill()
                other.wait()
        rows.append([str(busy), f"{1e3 * one:.2f}", *(f"{each / one:.2f}" for each in several)])
    print(
        markdown_table(
            ["busy processes", "1 thread, ms", *(f"{n} threads, over 1" for n in counts[1:])], rows
        )
    )


def soak(only: str | None) -> bool:
    """One of `PARTS`, or all. Returns whether nothing grew."""
    source = find_workload("minilm").path
    with tempfile.TemporaryDirectory(prefix="sureshot-") as folder:
        artifact = Path(folder, "minilm.sshot")
        sureshot.compile(source, dims={"batch_size": 1, "sequence_length": (1, 512)}).save(artifact)
        leaks = only in (None, "leaks") and in_child(has_leaks, artifact)
        if only in (None, "callers"):
            callers(artifact, source)
        if only in (None, "crowding"):
            crowding(artifact)
    return not leaks
