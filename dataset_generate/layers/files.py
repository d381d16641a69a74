"""The prior's file: JSON in xz, with each network's layers and counts. docs/training.md has the keys."""

import json
import lzma
from collections import Counter
from pathlib import Path
from typing import Any

import sureshot
from scripting.places import ROOT, SAMPLED
from sureshot.tuner._kernel import canonical
from sureshot.tuner._layer import Layer

Networks = dict[str, Counter[Layer]]

FORMAT_VERSION = 2
XZ_MAGIC = b"\xfd7zXZ\0"
MOST_LAUNCHES = 2**63

SHIPPED_PRIOR = ROOT / "dataset_generate/prior.json.xz"
QUANTIZED_PRIOR = ROOT / "dataset_generate/prior-quantized.json.xz"
OWN_PRIOR = SAMPLED / "prior.json.xz"


def own_priors() -> list[Path]:
    """The user's prior in its default place, if there is one: that of format 2, or else that of format 1."""
    return [path for path in (OWN_PRIOR, SAMPLED / "prior.csv") if path.exists()][:1]


def write_networks(path: Path, networks: Networks) -> None:
    """Replaces the file in one step, so that a failure leaves the old one."""
    listed = {
        name: [{"count": count, "kernel": json.loads(layer.text)} for layer, count in layers.items()]
        for name, layers in networks.items()
    }
    text = json.dumps({"version": FORMAT_VERSION, "networks": listed}, separators=(",", ":"))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    try:
        partial.write_bytes(lzma.compress(text.encode()))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_networks(path: Path) -> Networks:
    """Of either version, whatever the file's name."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise sureshot.Error(f"{path}: {error.strerror}") from error
    if not content.startswith(XZ_MAGIC):
        from dataset_generate.layers.migration import read_csv  # it loads onnx

        return read_csv(path, content)
    try:
        return _parse(json.loads(lzma.decompress(content)))
    except (lzma.LZMAError, ValueError, TypeError, KeyError, RecursionError) as error:
        complaint = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise sureshot.Error(f"{path}: not a prior: {complaint}") from error


def _parse(fields: dict[str, Any]) -> Networks:
    if fields["version"] > FORMAT_VERSION:
        raise ValueError(f"it has format version {fields['version']}, from a newer Sureshot")
    networks: Networks = {}
    for name, entries in dict(fields["networks"]).items():
        for entry in entries:
            if not 1 <= entry["count"] < MOST_LAUNCHES:
                raise ValueError(f"{entry['count']} is no count of launches")
            networks.setdefault(name, Counter())[Layer(canonical(entry["kernel"]))] += entry["count"]
    return networks
