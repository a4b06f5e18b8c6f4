"""An import keeps a pause, however a transcript names its project, and says what it could not place."""

import hashlib
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from atlaso import hosts
from atlaso.hosts.base.events import Action
from atlaso.settings import Settings
from atlaso.store import pauses
from atlaso.transfer.history import items_in
from atlaso.transfer.places import Places
from tests.hosts.sessions import PAYLOADS, write_database
from tests.support.bench import bench

__all__ = ["bench"]

SHOP, LAB = "git.example.test/acme/shop", "git.example.test/secret/lab"
SAID, REPLY = "We always deploy this service with Kamal.", "The Nectarine launch is on 9 March."
OBSERVED = f"You watch a chat.\n\n<observed_from_primary_session>\n  <user_request>{SAID}</user_request>"


@pytest.fixture(autouse=True)
def own_home(bench, monkeypatch):
    for name in bench.env.keys() & {"HOME", "USERPROFILE", "APPDATA"}:
        monkeypatch.setenv(name, bench.env[name])


@pytest.fixture
def lab(bench):
    folder = bench.project("secret/lab")
    bench.store.projects.of_folder(str(folder))
    pauses.change(bench.store.folder, adding=LAB)
    return folder


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows), encoding="utf-8")


def imported(bench, tool):
    """Gives the project and the text of each episode, and the number of chats that have no place."""
    places, found = Places(bench.store), []
    for path in hosts.load(tool).find_transcripts(bench.env):
        found += items_in(path, tool, bench.store, Settings(bench.env, tool), places=places)
    episodes = [(origin.settings.project, item["text"]) for item, origin in found if item["kind"] == "episode"]
    return episodes, places.count_unplaced(0)


def hashed(bench, tool, folder, **fields):
    name = hashlib.sha256(str(folder).encode()).hexdigest()
    messages = [{"id": "1", "type": "user", "content": SAID}, {"id": "2", "type": tool, "content": REPLY, **fields}]
    chat = {"sessionId": name, "projectHash": name, "messages": messages}
    write(bench.home / f".{tool}/tmp/{name}/chats/session-1.json", chat)


def slugged(bench, tool, folder):
    slug = re.sub("[^A-Za-z0-9]+", "-", str(folder)).strip("-")
    if tool == "cursor":
        chat = f"user:\n<user_query>\n{SAID}\n</user_query>\n\nassistant:\n{REPLY}\n"
        write(bench.home / f".cursor/projects/{slug}/agent-transcripts/{folder.name}.txt", chat)
    else:
        rows = [{"message": {"role": role, "content": said}} for role, said in (("user", SAID), ("assistant", REPLY))]
        write(bench.home / f".factory/sessions/-{slug}/{folder.name}.jsonl", {"id": folder.name}, *rows)


def claude_chat(bench, name, folder, *texts):
    roles = ("user", "assistant") * len(texts)
    rows = [{"type": role, "message": {"content": said}} for role, said in zip(roles, texts, strict=False)]
    write(bench.home / f".claude/projects/p/{name}.jsonl", *(row | {"cwd": str(folder)} for row in rows))


@pytest.mark.parametrize(
    ("tool", "save"), {"gemini": hashed, "qwen": hashed, "cursor": slugged, "droid": slugged}.items()
)
def test_a_hash_or_a_slug_is_placed_or_paused_or_counted(tool, save, bench, lab):
    shop = bench.project()
    bench.store.projects.of_folder(str(shop))
    for folder in (shop, lab, bench.root / "gone"):
        save(bench, tool, folder)
    assert imported(bench, tool) == ([(SHOP, f"User: {SAID}\nAgent: {REPLY}")], 1)


def test_a_hash_of_a_folder_that_is_new_here_is_found_by_the_files_that_its_chat_read(bench):
    shop = bench.project()
    call = {"id": "c", "name": "read_file", "args": {"absolute_path": str(shop / "src/a.py")}, "result": [{}]}
    hashed(bench, "gemini", shop, toolCalls=[call])
    assert [project for project, _ in imported(bench, "gemini")[0]] == [SHOP]


def test_a_deleted_folder_that_was_never_known_is_left_out_while_any_project_is_paused(bench):
    known = bench.root / "known"
    known.mkdir()
    project = bench.store.projects.of_folder(str(known)).project
    known.rmdir()
    claude_chat(bench, "a", known, SAID, REPLY)
    claude_chat(bench, "b", bench.root / "gone", SAID, REPLY)
    pauses.change(bench.store.folder, adding=LAB)
    assert imported(bench, "claude-code") == ([(project, f"User: {SAID}\nAgent: {REPLY}")], 1)
    pauses.change(bench.store.folder, without=LAB)
    episodes, unplaced = imported(bench, "claude-code")
    assert any(key.startswith("gone-") for key, _ in episodes) and not unplaced


def test_helper_chats_are_not_imported_and_a_pasted_prompt_costs_only_its_turn(bench):
    observer = bench.root / "moved/observer-sessions"
    observer.mkdir(parents=True)
    claude_chat(bench, "a", observer, "Here is your complete knowledge base: Nectarine", REPLY)
    claude_chat(bench, "b", bench.project(), OBSERVED, REPLY, "Now sum up all that you saw there.", REPLY)
    claude_chat(bench, "c", bench.project(), SAID, "Understood.", OBSERVED, REPLY)
    assert imported(bench, "claude-code") == ([(SHOP, f"User: {SAID}\nAgent: Understood.")], 0)


