"""Times schedules of made-up layers on the GPU, checking each. Every run adds other records."""

import itertools
import lzma
import sys
import time
from functools import partial
from pathlib import Path

from dataset_generate.records import ROOT
from tools.gpu_kit.jobs import Outcome, Session, make_parser

SHARES = {"fp32": 0.5, "tf32": 0.2, "fp16": 0.3}
SPARE = 0.15  # of the time, since sampling looks at the clock only between kernels


def compress(folder: Path) -> None:
    """Also what a killed run has left, without its last half line."""
    for path in folder.glob("*.jsonl"):
        data = path.read_bytes()
        path.with_suffix(".jsonl.xz").write_bytes(lzma.compress(data[: data.rfind(b"\n") + 1], preset=2))
        path.unlink()


def main() -> int:
    arguments = make_parser(__doc__).parse_args()
    session = Session("sample", arguments)
    folder = session.results / ("emulated" if arguments.emulate else f"sm_{session.gpu['capability']}")
    compress(folder)

    def sample(precision: str) -> Outcome:
        # The hour keeps apart the seeds of machines that do not see each other's results.
        seeds = itertools.count(int(time.time()) // 3600 * 100)
        seed = next(seed for seed in seeds if not list(folder.glob(f"records-{seed}.*")))
        minutes = (
            arguments.minutes
            * (1 - SPARE)
            * SHARES[precision]
            / sum(map(SHARES.__getitem__, session.precisions))
        )
        options = {
            "target": session.target,
            "precision": precision,
            "save": folder,
            "seed": seed,
            "minutes": minutes,
        }
        words = [f"--{name}={value}" for name, value in options.items()]
        print(
            report := session.call(
                sys.executable, ROOT / "dataset_generate/sampling.py", *words, *session.emulate
            ).strip()
        )
        return {"report": report}

    session.run(
        {
            f"{len(session.outcomes) + i} {each}": partial(sample, each)
            for i, each in enumerate(session.precisions)
        }
    )
    compress(folder)
    print(f"The records are in {folder}.")
    return session.conclude()


if __name__ == "__main__":
    sys.exit(main())
