from importlib import resources

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlaso.errors import BadInput
from atlaso.hosts.cursor import rules_file
from atlaso.notes import markdown
from atlaso.transfer import documents

GUIDE = """---
description: ours
---
# AGENTS.md

@other.md

## Deploying

- Staging listens on port 6543.
- Never deploy on a **Friday**,
  nor before a holiday.
  - not even a hotfix

### Steps

1. Tag it.
2. Push the tag.

## Testing

Run the tests with:

```sh
# the quick ones
make check
```

<!-- a remark -->
| Folder | Holds |
|---|---|
| `api/` | routes |

<!-- atlaso:begin. -->
- A rule of ours.
<!-- atlaso:end -->
"""
ITEMS = [
    "Deploying: Staging listens on port 6543.",
    "Deploying: Never deploy on a Friday, nor before a holiday. not even a hotfix",
    "Deploying / Steps: 1. Tag it. 2. Push the tag.",
    "Testing: Run the tests with: `# the quick ones; make check`",
    "Testing: Folder: `api/`; Holds: routes",
]


def facts(root, name):
    return documents.Documents("shop", str(root), {"HOME": str(root / "home")}).facts_in(str(root / name))


@pytest.mark.parametrize(
    "saved",
    [
        GUIDE.encode(),
        GUIDE.encode("utf-8-sig"),
        GUIDE.encode("utf-16"),
        GUIDE.replace("\n", "\r\n").encode(),
        GUIDE.replace("\n- ", "\n* ").encode(),
        f"\n\n{GUIDE}".rstrip().encode(),
    ],
)
def test_a_document_is_read_item_by_item_under_its_headings(tmp_path, saved):
    (tmp_path / "guide.md").write_bytes(saved)
    assert [fact.text for fact in facts(tmp_path, "guide.md")] == ITEMS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("- Деньги храним в копейках".encode("cp1251"), "UTF-8"),
        (b"- a\n" * 300_000, "larger than 1 MB"),
        (b"# Memories\n\n## shop\n\n### Notes\n\n- 2026-01-31: a (`id`)\n", "JSON Lines"),
    ],
    ids=["cp1251", "huge", "export"],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "guide.md").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        facts(tmp_path, "guide.md")


def test_one_bad_character_costs_only_itself(tmp_path):
    (tmp_path / "guide.md").write_bytes(b"- The title is \xe7\xa5.\n- Use tabs.\n")
    assert [fact.text for fact in facts(tmp_path, "guide.md")] == ["The title is \ufffd.", "Use tabs."]


def test_a_private_passage_may_span_items(tmp_path):
    (tmp_path / "guide.md").write_text("- open\n<private>\n- one\n- two\n</private>\n- public\n")
    assert [fact.text for fact in facts(tmp_path, "guide.md")] == ["open", "public"]


def test_files_that_atlaso_wrote_have_nothing_to_learn_from(tmp_path):
    rules_file.refresh(str(tmp_path), "- [k3f9ab] (user): Answer in British English.")
    rules = tmp_path / ".cursor/rules"
    (rules / "atlaso-recall.mdc").write_bytes(resources.files("atlaso.hosts.cursor").joinpath("rule.mdc").read_bytes())
    (rules / "mine.mdc").write_text("- Leave files with `<!-- atlaso rewrites this file` alone.\n- Use tabs.\n")
    found = documents.instruction_files(str(tmp_path))
    assert [documents.count_items(path) for path in found] == [0, 0, 2]


@pytest.mark.parametrize(
    ("claude_md", "is_loaded"), [("- Other things.\n", False), ("See @AGENTS.md\n", True), ("- Use tabs.\n", True)]
)
def test_a_tool_loads_its_own_file_a_copy_and_what_that_imports(tmp_path, claude_md, is_loaded):
    (tmp_path / "AGENTS.md").write_text("- Use tabs.\n")
    (tmp_path / "CLAUDE.md").write_text(claude_md)
    (fact,) = facts(tmp_path, "AGENTS.md")
    assert {"codex", "cursor"} <= set(fact.details["loaded_by"])
    assert ("claude-code" in fact.details["loaded_by"]) is is_loaded


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(["\n", "\n\n", "# ", "- ", "1. ", "  ", "```", "a:", "b", "|a|\n|-|\n", "> ", "---"])))
def test_any_document_gives_single_lines(pieces):
    assert all(len(entry.in_context.splitlines()) == 1 for entry in markdown.entries("".join(pieces)))