def test_helper_chats_are_not_captured_live(bench):
    observer = bench.root / "moved/observer-sessions"
    observer.mkdir(parents=True)
    bench.chat(project=observer).turn(SAID, REPLY)
    helper, own = bench.chat(), bench.chat()
    helper.turn(OBSERVED, REPLY)
    helper.turn("Now sum up all that you saw there.", REPLY)
    own.turn(SAID, "Understood.")
    own.turn(OBSERVED, REPLY)
    assert bench.texts("episode") == [f"User: {SAID}\nAgent: Understood."]


def test_a_summary_and_a_plan_do_not_carry_a_paused_project_in(bench, lab):
    summary = f"Your conversation was summarized due to context constraints.\n<summary_content>{REPLY}"
    claude_chat(bench, "a", bench.project(), summary, REPLY)
    claude_chat(
        bench, "b", bench.project(), f"Implement the following plan:\n\n# Launch\nEdit `{lab / 'a.md'}`.", REPLY
    )
    assert imported(bench, "claude-code") == ([], 0)


@pytest.mark.parametrize("way", ["command", "folder", "patch", "none"])
def test_the_calls_in_an_older_codex_rollout_keep_a_pause(way, bench, lab):
    arguments = {"command": ["bash", "-lc", f"cat {lab}/a.md" if way == "command" else "make"]}
    call = {"type": "function_call", "name": "shell", "call_id": "c"}
    call["arguments"] = json.dumps(arguments | {"workdir": str(lab if way == "folder" else bench.project())})
    if way == "patch":
        call = {"type": "custom_tool_call", "name": "apply_patch", "call_id": "c", "input": f"*** Add File: {lab}/a"}
    rows = [
        ("session_meta", {"id": "s", "cwd": str(bench.project())}),
        ("event_msg", {"type": "user_message", "message": SAID}),
        ("response_item", call),
        ("response_item", {"type": f"{call['type']}_output", "call_id": "c", "output": "Exit code: 2\nOutput:\nbad"}),
        ("event_msg", {"type": "agent_message", "message": REPLY}),
    ]
    path = bench.home / ".codex/sessions/rollout-1.jsonl"
    write(path, *({"type": kind, "payload": body} for kind, body in rows))
    assert len(imported(bench, "codex")[0]) == (way == "none")
    if way == "none":
        assert next(hosts.load("codex").read_transcript(str(path))).actions == (
            Action("command", "make", True, "bad", 2),
        )


def test_an_older_cline_task_is_placed_by_its_request_and_its_work_keeps_a_pause(bench, lab):
    request = json.dumps({"request": f"<task/>\n# Current Working Directory ({bench.project()}) Files\n"})
    shown = [("task", SAID), ("api_req_started", request), ("text", "Understood.")]
    for work in (("tool", json.dumps({"tool": "readFile", "path": str(lab / "a")})), ("command", f"ls {lab}")):
        shown += [("user_feedback", f"Look at the launch with a {work[0]}, please."), work, ("text", REPLY)]
    path = bench.root / "tasks/17/ui_messages.json"
    write(path, [{"say": say, "text": text} for say, text in shown])
    found = items_in(str(path), "cline", bench.store, Settings(bench.env))
    assert [item["text"] for item, _ in found if item["kind"] == "episode"] == [f"User: {SAID}\nAgent: Understood."]


@pytest.mark.parametrize("tool", ["opencode", "kilo"])
def test_every_channels_database_is_found_and_a_project_id_places_a_deleted_worktree(tool, bench):
    data = bench.home / ".local/share" / tool
    data.mkdir(parents=True)
    tables = json.loads((PAYLOADS / "opencode/transcript.json").read_text(encoding="utf-8"))
    write_database(data / f"{tool}-local.db", tables, bench.root / "gone")
    with closing(sqlite3.connect(data / f"{tool}-local.db")) as database, database:
        database.execute("ALTER TABLE session ADD project_id DEFAULT 'f00d'")
        database.execute("CREATE TABLE project AS SELECT 'f00d' id, ? worktree", (str(bench.project()),))
    assert hosts.load(tool).transcript({"env": bench.env}).endswith("-local.db")
    shutil.copy(data / f"{tool}-local.db", data / "opencode-dev.db")
    assert len(list(hosts.load(tool).find_transcripts(bench.env | {f"{tool.upper()}_DB": "opencode-dev.db"}))) == 2
    assert {project for project, _ in imported(bench, tool)[0]} == {SHOP}
    pauses.change(bench.store.folder, adding=SHOP)
    assert imported(bench, tool) == ([], 0)


def test_what_an_opencode_subagent_read_keeps_a_pause(bench, lab):
    path = bench.home / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True)
    tables = json.loads((PAYLOADS / "opencode/transcript.json").read_text(encoding="utf-8"))
    answer, part = tables["message"][-1], tables["part"][-1]
    task = {"type": "tool", "tool": "task", "state": {"metadata": {"sessionId": "child"}}}
    read = {"type": "tool", "tool": "read", "state": {"input": {"filePath": str(lab / "a.md")}}}
    tables["message"].append(answer | {"id": "m", "session_id": "child"})
    tables["part"] += [part | {"id": "1", "data": task}, part | {"id": "2", "message_id": "m", "data": read}]
    write_database(path, tables, bench.project())
    assert imported(bench, "opencode") == ([], 0)
    pauses.change(bench.store.folder, without=LAB)
    assert imported(bench, "opencode")[0]


def test_the_command_says_what_stayed_out(bench, lab):
    claude_chat(bench, "a", bench.root / "gone", SAID, REPLY)
    assert "1 chat could not be placed" in bench.run("import", "--from", "claude-code", "--dry-run").stderr
    write(bench.root / "notes.jsonl", *({"text": SAID, "project": project} for project in (SHOP, LAB, str(lab))))
    done = bench.run("import", bench.root / "notes.jsonl", "--dry-run")
    assert "Would import 1 memory" in done.stdout and "2 lines of paused projects" in done.stderr
