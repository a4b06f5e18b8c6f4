import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.transfer import jsonl
from tests.support.invented import github_token
from tests.support.sandbox import Sandbox, notes

PNPM = "We decided that this repo always uses pnpm for installs."
CLEAN = '{"text": "Café opens at 9", "tags": ["a"]}\n{"text": "Tabs", "scope": "personal", "stated_at": "2026-01-31"}\n'


def read(content):
    content = content if isinstance(content, bytes) else content.encode()
    return list(jsonl.read(io.BufferedReader(io.BytesIO(content)), jsonl.Defaults("project", "shop", None, ())))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n"),
        CLEAN.rstrip(),
        CLEAN.replace('"text"', '"Text"').replace("personal", "Personal").replace("stated_at", "Stated At"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved):
    assert read(saved) == read(CLEAN)
    assert [item["text"] for item in read(saved)] == ["Café opens at 9", "Tabs"]


json_values = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=3)
FIELDS = ["kind", "scope", "project", "tags", "bank", "stated_at", "client_id", "tool", "session", "replaced_by"]


@given(st.dictionaries(st.sampled_from(["text", *FIELDS]), json_values), st.binary(max_size=30))
def test_no_line_can_stop_the_ones_after_it(fields, noise):
    found = read(b"\n".join([json.dumps({"text": "x", **fields}).encode(), noise, b'{"text": "last"}']))
    assert found[-1]["text"] == "last"


def test_a_bad_line_is_reported_by_number_and_the_rest_go_in_once(shell):
    lines = ['{"text": "First"}', "", "{oops", '{"text": "x", "stated_at": "last week"}', '{"text": "Second"}']
    (shell.folder / "in.jsonl").write_text("\n".join(lines))
    assert "Would import 2 memories" in shell.run("import", "in.jsonl", "--dry-run", check=False).stdout
    assert shell.texts("recent") == []
    complaint = shell.refusal("import", "in.jsonl")
    assert "line 3: it is not JSON" in complaint and 'line 4: "stated_at" must be' in complaint
    shell.run("forget", shell.json("recall", "First")[0]["id"])
    again = shell.run("import", "in.jsonl", check=False).stdout
    assert again == "Imported 0 memories; 1 already known; 1 left out as forgotten.\n"
    assert shell.texts("recent") == ["Second"]


def test_an_export_carries_everything_to_another_machine(box, tmp_path):
    box.setup("claude-code")
    chat = box.chat(ATLASO_TAGS="team")
    chat.turn("We decided that this repo always uses npm for installs.")
    chat.send("PostToolUse.shell")
    chat.turn("We switched from npm to pnpm for installs.")
    box.run("rules", "add", "--personal", "No <b>bold</b> *claims*\u2028here", ATLASO_BANK="work")
    before = box.memories()
    assert {record["kind"] for record in before} == {"note", "rule", "observation", "episode"}
    assert any(record["replaced_by"] for record in before)
    box.run("export", tmp_path / "all.jsonl")
    with Sandbox(tmp_path / "other") as other:
        other.run("import", tmp_path / "all.jsonl")
        after = other.memories()
    assert {r["id"]: r | {"created_at": ""} for r in after} == {r["id"]: r | {"created_at": ""} for r in before}

    box.run("export", tmp_path / "all.md")
    markdown = (tmp_path / "all.md").read_text()
    assert "## Personal (bank work)" in markdown and r"No \<b\>bold\</b\> \*claims\* here" in markdown


def test_earlier_chats_are_learned_with_their_dates_once_and_not_after_a_forget(box):
    token, project = github_token(), box.project()
    transcript = box.home / ".claude/projects/shop/old.jsonl"
    transcript.parent.mkdir(parents=True)
    row = {"type": "user", "sessionId": "old", "cwd": str(project), "timestamp": "2025-03-04T05:06:07Z"}
    prompts = [PNPM, "thanks", f"We always publish releases of this repo with {token} from CI."]
    transcript.write_text("".join(json.dumps({**row, "message": {"content": text}}) + "\n" for text in prompts))

    box.setup("claude-code")
    assert "Would import 4 memories" in box.run("import", "--from", "claude-code", "--dry-run").stdout
    assert box.memories() == []
    box.run("import", "--from", "claude-code")
    first, second = notes(box.memories())
    assert (first["text"], first["stated_at"]) == (PNPM, "2025-03-04T05:06:07.000Z")
    assert (first["tool"], first["project"]) == ("claude-code", "git.example.test/acme/shop")
    assert box.files_holding(token) == [transcript]
    box.run("forget", first["id"])
    box.run("import", "--from", "claude-code")
    assert notes(box.memories()) == [second]
