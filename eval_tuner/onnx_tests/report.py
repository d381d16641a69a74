"""The manual's tables of verdicts and of operators."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence

import onnx

from eval_tuner.onnx_tests.verdicts import VERDICTS, Outcome
from scripting.places import ROOT
from scripting.tables import markdown_table
from sureshot import _child
from sureshot._compile import source_of

DOCS = ROOT / "docs/operators.md"
HEADING = "## Conformance\n"


def standard_operators() -> dict[str, bool]:
    """Each operator that the onnx package defines, and whether the compiler knows it."""
    return {
        _full_name(schema.domain, schema.name): _is_known(schema) for schema in onnx.defs.get_all_schemas()
    }


def _full_name(domain: str, name: str) -> str:
    return f"{domain}.{name}" if domain else name


def _is_known(schema: onnx.defs.OpSchema) -> bool:
    node = onnx.NodeProto(op_type=schema.name, domain=schema.domain)
    model = onnx.helper.make_model(onnx.GraphProto(name="probe", node=[node]))
    return bool(json.loads(_child.outline(source_of(model)))["knows_operators"])


def verdict_table(outcomes: Sequence[Outcome]) -> str:
    counts = Counter[str](outcome.verdict for outcome in outcomes)
    return markdown_table(["suite", *VERDICTS], [["node", *(str(counts[verdict]) for verdict in VERDICTS)]])


def report(outcomes: Sequence[Outcome]) -> str:
    """The last section of docs/operators.md."""
    passes: dict[str, list[bool]] = defaultdict(list)
    for outcome in outcomes:
        node, *others = outcome.case.model.graph.node
        if not others:
            passes[_full_name(node.domain, node.op_type)].append(outcome.verdict == "passes")

    whole, partial, untested, refused = (list[str]() for _ in range(4))
    for name, is_known in sorted(
        standard_operators().items(), key=lambda item: ("." in item[0], item[0].lower())
    ):
        if not is_known:
            refused.append(name)
        elif not passes[name]:
            untested.append(name)
        elif all(passes[name]):
            whole.append(name)
        else:
            partial.append(f"{name} ({sum(passes[name])} of {len(passes[name])})")
    groups = {
        "supported; all their tests pass": whole,
        "supported; some of their tests pass": partial,
        "supported; ONNX has no test": untested,
        "refused": refused,
    }
    return "\n".join(
        [
            HEADING,
            "`eval_tuner/conformance.py --write` generates this section from "
            f"onnx {onnx.__version__}. Each test has its own tolerance.\n",
            verdict_table(outcomes),
            "\n| Status | Operators |\n|---|---|",
            *(f"| {group} | {', '.join(names)} |" for group, names in groups.items() if names),
            "",
        ]
    )
