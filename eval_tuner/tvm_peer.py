#!/usr/bin/env python3
"""Sets Apache TVM, untuned and tuned by MetaSchedule, beside Sureshot and ONNX Runtime on one thread.

The tuning is kept in WORK_DIR/NETWORK-MINUTESmin/, and a later run only compiles and times. To tune again,
delete that folder.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.tvm_peer import compare
from eval_tuner.networks.catalog import NETWORKS, find_workload
from scripting import options
from scripting.places import RESULTS
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"networks: {', '.join(NETWORKS)}")
    parser.add_argument("--network", default="resnet-18", metavar="NAME|FILE", help="default: resnet-18")
    parser.add_argument("--minutes", type=options.positive, default=20, help="of tuning; default: 20")
    parser.add_argument("--work_dir", type=Path, default=RESULTS / "tvm", help="default: results/tvm/")
    arguments = parser.parse_args()
    compare(find_workload(arguments.network), arguments.minutes, arguments.work_dir)


if __name__ == "__main__":
    run(main)
