"""Times networks beside PyTorch, eager and compiled with CUDA graphs, at equal precision.

Each time runs from the host's inputs to the host's outputs. Memory is what a process takes of the GPU while
it is timed, its context included, as nvidia-smi sees it. So nothing else may use the GPU.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from scripting.tables import markdown_table
from tools.gpu_kit.artifacts import compiled, export_networks
from tools.gpu_kit.jobs import Failed, Outcome, OutOfTime, Session, make_parser
from tools.gpu_kit.network import folder_of, model_of
from tools.gpu_kit.rival import Rival

Row = tuple[str, str]  # a network and a precision

RIVALS = ("sureshot", "eager", "compiled")
POLL_SECONDS = 0.25
SECONDS_FOR_EACH = 4  # that are kept back from getting ready, to time those that are


def used_mebibytes(session: Session) -> int:
    if session.emulate:
        return 0
    return sum(
        map(
            int,
            session.call("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits").split(),
        )
    )


def time_sureshot(session: Session, name: str, artifact: Callable[[], Path]) -> Outcome:
    bench = partial(
        session.sureshot, "bench", artifact(), "--inputs", folder_of(name) / "inputs.npz", *session.emulate
    )
    milliseconds = statistics.median(json.loads(bench("--json"))["ms"])
    used = [used_mebibytes(session)]
    with ThreadPoolExecutor(1) as pool:
        profile = pool.submit(bench, "--profile")
        while not wait([profile], POLL_SECONDS).done:
            used.append(used_mebibytes(session))
    return {"ms": milliseconds, "mib": max(used) - used[0], "profile": profile.result()}


def time_rival(session: Session, rival: Rival) -> Outcome:
    milliseconds, used = rival.milliseconds(), used_mebibytes(session)
    rival.stop()
    time.sleep(POLL_SECONDS)
    return {"ms": milliseconds, "mib": used - used_mebibytes(session)}


def time_ours(session: Session, rows: Sequence[Row]) -> None:
    with ExitStack() as stack, ThreadPoolExecutor(len(rows) or 1) as pool:
        artifacts = [
            pool.submit(stack.enter_context, compiled(session, model_of(name), precision))
            for name, precision in rows
        ]
        wait(artifacts)
        session.run(
            {
                f"{name} {precision} sureshot": partial(time_sureshot, session, name, artifact.result)
                for (name, precision), artifact in zip(rows, artifacts, strict=True)
            }
        )


def time_theirs(session: Session, rows: Sequence[Row], mode: str) -> None:
    """They all get ready at once. One that is late is stopped, so that it does not disturb the others."""
    with ExitStack() as stack:
        rivals = {" ".join([*row, mode]): stack.enter_context(Rival(session, *row, mode)) for row in rows}
        for name, rival in list(rivals.items()):
            with suppress(Failed):  # timing it reports that
                try:
                    rival.wait_until_ready(SECONDS_FOR_EACH * len(rows))
                except OutOfTime:
                    rivals.pop(name).stop()
                    session.leave_unfinished()
        session.run({name: partial(time_rival, session, rival) for name, rival in rivals.items()})


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=RIVALS)
    arguments = parser.parse_args()
    session = Session("bench", arguments)
    rows = [(name, precision) for precision in session.precisions for name in arguments.networks]
    export_networks(session, arguments.networks)
    cores = len(os.sched_getaffinity(0))
    for rival in arguments.rivals:  # torch.compile takes minutes, so it goes last
        pending = [row for row in rows if " ".join([*row, rival]) not in session.outcomes]
        for start in range(0, len(pending), cores):
            wave = pending[start : start + cores]
            time_ours(session, wave) if rival == "sureshot" else time_theirs(session, wave, rival)

    def cell(row: tuple[str, str], rival: str, key: str) -> str:
        return str(session.outcomes.get(" ".join([*row, rival]), {}).get(key, ""))[:7]

    columns = [(rival, key) for key in ("ms", "mib") for rival in RIVALS]
    header = [
        "network",
        "precision",
        *(f"{rival}, {'ms' if key == 'ms' else 'MiB'}" for rival, key in columns),
    ]
    print(markdown_table(header, [[*row, *(cell(row, *column) for column in columns)] for row in rows]))
    if session.emulate:
        print("This was a rehearsal on the CPU: the figures say nothing about a GPU.")
    return session.conclude()


if __name__ == "__main__":
    sys.exit(main())
