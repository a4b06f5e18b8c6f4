from atlaso.client.public import Found
from atlaso.mcp import answers
from atlaso.records import record_of
from tests.support.brain import item


def test_index_rows_show_where_records_that_begin_alike_differ():
    start = "Ran `uv run --frozen pytest -q --tb=short packages/storefront/tests/integration/"
    texts = [f"{start}test_{name}.py`{end}" for name in ("cart", "tax") for end in ("", ", which failed")]
    index = answers.index(Found([record_of(item(text, kind="observation")) for text in texts]))
    rows = [line.partition(" ")[2] for line in index.splitlines() if "Ran" in line]
    assert len(set(rows)) == 4 and all(row.startswith("Ran `uv run") and len(row) <= 56 for row in rows)
    assert "cart" in rows[0] and "failed" in rows[1] and "tax" in rows[2]
