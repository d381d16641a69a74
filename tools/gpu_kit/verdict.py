"""Says within 7 minutes whether Sureshot beats PyTorch on this GPU, with `--untimed` and without."""

import sys

from tools.gpu_kit.contest import Contest
from tools.gpu_kit.entries import entries_of, rows_of
from tools.gpu_kit.jobs import Session, add_precisions, make_parser

NETWORKS = ("bert", "resnet-50", "mobilenetv2", "decoder")
MINUTES = 6.75  # the rest of the 7 is for starting, and for the children to die
URGENT_ROWS = 2  # BERT and ResNet-50 in fp16
# torch.compile takes minutes to get ready, and the others seconds, so it starts first.
ORDER = ("compiled", "eager", "sureshot", "untimed")


def main() -> int:
    parser = make_parser(__doc__, NETWORKS, MINUTES)
    add_precisions(parser, ("fp16", "fp32"))
    arguments = parser.parse_args()
    rows = rows_of(arguments.networks, arguments.precisions)
    urgent = entries_of(rows[:URGENT_ROWS], ORDER)
    # Row by row, so that a run which is cut off leaves whole rows.
    others = [entry for row in rows[URGENT_ROWS:] for entry in entries_of([row], ORDER)]
    return Contest(Session("verdict", arguments), others, urgent).hold()


if __name__ == "__main__":
    sys.exit(main())
