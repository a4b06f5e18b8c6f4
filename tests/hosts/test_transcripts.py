import json
import re
import shutil
import sqlite3
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest
import zstandard

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.hosts.base import transcripts
from atlaso.system import paths
from tests.hosts.sessions import write_database
from tests.support.payloads import PAYLOADS, recorded

PROMPT, REPLY, PROJECT = "Fix the greeting in a.txt", "Changed the greeting.", "/home/dev/project"
PLACES = {
    "claude-code": ".claude/projects/-home-dev-project/221d9df3.jsonl",
    "codex": ".codex/sessions/2026/12/25/rollout-2026-12-25T10-28-37-01a2acbe.jsonl",
    "cursor": ".cursor/projects/home-dev-project/agent-transcripts/3f1c9a52/3f1c9a52.jsonl",
    "cline": ".cline/data/sessions/17/17.messages.json",
    "gemini": ".gemini/tmp/project/chats/session-2026-12-25T10-31-cef8a5a2.jsonl",
}
IN_LINES = [tool for tool in PLACES if tool != "cline"]


def place(home, tool, name=None):
    path = home / (name or PLACES[tool])
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(PAYLOADS / tool / f"transcript{path.suffix}", path)
    return path


def read(tool, path, start=0):
    return list(hosts.load(tool).read_transcript(str(path), start))


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("tool", PLACES)
def test_a_transcript_is_found_and_gives_only_what_was_said_with_its_date(tool, temporary_home):
    path = place(temporary_home, tool)
    assert list(hosts.load(tool).find_transcripts({"HOME": str(temporary_home)})) == [str(path)]
    turns = read(tool, path)
    later = [("Thanks", "Welcome.")] if tool == "claude-code" else []
    assert [(turn.prompt, turn.reply) for turn in turns] == [(PROMPT, REPLY), *later]
    assert turns[0].at == pytest.approx(1_798_194_600, abs=300)


@pytest.mark.parametrize("tool", ["claude-code", "codex"])
def test_a_transcript_names_a_turn_as_the_hooks_do(tool, temporary_home):
    past = read(tool, place(temporary_home, tool))[0]
    live = hosts.load(tool).parse("UserPromptSubmit", recorded(tool, "UserPromptSubmit"))
    assert (past.session, past.turn, past.workspace) == (live.session, live.turn, live.workspace)


