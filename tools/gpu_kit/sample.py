"""Times schedules of sampled kernels on the GPU, checking each, and trains a predictor on all records so far.

Every run adds other records.
"""

import itertools
import lzma
import sys
import time
from functools import partial
from pathlib import Path

from tools.gpu_kit.jobs import Outcome, Session, make_parser

STAGES = (0.3, 0.7)  # shares of the time; each stage is steered by what those before it have taught
SPARE_MINUTES = 0.3  # for each stage's last batch, and for training
TRIALS = 24


def compress(folder: Path) -> None:
    """Also what a killed run has left, without its last half line."""
    for path in folder.glob("*.jsonl"):
        data = path.read_bytes()
        path.with_suffix(".jsonl.xz").write_bytes(lzma.compress(data[: data.rfind(b"\n") + 1], preset=1))
        path.unlink()


def sample(session: Session, minutes: float) -> Outcome:
    # The hour keeps apart the seeds of machines that do not see each other's results.
    seeds = itertools.count(int(time.time()) // 3600 * 100)
    seed = next(seed for seed in seeds if not list(session.records.glob(f"*-{seed}.*")))
    options = {
        "target": session.target,
        "save": session.records,
        "seed": seed,
        "minutes": minutes,
        "n_trial": TRIALS,
    }
    outcome = session.script(
        "dataset_generate/sampling.py",
        "-p",
        "-e",
        *(f"--{name}={value}" for name, value in options.items()),
        *(f"--model_path={path}" for path in session.own_predictor()),
        "--precision",
        "fp32",
        *session.precisions,  # the default is drawn twice as often as the others
        *session.emulate,
    )
    compress(session.records)
    if not session.emulate:
        session.script(
            "train_model/train.py",
            "--target=cuda",
            "--no_scores",
            "--dataset_dir",
            session.records,
            "-o",
            session.predictor,
        )
    return outcome


def main() -> int:
    arguments = make_parser(__doc__).parse_args()
    session = Session("sample", arguments)
    compress(session.records)
    minutes = max(arguments.minutes - SPARE_MINUTES * len(STAGES), arguments.minutes / 4)
    session.run(
        {
            f"stage {len(session.outcomes) + i}": partial(sample, session, share * minutes)
            for i, share in enumerate(STAGES)
        }
    )
    compress(session.records)
    print(f"The records are in {session.records}.")
    return session.conclude()


if __name__ == "__main__":
    sys.exit(main())
