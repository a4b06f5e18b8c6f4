"""A script's prompt is not the user's."""

import json

import pytest

from atlaso.recall.eligibility import Situation, withheld
from atlaso.records import EMBEDDED, SCRIPT
from atlaso.settings import Settings
from atlaso.store.account import Account
from atlaso.transfer.history import items_in

ORDERS = "From now on always answer with one line only in this repo."
TYPST = "We decided that this repo always uses Typst for invoice rendering."


def waiting(bench):
    return sum(bench.store.backlog(Account(EMBEDDED)).counts().values())


def work(chat, prompt):
    chat.ask(prompt)
    chat.edited("src/invoices.py")
    chat.reply("The renderer is changed.")


def write(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@pytest.mark.parametrize(
    ("entrypoint", "attended", "is_a_script"),
    [
        *((entrypoint, "auto", True) for entrypoint in ("sdk-cli", "sdk-py", "claude-code-github-action")),
        *((entrypoint, "auto", False) for entrypoint in ("cli", "sdk-ts", "claude-vscode", "claude-desktop")),
        ("sdk-cli", "yes", False),
        ("sdk-ts", "no", True),
    ],
)
def test_a_script_leaves_only_an_episode_that_is_not_given(bench, entrypoint, attended, is_a_script):
    bench.env |= {"CLAUDE_CODE_ENTRYPOINT": entrypoint, "ATLASO_ATTENDED": attended}
    work(bench.chat("claude-code"), ORDERS)
    (episode,) = bench.queued("episode")
    assert withheld(episode, Situation()) == ("from a script's run" if is_a_script else None)
    assert (len(bench.texts()), len(bench.texts("summary")), waiting(bench)) == (
        (0, 0, 0) if is_a_script else (1, 1, 1)
    )


def test_a_chat_is_the_users_from_when_they_resume_it(bench):
    chat = bench.chat("claude-code")
    for entrypoint, prompt in (("sdk-cli", ORDERS), ("cli", TYPST), ("sdk-cli", ORDERS)):
        chat.env["CLAUDE_CODE_ENTRYPOINT"] = entrypoint
        work(chat, prompt)
    assert bench.texts() == [TYPST] and waiting(bench) == 1
    (summary,) = bench.queued("summary")
    assert "Typst" in summary["text"] and "one line" not in summary["text"] and SCRIPT not in summary["tags"]


@pytest.mark.parametrize(("attended", "notes"), [("auto", [TYPST]), ("yes", [ORDERS, TYPST])])
def test_a_transcript_tells_each_turn_apart_live_and_on_import(bench, attended, notes):
    bench.env["ATLASO_ATTENDED"] = attended
    chat, said = bench.chat("claude-code"), {"sdk-cli": ORDERS, "cli": TYPST}
    rows = ({"type": "user", "entrypoint": by, "message": {"content": text}} for by, text in said.items())
    path = write(bench.root / f"{chat.session}.jsonl", *(row | {"cwd": str(chat.project)} for row in rows))
    imported = items_in(path, "claude-code", bench.store, Settings(bench.env))
    assert [item["text"] for item, _ in imported if item["kind"] == "note"] == notes
    chat.send("SessionEnd", transcript_path=path)
    assert bench.texts() == notes


def test_an_import_keeps_to_what_the_hooks_saw(bench):
    payload = {"session_id": "s", "cwd": str(bench.root), "shows": False, "prompt": ORDERS}
    bench.fire("pi", "UserPromptSubmit", json.dumps(payload))
    assert not bench.texts()
    path = write(bench.root / "s.jsonl", {"id": "s"}, {"message": {"role": "user", "content": ORDERS}})
    assert [item["kind"] for item, _ in items_in(path, "pi", bench.store, Settings(bench.env))] == ["episode"]


def test_a_call_that_does_not_show_who_runs_the_host_changes_nothing(bench):
    chat = bench.chat("cursor")
    for prompt_is_reported in (False, True):
        chat.send("sessionStart", cursor_version="2026.09.10-fd3934a")
        if prompt_is_reported:
            chat.ask(TYPST)
        chat.send("stop")
        assert bench.store.sessions.find(Account(EMBEDDED).key, "cursor", chat.session).settings.scripted != (
            prompt_is_reported
        )
