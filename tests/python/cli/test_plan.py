"""`sureshot plan`, as a user meets it."""

import csv
import itertools
import random
import subprocess
from pathlib import Path

import pytest

from helpers.cli import COMMAND
from helpers.places import SHARED

pytestmark = pytest.mark.usefixtures("in_empty_folder")

DATA = SHARED / "data/minimalloc"

HEADER = "id,lower,upper,size\n"
PLAIN = HEADER + "a,0,3,1024\nb,3,9,1024\nc,0,9,512\n"
PLANNED = "id,lower,upper,size,offset\na,0,3,1024,0\nb,3,9,1024,0\nc,0,9,512,1024\n"
# Needs 5 bytes, though no more than 4 are ever live.
KNOT = HEADER + "a,0,1,2\nb,0,2,2\nc,1,3,1\nd,1,4,1\ne,2,3,1\nf,2,4,1\ng,3,5,2\nh,4,5,2\n"


def plan(text: str | bytes, *options: str, status: int = 0) -> subprocess.CompletedProcess[str]:
    Path("in.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    arguments = [COMMAND, "plan", "in.csv", "-o", "out.csv", *options]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result


def refusal(text: str | bytes, *options: str, status: int = 1) -> str:
    """The message of a command that must fail and leave an earlier result as it was."""
    Path("out.csv").write_text("earlier")
    message = plan(text, *options, status=status).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.csv"]
    assert Path("out.csv").read_text() == "earlier"
    return message


def column(name: str) -> list[str]:
    with open("out.csv", newline="", encoding="utf-8") as file:
        return [row[name] for row in csv.DictReader(file)]


def checked_height() -> int:
    boxes = list(zip(*(map(int, column(name)) for name in ("lower", "upper", "offset", "size")), strict=True))
    for (lower, upper, offset, size), (lower2, upper2, offset2, size2) in itertools.combinations(boxes, 2):
        assert upper <= lower2 or upper2 <= lower or offset + size <= offset2 or offset2 + size2 <= offset
    assert all(offset >= 0 for _, _, offset, _ in boxes)
    return max(offset + size for _, _, offset, size in boxes)


def test_writes_the_table_with_offsets() -> None:
    result = plan(PLAIN)
    assert Path("out.csv").read_text() == PLANNED
    assert result.stdout == "out.csv: 3 buffers, height 1536 bytes, lower bound 1536 (optimal)\n"
    assert result.stderr == ""


def test_a_table_may_be_empty() -> None:
    plan(HEADER, "--capacity", "0")
    assert Path("out.csv").read_text() == "id,lower,upper,size,offset\n"


def test_times_have_64_bits() -> None:
    plan(f"{HEADER}a,{-(2**63)},{2**62 + 1},8\nb,{2**62},{2**62 + 2},8\nc,{2**62 + 1},{2**63 - 1},8\n")
    assert checked_height() == 16


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.rstrip(),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        "\t" + PLAIN.replace(",", "\t\t").replace("\n", "\n\t"),
        PLAIN.replace("512\n", ' "512" '),
        '"Buffers of the net\n' + PLAIN,
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Buffers, by layer;;;\n;;;\n" + PLAIN.replace(",", ";"),
        "\n" + PLAIN.replace("\n", "\n,,,\n\n"),
        PLAIN.replace("\n", ",,\n"),
        PLAIN.replace("1024", "1024.0").replace("512", '"512,00"'),
        '"SIZE","Upper","Id","Lower"\n"1024","3","a","0"\n1024,9,b,3\n512,9,c,0\n',
        "buffer_id,start,end,size\na,0,2,1024\nb,3,8,1024\nc,0,8,512\n",
        "id,lower,upper,size,alignment,gaps,hint,offset\na,0,3,1024,1,,,\nb,3,9,1024,,,,\nc,0,9,512,1,,,\n",
    ],
)
def test_reads_other_spellings(text: str) -> None:
    plan(text)
    assert Path("out.csv").read_bytes() == PLANNED.encode()


