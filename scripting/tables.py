"""Tables for the terminal and the manual."""

from collections.abc import Sequence

from tabulate import tabulate


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column holds names, the others numbers, which keep the digits that they are given."""
    return tabulate(rows, header, "pipe", disable_numparse=True, colglobalalign="right", colalign=["left"])
