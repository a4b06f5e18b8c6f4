"""The table in the docs that says what works in each tool."""

import re
from pathlib import Path

PAGE = Path(__file__).parent.parent.parent / "docs/tools/README.md"


def table():
    """Each tool's cells, by the column's heading."""
    lines = PAGE.read_text(encoding="utf-8").partition("## What works")[2].strip().partition("\n\n")[0].splitlines()
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|"))
    return {re.search(r"\((.+)\.md\)", row[0])[1]: dict(zip(headings, row, strict=True)) for row in rows}


def documented(tool, column):
    return table()[tool][column].startswith("yes")
