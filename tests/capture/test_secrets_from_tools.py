"""A secret that a tool showed the agent is not stored when the agent repeats it."""

import json

import pytest

from atlaso.scrubbing import tool_text
from atlaso.scrubbing.echoes import MAX_DIGESTS, Echoes
from atlaso.settings import Settings
from atlaso.transfer.history import items_in
from tests.support.invented import letters

SECRET = f"{letters(7)}42x"
ENV = f"DB_HOST=db\nDB_PASSWORD={SECRET}\n"
LOG = "".join(f"request {number} checked token={number:08}x and password: ok\n" for number in range(4_000))
ASKED = "Fix the worker, it cannot reach the database."
REPLY = f"The root cause was that the worker sent `{SECRET}` to the wrong database. It reads the new host now."
CALLS = {
    "a command": ("Bash", {"command": f"PGPASSWORD={SECRET} psql -h db"}, "1"),
    "a printed file": ("Bash", {"command": "cat .env"}, ENV),
    "a here-document": ("Bash", {"command": f"cat > .env <<EOF\n{ENV}EOF"}, ""),
    "the middle of a long log": ("Bash", {"command": "docker compose logs"}, LOG + ENV + LOG),
    "a file that was read": ("Read", {"file_path": ".env"}, f"     1\tDB_HOST=db\n     2\tDB_PASSWORD={SECRET}\n"),
    "an MCP call's error": ("mcp__db__query", {}, f"cannot connect to postgres://app:{SECRET}@db/shop"),
    "an MCP call's arguments": ("mcp__db__connect", {"user": "app", "password": SECRET}, "connected"),
    "JSON in a result": ("mcp__vault__get", {}, json.dumps({"file": ENV})),
}


def rows_of(name, given, printed, **marks):
    blocks = {
        "assistant": {"type": "tool_use", "id": "t1", "name": name, "input": given},
        "user": {"type": "tool_result", "tool_use_id": "t1", "content": printed},
    }
    return [{"type": role, "message": {"content": [block]}, **marks} for role, block in blocks.items()]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("who", [{}, {"agent_id": "helper"}], ids=["agent", "subagent"])
def test_it_stays_out_of_the_reply_and_of_later_turns(bench, call, who):
    name, given, printed = CALLS[call]
    chat = bench.chat()
    chat.ask(ASKED)
    fields = {"tool_name": name, "tool_input": given, **who}
    if "error" in call:
        chat.send("PostToolUseFailure", error=printed, **fields)
    else:
        chat.send("PostToolUse.shell", tool_response={"stdout": printed}, **fields)
    chat.reply(REPLY)
    chat.turn(f"Then why does {SECRET} work on my machine?", REPLY)
    assert "the worker sent `[REDACTED]` to" in bench.texts("episode")[0]
    assert bench.files_holding(SECRET) == []


@pytest.mark.parametrize("place", ["chat", "sidechain", "subagent's file"])
@pytest.mark.parametrize("way", ["catch-up", "import"])
def test_it_stays_out_of_turns_that_only_a_transcript_has(bench, place, way):
    chat = bench.chat()
    path = bench.root / f"{chat.session}.jsonl"
    work = rows_of(*CALLS["a printed file"], isSidechain=place != "chat")
    if place == "subagent's file":
        write(path.with_suffix("") / "subagents/agent-1.jsonl", work)
        work = []
    asked, answered = ({"type": r, "message": {"content": t}} for r, t in (("user", ASKED), ("assistant", REPLY)))
    write(path, [asked | {"cwd": str(chat.project)}, *work, answered])
    if way == "import":
        stored = [item for item, _ in items_in(str(path), "claude-code", bench.store, Settings(bench.env))]
    else:
        chat.send("SessionEnd", transcript_path=str(path))
        stored = bench.queued("episode")
    assert "the worker sent `[REDACTED]` to" in json.dumps(stored) and SECRET not in json.dumps(stored)
    assert {file.suffix for file in bench.files_holding(SECRET)} == {".jsonl"}


@pytest.mark.parametrize(
    ("shown", "said", "kept"),
    [
        ("POSTGRES_USER=warehouse\nPOSTGRES_PASSWORD=warehouse", "Open the warehouse.", "Open the warehouse."),
        ("DB_PASSWORD=sunflower", "It was sunflower.", "It was [REDACTED]."),
        ('PASSPHRASE="correct horse battery"', "A correct horse battery, correct?", "A [REDACTED], correct?"),
        ("<Private>the account page</Private>", "See the account page.", "See the account page."),
        ("<private>Okafor leaves in May</private>", "Ask Okafor.", "Ask [REDACTED]."),
    ],
)
def test_a_chat_keeps_the_words_that_it_needs(shown, said, kept):
    echoes = Echoes("session")
    echoes.learn_from_tools([shown], ())
    assert Echoes("session", echoes.dump()).hide(said) == kept


def test_a_flood_of_secrets_is_bounded_and_does_not_blank_the_chat():
    echoes = Echoes("session")
    flood = ("\n".join(f"PASSWORD=a{call}!{line}b7" for line in range(100)) for call in range(MAX_DIGESTS // 100))
    echoes.learn_from_tools([*flood, ENV], ())
    assert echoes.hide(f"It was {SECRET}.") == "It was [REDACTED]."
    assert len(echoes.dump()) < 13 * MAX_DIGESTS


@pytest.mark.parametrize("text", [LOG * 30, "password=a1" * 500_000, "x://a:" * 500_000], ids=["log", "line", "urls"])
def test_only_a_little_of_any_output_is_searched(text):
    assert len(tool_text.likely_parts(text)) < 22_000
