"""The scripts' tables."""

from scripting.tables import markdown_table


def test_tables_are_markdown_and_keep_their_digits():
    assert markdown_table(["network", "ms"], [["bert", "286.0"], ["007", "1.0e-05"]]).splitlines() == [
        "| network   |      ms |",
        "|:----------|--------:|",
        "| bert      |   286.0 |",
        "| 007       | 1.0e-05 |",
    ]
