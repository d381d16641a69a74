"""Times networks beside PyTorch, eager and compiled with CUDA graphs, at equal precision.

Each time runs from the host's inputs to the host's outputs. Memory is what a process takes of the GPU while
it is timed, its context included, as nvidia-smi sees it. So nothing else may use the GPU.
"""

import json
import re
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from eval_tuner.report import markdown_table
from tools.gpu_kit.artifacts import NETWORK_SCRIPT, compiled, export_networks
from tools.gpu_kit.jobs import Failed, Outcome, Session, make_parser
from tools.gpu_kit.network import folder_of

RIVALS = ("sureshot", "eager", "compiled")
POLL_SECONDS = 0.25
POLLS_WHILE_TIMED = 6  # what a rival takes earlier, to tune or to compile, does not count


def with_memory(session: Session, milliseconds: Callable[[], float]) -> Outcome:
    def used() -> int:
        if session.emulate:
            return 0
        return sum(
            map(
                int,
                session.call(
                    "nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"
                ).split(),
            )
        )

    idle = used()
    latest = deque([idle], maxlen=POLLS_WHILE_TIMED)
    with ThreadPoolExecutor(1) as pool:
        timing = pool.submit(milliseconds)
        while not wait([timing], POLL_SECONDS).done:
            latest.append(used())
    return {"ms": timing.result(), "mib": max(latest) - idle}


def time_sureshot(session: Session, name: str, precision: str) -> Outcome:
    folder = folder_of(name)
    with compiled(session, folder / "model.onnx", precision) as artifact:
        bench = partial(
            session.sureshot, "bench", artifact, "--inputs", folder / "inputs.npz", *session.emulate
        )

        def milliseconds() -> float:
            if not (median := re.search(r"median (\S+) ms", report := bench())):
                raise Failed(report)
            return float(median[1])

        return with_memory(session, milliseconds) | {"profile": bench("--profile")}


def time_rival(session: Session, name: str, precision: str, rival: str) -> Outcome:
    if rival == "sureshot":
        return time_sureshot(session, name, precision)
    words = [*NETWORK_SCRIPT, name, precision, rival, "cpu" if session.emulate else "cuda"]
    return with_memory(session, lambda: json.loads(session.call(*words).splitlines()[-1]))


def main() -> int:
    arguments = make_parser(__doc__).parse_args()
    session = Session("bench", arguments)
    rows = [(name, precision) for precision in session.precisions for name in arguments.networks]
    export_networks(session, arguments.networks)
    # torch.compile takes minutes, so it goes last.
    session.run(
        {
            " ".join([*row, rival]): partial(time_rival, session, *row, rival)
            for rival in RIVALS
            for row in rows
        }
    )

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
