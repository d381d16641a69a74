"""The prior's file: CSV, with a row for each distinct layer of a network. An empty cell means the default."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import Any

import sureshot
from dataset_generate.layer import WINDOWS, Kind, Layer, Padding
from dataset_generate.steps import STEPS

COLUMNS = ("network", "count", *(field.name for field in fields(Layer)))
LARGEST_SIZE = 2**31 - 1

# A spreadsheet takes a cell that starts with one of these for a formula, unless an apostrophe comes first.
ESCAPED_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


@dataclass(frozen=True)
class Row:
    network: str
    count: int  # launches in one run of the network
    layer: Layer


def write_table(path: Path, rows: Iterable[Row]) -> None:
    """Replaces the file in one step, so that a failure leaves the old one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            file.write(_line(COLUMNS))
            file.writelines(_line(_cells(row)) for row in rows)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _line(cells: Iterable[str]) -> str:
    # The writer quotes only the line breaks that its terminator has, so it must keep both until here.
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow(cells)
    return text.getvalue().removesuffix("\r\n") + "\n"


def _cells(row: Row) -> list[str]:
    cells = ["'" * row.network.startswith(ESCAPED_STARTS) + row.network, str(row.count)]
    for field in fields(Layer):
        value = getattr(row.layer, field.name)
        cells.append(
            "" if value == field.default else " ".join(value) if isinstance(value, tuple) else str(value)
        )
    return cells


def read_table(path: Path) -> list[Row]:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise sureshot.Error(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise sureshot.Error(f"{path}:{line}: the text is not UTF-8") from error

    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    lines = (cells for cells in reader if any(cell.strip() for cell in cells))
    try:
        if tuple(cell.strip() for cell in next(lines, ())) != COLUMNS:
            raise ValueError(f"a table of layers starts with the line {','.join(COLUMNS)}")
        return [_parse_row(cells) for cells in lines]
    except (ValueError, csv.Error) as error:
        raise sureshot.Error(f"{path}:{max(reader.line_num, 1)}: {error}") from error


def _parse_row(cells: list[str]) -> Row:
    if len(cells) != len(COLUMNS):
        raise ValueError(f"the row has {len(cells)} cells, not {len(COLUMNS)}")
    network = cells[0].removeprefix("'")
    if not network:
        raise ValueError("the row names no network")
    values = {
        column: _parse_cell(column, cell.strip())
        for column, cell in zip(COLUMNS[1:], cells[1:], strict=True)
        if cell.strip() or column in ("count", "kind")
    }
    count = values.pop("count")
    layer = Layer(**values)
    _check(layer)
    return Row(network, count, layer)


def _parse_cell(column: str, cell: str) -> Any:
    def one_of(names: Iterable[str], name: str) -> str:
        if name not in list(names):
            raise ValueError(f'{column} has "{name}", which is none of {", ".join(names)}')
        return name

    choices: dict[str, type[StrEnum]] = {"kind": Kind, "padding": Padding}
    if column in choices:
        return choices[column](one_of(choices[column], cell))
    if column in ("prologue", "epilogue"):
        return tuple(one_of(STEPS, step) for step in cell.split())
    least = 0 if column.endswith("_gap") else 1
    if not (cell.isdecimal() and least <= int(cell) <= LARGEST_SIZE):
        raise ValueError(f'{column} is "{cell}", not a whole number from {least} to {LARGEST_SIZE}')
    return int(cell)


def _check(layer: Layer) -> None:
    if layer.channels % layer.groups:
        raise ValueError(f"{layer.channels} channels do not divide into {layer.groups} groups")
    if layer.kind is Kind.CONV and layer.filters % layer.groups:
        raise ValueError(f"{layer.filters} filters do not divide into {layer.groups} groups")
    if layer.kind not in (Kind.CONV, *WINDOWS) and layer.reach != (1, 1):
        raise ValueError(f"a layer of kind {layer.kind} has no window")
    if min(layer.output_sides) < 1:
        raise ValueError(f"the window does not fit into {layer.height} x {layer.width} pixels")
    if layer.kind is Kind.MAP and not layer.epilogue:
        raise ValueError("a map needs an epilogue")
