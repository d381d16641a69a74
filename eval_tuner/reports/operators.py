"""What a network is made of."""

from collections import Counter

import onnx

from eval_tuner.networks.workload import Workload


def describe(workload: Workload) -> str:
    """Its file, and below that its operators, the most frequent first."""
    counts = Counter(node.op_type for node in onnx.load(workload.path).graph.node)
    return f"{workload.path}\n    " + ", ".join(f"{name} {count}" for name, count in counts.most_common())
