"""Runs an artifact on a folder's samples in each way that a caller can, and writes each way's worst error."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from eval_tuner.checking.accuracy import worst_error
from tools.gpu_kit.c_api import Model, bind
from tools.gpu_kit.samples import Sample, read_samples

# New shapes and addresses may be launched directly, captured when they come again, and then replayed.
ROUNDS = 3
THREADS = 2
UNALIGNED = 4  # bytes; enough for a float, but not for the kernels' vectors


def _error(model: Model, samples: list[Sample], rounds: int, on_gpu: bool, offset: int = 0) -> float:
    calls = [bind(model, sample, on_gpu, offset) for sample in samples]
    errors = []
    for _ in range(rounds):
        for call, sample in zip(calls, samples, strict=True):
            call.run()
            errors.append(worst_error(call.take_results(), sample.expected))
    return max(errors)


def errors_of(model: Model, samples: list[Sample]) -> dict[str, float]:
    errors = {
        "from the host": _error(model, samples, ROUNDS, on_gpu=False),
        "on the GPU": _error(model, samples, ROUNDS, on_gpu=True),
        "unaligned on the GPU": _error(model, samples, 1, on_gpu=True, offset=UNALIGNED),
    }
    with ThreadPoolExecutor(THREADS) as pool:
        runs = [pool.submit(_error, model, samples[i::THREADS], 1, on_gpu=False) for i in range(THREADS)]
    return errors | {"from several threads": max(run.result() for run in runs)}


if __name__ == "__main__":
    artifact, folder, report = map(Path, sys.argv[1:4])  # a sanitizer writes to the standard output
    errors = errors_of(Model(artifact, "--emulate" in sys.argv[4:]), read_samples(folder))
    report.write_text(json.dumps(errors))