@pytest.mark.parametrize(
    "size", ['"1,024"', "1.024", "1.000", "1E+06", "1 024", "0x10", "4 KiB", "1.5", "#REF!"]
)
def test_refuses_numbers_that_are_not_plain(size: str) -> None:
    assert 'in.csv: line 6: "size" is "' in refusal(f"{PLAIN}\nd,0,1,{size}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no line has the header"),
        ("a,0,1,8\n" + PLAIN, "line 1: expected the header"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        ("id,lower,size\n", 'line 1: there is no column "upper"'),
        ("id,lower,upper,size,Size\n", 'line 1: columns 4 ("size") and 5 ("Size")'),
        ("id,lower,upper,end,size\n", "both give the upper"),
        (PLAIN + "a,0,1,8\n", 'line 5: the id "a" is also on line 2'),
        (HEADER + "=a,0,1,8\n'=a,0,1,8\n", "is also on line 2"),
        (HEADER + "a,0,1,1,024\n", "line 2: the header has 4 fields, but this row has 5"),
        ("id,lower,upper,size,\na,0,1,1,024\n", 'line 2: "024" is in column 5, which has no name'),
        (HEADER + '"a\r\nb",0,1,8\nc,0,1\n', "line 4: the header has 4 fields"),
        (HEADER + '"a,0,1,8\nb,0,1,8\n', "line 2: a quote is never closed"),
        (HEADER + '"a"b,0,1,8\n', "line 2: text follows a closing quote"),
        (HEADER + '\r\r\n"a\rb",0,"1"",8\n', "line 5: a quote is never closed"),
        (PLAIN + "Total,3,21,2560\n", 'line 5: "Total" looks like a row of totals'),
        (HEADER + ",0,1,8\n", "line 2: the id is missing"),
        (HEADER + "a,0,,8\n", 'line 2: the "upper" is missing'),
        (HEADER + "a,0,1,-8\n", "line 2: the size -8 is negative"),
        (HEADER + "a,1,1,8\n", 'line 2: "a" is never live'),
        (f"{HEADER}a,0,{2**63},8\n", "does not fit in 64 bits"),
        (f"id,start,end,size\na,0,{2**63 - 1},8\n", "line 2: the time after the end"),
        (f"{HEADER}a,0,1,{2**62}\nb,0,1,{2**62}\n", "line 3: the sizes add up"),
        ("id,lower,upper,size,gaps\na,0,9,8,2-4\n", 'line 2: values in the column "gaps"'),
        ("id,lower,upper,size,hint\na,0,9,8,0\n", 'line 2: values in the column "hint"'),
        (PLANNED, 'line 2: values in the column "offset"'),
        ("id,lower,upper,size,alignment\na,0,1,8,0\n", "line 2: the alignment 0"),
        (
            "id,lower,upper,size,alignment\na,0,1,8,4\nb,0,1,8,8\n",
            "line 3: the alignment is 8, but 4 on line 2",
        ),
    ],
)
def test_refuses_with_the_line(text: str | bytes, message: str) -> None:
    assert message in refusal(text)


def test_honours_one_alignment_for_all() -> None:
    plan("id,lower,upper,size,alignment\na,0,1,10,64\nb,0,1,10,64\n", "--capacity", "74")
    assert column("offset") == ["0", "64"]
    assert column("alignment") == ["64", "64"]


def test_copies_other_columns_and_says_so() -> None:
    assert '"Layer" is copied' in plan('Layer,id,lower,upper,size\n"conv, 3x3",a,0,1,8\n').stderr
    assert column("Layer") == ["conv, 3x3"]


def test_a_field_without_quotes_may_hold_one() -> None:
    plan(HEADER + '5" disk,0,1,8\n"b",0,1,8\n')
    assert column("id") == ['5" disk', "b"]


def test_ids_stay_text() -> None:
    kept = ["007", "7", "-1", "a,b", "a;b", 'say "hi"', "two\nlines", " padded ", "层", "a=b"]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1"]
    quoted = [name.replace('"', '""') for name in kept + formulas]
    result = plan(HEADER + "".join(f'"{name}",0,1,8\n' for name in quoted))
    assert column("id") == kept + ["'" + name for name in formulas]
    assert "apostrophe" in result.stderr


def test_says_why_a_capacity_is_impossible() -> None:
    assert "proved impossible, since 4 bytes are live at once" in refusal(KNOT, "--capacity", "3")
    message = refusal(KNOT, "--capacity", "4")
    assert "proved impossible, since every plan needs 5" in message
    assert "best height found is 5 bytes" in message
    assert "(optimal)" in plan(KNOT).stdout


@pytest.mark.parametrize("capacity", ["-1", "1,024", "1e6", "1MiB", "0x10", str(2**63)])
def test_a_capacity_is_plain_digits(capacity: str) -> None:
    assert "plain digits" in refusal(PLAIN, f"--capacity={capacity}", status=2)


def test_plans_a_hundred_thousand_buffers_or_says_that_it_gave_up() -> None:
    rng = random.Random(0)
    rows = [(rng.randrange(1000), rng.randint(1, 300), rng.randint(1, 1000)) for _ in range(100_000)]
    text = HEADER + "".join(f"{i},{at},{at + life},{size}\n" for i, (at, life, size) in enumerate(rows))
    bound = plan(text).stdout.split()[-1]
    assert len(column("offset")) == len(rows)
    assert "the search gave up, so one may exist" in refusal(text, "--capacity", bound)


@pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data/minimalloc is not there")
@pytest.mark.parametrize("case", "ABCDEFGHIJK")
def test_minimalloc_cases_fit(case: str) -> None:
    text = (DATA / f"{case}.1048576.csv").read_text()
    plan(text, "--capacity", "1048576")
    assert checked_height() <= 1048576
    assert [line.rpartition(",")[0] for line in Path("out.csv").read_text().splitlines()] == text.splitlines()