@pytest.mark.parametrize("tool", PLACES)
def test_a_bom_crlf_and_blank_lines_read_like_the_clean_file(tool, temporary_home):
    path = place(temporary_home, tool)
    clean = read(tool, path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read(tool, path) == clean


@pytest.mark.parametrize("tool", IN_LINES)
def test_damaged_and_unfinished_lines_are_skipped(tool, temporary_home):
    path = place(temporary_home, tool)
    clean = read(tool, path)
    with path.open("ab") as file:
        file.write(b'\n\xff\xfe"message"\n["message", "event_msg"]\n{"type": "user", "message": {"content": "cut o')
    assert read(tool, path) == clean


def test_reading_from_an_offset_gives_the_turns_that_begin_after_it(temporary_home):
    path = place(temporary_home, "claude-code")
    content = path.read_bytes()
    row = content.rfind(b"\n", 0, content.index(b'"Thanks"}')) + 1
    assert [turn.prompt for turn in read("claude-code", path, row)] == ["Thanks"]
    assert [turn.prompt for turn in read("claude-code", path, len(content) // 2)] == ["Thanks"]
    assert read("claude-code", path, row + 1) == read("claude-code", path, len(content) * 2) == []


def test_a_reply_to_the_hosts_own_prompt_is_not_given_to_the_user_before_it(tmp_path):
    feedback, notification, typed = transcripts.rows(str(PAYLOADS / "claude-code/transcript.extra-user-rows.jsonl"))

    def answer(text):
        return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}

    rows = [typed, answer("First."), feedback, answer("Last."), notification, answer("The agent ended.")]
    assert [(t.prompt, t.reply) for t in read("claude-code", jsonl(tmp_path / "s.jsonl", rows))] == [
        ("hello there", "Last.")
    ]


def test_older_codex_rows_are_read_and_a_subagents_transcript_is_not(tmp_path):
    rows = [
        {"type": "event_msg", "payload": {"type": "user_message", "message": PROMPT}},
        {"type": "event_msg", "payload": {"type": "agent_message", "message": REPLY}},
    ]
    for source, expected in (("cli", [("s", PROMPT, REPLY)]), ({"subagent": "review"}, [])):
        meta = {"type": "session_meta", "payload": {"id": "s", "source": source}}
        assert [turn[:3] for turn in read("codex", jsonl(tmp_path / "rollout.jsonl", [meta, *rows]))] == expected


def test_cursors_workspace_is_worked_out_from_its_folder_name_unless_two_would_fit(temporary_home, tmp_path):
    workspace = tmp_path / "my shop" / "web.app"
    workspace.mkdir(parents=True)
    slug = re.sub("[^A-Za-z0-9]+", "-", str(workspace)).strip("-")
    path = place(temporary_home, "cursor", f".cursor/projects/{slug}/agent-transcripts/c1/c1.jsonl")
    assert [(turn.session, turn.workspace) for turn in read("cursor", path)] == [("c1", str(workspace))]
    (tmp_path / "my-shop-web" / "app").mkdir(parents=True)
    assert read("cursor", path)[0].workspace is None


def test_cursors_time_zone_counts(temporary_home):
    path = place(temporary_home, "cursor")
    utc = read("cursor", path)[0].at
    path.write_text(path.read_text().replace("10:30 AM (UTC)", "4:00 PM (UTC+5:30)"))
    assert read("cursor", path)[0].at == utc


def test_cline_and_gemini_name_the_workspace_in_a_file_nearby(temporary_home):
    cline, gemini = place(temporary_home, "cline"), place(temporary_home, "gemini")
    shutil.copy(PAYLOADS / "cline/session-manifest.json", cline.with_name("17.json"))
    (gemini.parent.parent / ".project_root").write_text(PROJECT + "\n")
    assert read("cline", cline)[0].workspace == read("gemini", gemini)[0].workspace == PROJECT


def test_geminis_older_single_document_is_read(tmp_path):
    messages = [{"id": "1", "type": "user", "content": PROMPT}, {"id": "2", "type": "gemini", "content": REPLY}]
    path = tmp_path / "session-1.json"
    path.write_text(json.dumps({"sessionId": "s", "messages": messages}, indent=2))
    assert [turn[:3] for turn in read("gemini", path)] == [("s", PROMPT, REPLY)]


def test_opencodes_history_is_a_database(tmp_path):
    tables, path = recorded("opencode", "transcript"), tmp_path / "opencode.db"
    write_database(path, tables, PROJECT)
    session = tables["message"][0]["session_id"]
    assert [turn[:5] for turn in read("opencode", path)] == [
        (session, PROMPT, REPLY, tables["message"][0]["id"], PROJECT)
    ]
    path.write_text("not a database")
    with pytest.raises(BadInput, match=r"opencode\.db"):
        read("opencode", path)


@pytest.mark.parametrize("tool", ["claude-code", "cline"])
def test_a_large_transcript_takes_little_memory(tool, tmp_path):
    message = {"role": "user", "content": "word " * 4_000}
    path = tmp_path / "large.json"
    if tool == "cline":
        path.write_text(json.dumps({"messages": [message] * 1_000}))
    else:
        jsonl(path, [{"type": "user", "message": message}] * 1_000)
    host = hosts.load(tool)
    tracemalloc.start()
    turns = sum(1 for _ in host.read_transcript(str(path)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert turns == 1_000
    assert peak < path.stat().st_size / 10


def test_a_row_past_the_limit_is_skipped_and_the_rest_read(tmp_path):
    path = jsonl(tmp_path / "rows.jsonl", [{"n": 1}, {"image": "x" * transcripts.MAX_ROW}, {"n": 2}])
    assert list(transcripts.rows(str(path))) == [{"n": 1}, {"n": 2}]


def test_a_packed_rollout_reads_like_the_plain_one_and_a_damaged_one_is_named(temporary_home):
    plain = place(temporary_home, "codex")
    turns, packed = read("codex", plain), plain.with_suffix(".jsonl.zst")
    packed.write_bytes(zstandard.compress(plain.read_bytes()))
    plain.unlink()
    assert list(hosts.load("codex").find_transcripts({"HOME": str(temporary_home)})) == [str(packed)]
    assert read("codex", packed) == turns
    packed.write_bytes(b"not packed")
    with pytest.raises(BadInput, match=r"\.zst"):
        read("codex", packed)


def key_values(path, table, values):
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE {table} (key TEXT UNIQUE, value BLOB)")
        database.executemany(f"INSERT INTO {table} VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()])


def test_cursors_older_chats_are_read_from_the_editors_database_unless_they_have_a_transcript(temporary_home):
    settings = Path(paths.app_config({"HOME": str(temporary_home)})) / "Cursor/User"
    said = [{"type": 1, "text": PROMPT, "createdAt": "2026-01-02T03:04:05Z"}, {"type": 2, "text": REPLY}]
    chats = {
        "composerData:a": {"fullConversationHeadersOnly": [{"bubbleId": "z"}, {"bubbleId": "gone"}, {"bubbleId": "b"}]},
        "bubbleId:a:z": said[0],
        "bubbleId:a:b": said[1],
        "composerData:empty": None,
        "composerData:inline": {"conversation": said},
        "composerData:3f1c9a52": {"conversation": said},
    }
    key_values(database := settings / "globalStorage/state.vscdb", "cursorDiskKV", chats)
    listed = {"composer.composerData": {"allComposers": [{"composerId": "a"}]}}
    key_values(settings / "workspaceStorage/9/state.vscdb", "ItemTable", listed)
    (settings / "workspaceStorage/9/workspace.json").write_text('{"folder": "file:///work/my%20shop"}')
    place(temporary_home, "cursor")
    assert str(database) in hosts.load("cursor").find_transcripts({"HOME": str(temporary_home)})
    assert [turn[:6] for turn in read("cursor", database)] == [
        ("a", PROMPT, REPLY, None, "/work/my shop", 1767323045),
        ("inline", PROMPT, REPLY, None, None, 1767323045),
    ]


def test_the_older_tasks_of_clines_extension_are_read(temporary_home):
    storage = Path(paths.app_config({"HOME": str(temporary_home)})) / "Code/User/globalStorage/saoudrizwan.claude-dev"
    shown = [("text", PROMPT), ("api_req_started", "{}"), ("completion_result", REPLY), ("user_feedback", "Use tabs")]
    files = {
        "tasks/17/ui_messages.json": [{"ts": 17, "type": "say", "say": say, "text": text} for say, text in shown],
        "state/taskHistory.json": [{"id": "17", "cwdOnTaskInitialization": PROJECT}],
    }
    for name, content in files.items():
        (storage / name).parent.mkdir(parents=True)
        (storage / name).write_text(json.dumps(content))
    (path,) = hosts.load("cline").find_transcripts({"HOME": str(temporary_home)})
    assert [(t.prompt, t.reply, t.workspace) for t in read("cline", path)] == [
        (PROMPT, REPLY, PROJECT),
        ("Use tabs", "", PROJECT),
    ]


def test_opencode_2_keeps_version_1s_tables_and_each_session_is_read_once(tmp_path):
    tables, path = recorded("opencode", "transcript"), tmp_path / "opencode.db"
    write_database(path, tables, PROJECT)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE session_v2 AS SELECT * FROM session")
        database.execute("CREATE TABLE session_message (id, session_id, type, seq, time_created, data)")
        assert [turn.prompt for turn in read("opencode", path)] == [PROMPT]
        rows = [("user", {"text": "Again"}), ("assistant", {"content": [{"type": "text", "text": REPLY}]})]
        for seq, (role, data) in enumerate(rows):
            database.execute(
                "INSERT INTO session_message SELECT ?, id, ?, ?, 1, ? FROM session", (seq, role, seq, json.dumps(data))
            )
    assert [(turn.prompt, turn.reply) for turn in read("opencode", path)] == [("Again", REPLY)]
    assert list(hosts.load("opencode").read_transcript(str(path), 0, "another")) == []
