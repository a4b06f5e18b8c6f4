"""The table in the docs that says what works in each tool."""

import re
from pathlib import Path

PAGE = Path(__file__).parent.parent.parent / "docs/tools/README.md"


def _what_works():
    return PAGE.read_text(encoding="utf-8").partition("## What works")[2].partition("\n## ")[0]


def table():
    """Each tool's cells, by the column's heading."""
    lines = [line for line in _what_works().splitlines() if line.startswith("|")]
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {re.match(r"\[(.+)\]", row[0])[1]: dict(zip(headings, row, strict=True)) for row in rows}


def documented(tool, feature):
    """Says whether the page promises this feature in this tool."""
    assert f"**{feature}**" in _what_works()
    return feature not in re.findall(r"\w+", table()[tool]["Lacks"])
