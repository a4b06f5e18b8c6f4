"""The files are invented, in the layouts that the programs' sources and public samples show."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from atlaso.errors import BadInput
from atlaso.transfer import other_memories


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def read(tool, home):
    skipped = []
    found = list(other_memories.of_tool(tool, {"HOME": str(home), "USERPROFILE": str(home)}, skipped.append))
    assert all(memory.details["loaded_by"] == [tool] for memory in found)
    return [(memory.text, memory.folder, memory.details["type"]) for memory in found], skipped


def test_claude_codes_topic_files_are_read_and_its_index_is_not(tmp_path):
    (shop := tmp_path / "my_work" / "web-shop.v2").mkdir(parents=True)
    folder = tmp_path / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(shop)) / "memory"
    write(folder / "MEMORY.md", "# Memory\n\n- [Mocks](mocks.md) — no mocks\n- Staging is on 6543.\n")
    write(
        folder / "mocks.md",
        "---\nname: mocks\nmetadata:\n  type: feedback\n---\nNo mocks.\n\n**Why:** they hid a bug.\n",
    )
    write(tmp_path / ".claude/projects/-gone/memory/MEMORY.md", "- Lost.\n")
    found, skipped = read("claude-code", tmp_path)
    assert found == [
        ("Staging is on 6543.", str(shop), "decision"),
        ("No mocks. Why: they hid a bug.", str(shop), "convention"),
    ]
    assert len(skipped) == 1 and "-gone" in skipped[0]


def test_codexs_lessons_go_to_their_folder_and_its_profile_to_the_user(tmp_path):
    write(
        tmp_path / ".codex/memories/MEMORY.md",
        "# Task Group: checkout\nscope: the cart\napplies_to: cwd=/srv/my shop; reuse_rule=here\n\n## Task 1: fix\n\n"
        "### keywords\n\n- cart, vat\n\n## Failures and how to do differently\n\n- Round VAT per line. [Task 1]\n\n"
        "# Task Group: nowhere\napplies_to: cwd=several\n\n## Reusable knowledge\n\n- A client's secret plan.\n",
    )
    write(
        tmp_path / ".codex/memories/memory_summary.md",
        "## User preferences\n\n- Terse.\n\n## What's in Memory\n\n- cart\n",
    )
    found, skipped = read("codex", tmp_path)
    assert found == [("Round VAT per line.", "/srv/my shop", "gotcha"), ("Terse.", None, "preference")]
    assert len(skipped) == 1 and "nowhere" in skipped[0]


def test_geminis_saved_facts_are_read_and_the_users_instructions_are_not(tmp_path):
    write(tmp_path / ".gemini/GEMINI.md", "# Mine\n\n- Be brief.\n\n## Gemini Added Memories\n- The user likes uv.\n")
    write(tmp_path / ".gemini/tmp/shop/.project_root", "/srv/shop\n")
    write(tmp_path / ".gemini/tmp/shop/memory/MEMORY.md", "- Deploy with Kamal.\n")
    assert read("gemini", tmp_path)[0] == [
        ("The user likes uv.", None, "preference"),
        ("Deploy with Kamal.", "/srv/shop", "decision"),
    ]


def test_claude_mems_lessons_are_read_for_folders_that_are_known(tmp_path):
    (shop := tmp_path / "shop").mkdir()
    rows = [
        ("shop", "decision", "Chose SQS", ["Nobody runs brokers."], [], [str(shop / "queue.py"), "/etc/hosts"]),
        ("shop/spike", "bugfix", "Retries double charge", ["Send a key."], ["gotcha"], []),
        ("shop", "change", "Renamed a file", [], ["what-changed"], []),
        ("shop", "sensitive", "A salary", [], ["gotcha"], []),
        ("blog", "decision", "Chose Hugo", [], [], []),
    ]
    with closing(sqlite3.connect(tmp_path / "mem.db")) as db, db:
        db.execute(
            "CREATE TABLE observations (project, type, title, facts, concepts, files_modified, created_at_epoch)"
        )
        db.executemany(
            "INSERT INTO observations VALUES (?, ?, ?, ?, ?, ?, 1760000000000)",
            [(*r[:3], *map(json.dumps, r[3:])) for r in rows],
        )
    skipped, env = [], {"HOME": str(tmp_path)}
    found = list(other_memories.of_claude_mem(str(tmp_path / "mem.db"), [str(shop)], env, skipped.append))
    assert [(m.text, m.at, m.details["files"]) for m in found] == [
        ("Chose SQS; Nobody runs brokers.", 1760000000, ["queue.py"]),
        ("Retries double charge; Send a key.", 1760000000, []),
    ]
    assert len(skipped) == 1 and "blog" in skipped[0]


def test_another_file_is_no_claude_mem_database(tmp_path):
    write(tmp_path / "mem.db", "text")
    with pytest.raises(BadInput, match="claude-mem database"):
        list(other_memories.claude_mem_lessons(str(tmp_path / "mem.db")))
