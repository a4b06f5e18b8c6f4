"""What each host shows of scripts, and of turns that the user took back."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from atlaso import hosts
from atlaso.forgetting.merges import rests_only_on
from atlaso.hosts.base.transcripts import TreeRow, rewinds_in_tree

THREAD = "01a2cc69-8174-7d63-9d38-360d53487d7b"


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def read(tool, path, fact="rewound"):
    return {turn.prompt: getattr(turn, fact) for turn in hosts.load(tool).read_transcript(path)}


def claude(id_, parent, kind="user", content=None, **more):
    return {"uuid": id_, "parentUuid": parent, "type": kind, "message": {"content": content or id_}, **more}


def codex(kind, ordinal=None, **body):
    return {"type": "event_msg", "ordinal": ordinal, "payload": {"type": kind, **body}}


def meta(ordinal=0, **body):
    return {"type": "session_meta", "ordinal": ordinal, "payload": {"id": THREAD, **body}}


RESULT = [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]
TWO_TURNS = [claude("one", None), claude("a", "one", "assistant"), claude("two", "a"), claude("b", "two", "assistant")]


@pytest.mark.parametrize(
    ("rows", "rewound"),
    [
        ([claude("three", "a")], {"two"}),
        ([claude("note", "a", "attachment"), claude("three", "note")], {"two"}),
        ([claude("three", None)], {"one", "two"}),
        ([{"type": "last-prompt", "leafUuid": "a", "rewound": True, "cutUuid": "two"}], {"two"}),
        ([{"type": "last-prompt", "leafUuid": "a"}], set()),
        ([claude("r1", "b", content=RESULT), claude("r2", "a", content=RESULT), claude("three", "r2")], set()),
        ([claude("c", None, "system", subtype="compact_boundary"), claude("three", "c")], set()),
        ([claude("c", "a", isCompactSummary=True), claude("three", "c")], set()),
        ([claude("three", "lost")], set()),
        ([claude("three", None, sessionId="another")], set()),
        ([claude("task", None, isSidechain=True), *TWO_TURNS[:2], claude("three", "b")], set()),
    ],
)
def test_only_a_prompt_or_a_rewind_leaves_a_branch_of_claude_code(tmp_path, rows, rewound):
    turns = read("claude-code", write(tmp_path / "s.jsonl", *TWO_TURNS, *rows))
    assert {prompt for prompt, is_rewound in turns.items() if is_rewound} == rewound


def test_any_tree_keeps_the_way_to_its_last_prompt():
    chance = random.Random(7)
    for _ in range(200):
        parents = {"0": None}
        for id_ in range(1, chance.randint(2, 12)):
            parents[str(id_)] = str(chance.randrange(id_))
        way = [list(parents)[-1]]
        while parents[way[-1]]:
            way.append(parents[way[-1]])
        found = rewinds_in_tree((TreeRow(id_, parent, "prompt") for id_, parent in parents.items()), is_whole=True)
        assert found.prompts == parents.keys() - set(way)


def test_codex_rolls_back_the_turns_that_still_stand(tmp_path):
    one, two, three, four = (codex("user_message", message=said) for said in ("one", "two", "three", "four"))
    back = codex("thread_rolled_back", num_turns=1)
    path = write(tmp_path / "rollout-1.jsonl", meta(), one, two, three, back, back, four)
    assert read("codex", path) == {"one": False, "two": True, "three": True, "four": False}


def test_a_revert_of_codex_cuts_the_threads_earlier_files(tmp_path):
    first = [meta(), codex("user_message", 8, message="one"), codex("user_message", 17, message="two")]
    write(tmp_path / f"sessions/2026/01/01/rollout-2026-01-01T09-00-00-{THREAD}.jsonl", *first)
    later = tmp_path / f"sessions/2026/01/02/rollout-2026-01-02T09-00-00-{THREAD}_{THREAD[:-1]}c.jsonl"
    path = write(later, meta(14), codex("user_message", 19, message="three"))
    assert read("codex", path) == {"one": False, "two": True, "three": False}


def test_gemini_names_the_first_message_that_is_taken_back(tmp_path):
    one, two, three, four = ({"id": said, "type": "user", "content": said} for said in ("one", "two", "three", "four"))
    rows = {"sessionId": "s"}, one, two, three, {"$rewindTo": "two"}, {"$rewindTo": "unknown"}, four
    assert read("gemini", write(tmp_path / "s.jsonl", *rows)) == {
        "one": False,
        "two": True,
        "three": True,
        "four": False,
    }


@pytest.mark.parametrize(("back_to", "one_too"), [("a", False), (None, True)])
def test_qwen_and_pi_go_back_in_their_trees(tmp_path, back_to, one_too):
    turns = [("one", None, "user"), ("a", "one", "assistant"), ("two", "a", "user")]
    qwen = [{"uuid": i, "parentUuid": p, "type": role, "message": {"parts": [{"text": i}]}} for i, p, role in turns]
    qwen.append({"uuid": "r", "parentUuid": back_to, "type": "system", "subtype": "rewind"})
    assert read("qwen", write(tmp_path / "q.jsonl", *qwen)) == {"one": one_too, "two": True}
    turns.append(("three", back_to, "user"))
    pi = [{"id": i, "parentId": p, "message": {"role": role, "content": i}} for i, p, role in turns]
    assert read("pi", write(tmp_path / "p.jsonl", {"id": "s"}, *pi)) == {"one": one_too, "two": True, "three": False}


def opencode_database(path, said, revert=None, permission=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            """CREATE TABLE session (id, parent_id, directory, time_created, revert, permission);
            CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data)"""
        )
        database.execute(
            "INSERT INTO session VALUES ('s', NULL, '/', 0, ?, ?)", [*map(json.dumps, (revert, permission))]
        )
        for place, (id_, text) in enumerate(said.items(), 1):
            database.execute("""INSERT INTO message VALUES (?, 's', ?, '{"role": "user"}')""", (id_, place))
            database.execute("INSERT INTO part VALUES (1, ?, ?)", (id_, json.dumps({"type": "text", "text": text})))
    return str(path)


def test_opencode_shows_a_pending_revert_and_a_run(tmp_path):
    no_questions = [{"permission": "question", "action": "deny"}]
    said = {"m1": "one", "m2": "two", "m3": '"and three"'}
    path = opencode_database(tmp_path / "o.db", said, {"messageID": "m2"}, no_questions)
    assert read("opencode", path) == {"one": False, "two": True, "and three": True}
    assert read("opencode", path, "scripted") == {"one": True, "two": False, "and three": True}


def test_a_turn_that_opencode_deleted_is_withdrawn(bench):
    said = {
        f"m{n}": f"We decided that this repo always uses {tool} for installs." for n, tool in enumerate(("npm", "uv"))
    }
    common = {"directory": str(bench.root), "input": {"sessionID": "s"}}
    for id_, text in said.items():
        message = {"message": {"id": id_}, "parts": [{"type": "text", "text": text}]}
        bench.fire("opencode", "chat.message", json.dumps(common | {"output": message}))
        opencode_database(bench.home / ".local/share/opencode/opencode.db", {id_: text})
        bench.fire("opencode", "session.idle", json.dumps(common | {"reply": id_, "env": {"HOME": str(bench.home)}}))
        assert bench.texts() == [text]


def test_a_thread_of_codex_exec_is_the_users_once_they_resume_it(tmp_path):
    rows = [meta(source="exec"), codex("user_message", message="older")]
    for turn, trigger in (("script", "exec"), ("person", None)):
        rows.append(codex("task_started", turn_id=turn, turn_attribution={"turn_trigger": trigger}))
        rows.append(codex("user_message", message=turn))
    path, expected = write(tmp_path / "rollout-1.jsonl", *rows), {"older": True, "script": True, "person": False}
    assert read("codex", path, "scripted") == expected
    payloads = {turn: {"session_id": "s", "turn_id": turn, "transcript_path": path} for turn in expected}
    assert {t: hosts.load("codex").parse("UserPromptSubmit", p).scripted for t, p in payloads.items()} == expected


@pytest.mark.parametrize(("client", "scripted"), [("github/cli", True), ("an-editor", False)])
def test_copilot_tells_its_model_that_nobody_can_answer(tmp_path, client, scripted):
    (tmp_path / "workspace.yaml").write_text(f"id: s\nclient_name: {client}\n")
    rows = []
    for said, mode in (("one", "You are running in non-interactive mode"), ("two", "Ask when unsure")):
        rows += [
            {"type": f"{role}.message", "data": {"content": text}} for role, text in (("user", said), ("system", mode))
        ]
    assert read("copilot", write(tmp_path / "events.jsonl", *rows), "scripted") == {"one": scripted, "two": False}


def test_a_headless_gemini_puts_the_briefing_first():
    prompts = "<hook_context>notes</hook_context>\n\nHello", "Hello\n<hook_context>notes</hook_context>", "Hello"
    events = [hosts.load("gemini").parse("BeforeAgent", {"session_id": "s", "prompt": prompt}) for prompt in prompts]
    assert [event.scripted for event in events] == [True, False, False]


@pytest.mark.parametrize(
    ("details", "goes"),
    [
        ({"sources": ["gone"]}, True),
        ({"sources": ["gone", "inherited"]}, True),
        ({"sources": ["gone", "later"]}, False),
        ({"sources": ["inherited", "gone"]}, False),
        ({"sources": ["gone"], "kept_at": "2026"}, False),
        ({"sources": ["gone"], "kind": "rule"}, False),
    ],
)
def test_a_writers_note_goes_with_the_turn_that_it_was_made_from(details, goes):
    note = {"id": "n", "kind": "note", "writer": "session"} | details
    assert rests_only_on(note, {"gone"}, [{"sources": ["inherited"]}]) == goes


def test_a_restore_of_cline_withdraws_the_turns_that_it_did_not_copy(bench):
    said = {tool: f"We decided that this repo always uses {tool}." for tool in ("Typst", "Kamal", "Valkey")}
    sessions, restored = bench.root / "sessions", {"metadata": {"restoredFromSessionId": "old"}}

    def say(session, manifest, *tools):
        messages = [{"id": tool, "role": "user", "content": said[tool], "ts": 1000} for tool in tools]
        write(sessions / session / f"{session}.json", manifest | {"started_at": "2026-01-01T00:00:00Z"})
        path = write(sessions / session / f"{session}.messages.json", {"sessionId": session, "messages": messages})
        call = {"sessionContext": {"rootSessionId": session}, "turnId": tools[-1], "sessions": str(sessions)}
        bench.fire("cline", "beforeRun", json.dumps(call | {"prompt": said[tools[-1]]}))
        bench.fire("cline", "afterRun", json.dumps(call | {"reply": f"Noted {tools[-1]}."}))
        return path

    say("old", {}, "Typst")
    say("old", {}, "Typst", "Kamal")
    assert bench.texts() == [said["Typst"], said["Kamal"]]
    path = say("new", restored, "Typst", "Valkey")
    assert bench.texts() == [said["Typst"], said["Valkey"]]
    assert read("cline", path) == {said["Typst"]: False, said["Kamal"]: True, said["Valkey"]: False}
