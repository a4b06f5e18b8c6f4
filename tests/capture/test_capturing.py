"""What a turn leaves in the outbox."""

import json
import random
import time

import pytest

from atlaso.capture.close import close_due
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT
from atlaso.store.turns import OPEN_SECONDS
from tests.support.invented import github_token, letters
from tests.support.payloads import recorded

PNPM = "We decided that this repo always uses pnpm for installs."
TYPST = "We decided to render invoices with Typst from now on."
KAMAL = "Never deploy this service with Capistrano; we use Kamal."
both_tools = pytest.mark.parametrize("tool", ["cursor", "claude-code"])


@both_tools
def test_a_decision_is_kept_with_its_origin_and_chatter_is_not(bench, tool):
    chat = bench.chat(tool, ATLASO_TAGS="team, web")
    for prompt in ("hi", PNPM, "run the tests again", "thanks!"):
        chat.turn(prompt)
    [note] = bench.queued()
    assert (note["text"], note["tool"], note["session"]) == (PNPM, tool, chat.session)
    assert (note["scope"], note["project"]) == ("project", "git.example.test/acme/shop")
    assert {"polarity:positive", "team", "web"} <= set(note["tags"])


def test_the_finding_after_a_bare_yes_is_kept_as_an_episode_and_is_no_note(bench):
    work = "I read the handlers and ran the suite. " * 60
    finding = "The root cause was that the webhook retried without an idempotency key, so orders were charged twice."
    bench.chat().turn("yes", f"{work}\n\n{finding}")
    [episode] = bench.queued("episode")
    assert episode["text"].endswith(finding) and episode["scope"] == "project"
    assert bench.queued() == []


def test_an_unanswered_prompt_waits_for_its_reply_and_is_then_kept(bench, monkeypatch):
    bench.chat().ask(PNPM)
    close_due(bench.store)
    assert list(bench.outbox.records()) == []
    later = time.time() + OPEN_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    close_due(bench.store)
    assert [record["text"] for record in bench.outbox.records() if record["kind"] == "note"] == [PNPM]


def test_the_next_prompt_closes_a_turn_that_had_no_stop(bench):
    chat = bench.chat()
    chat.ask(PNPM)
    chat.ask(TYPST)
    close_due(bench.store)
    assert [record["text"] for record in bench.outbox.records() if record["kind"] == "note"] == [PNPM]


def test_a_turn_that_cursor_reports_through_both_tools_hooks_is_stored_once_as_cursors(bench):
    chat = bench.chat("cursor")
    chat.ask(PNPM)
    bench.fire("claude-code", "UserPromptSubmit", chat.payload("beforeSubmitPrompt", prompt=PNPM))
    chat.reply("Noted.")
    bench.fire("claude-code", "Stop", chat.payload("stop"))
    assert [(note["tool"], note["text"]) for note in bench.queued()] == [("cursor", PNPM)]


@pytest.mark.parametrize("seed", range(12))
def test_events_that_are_doubled_or_overtaken_leave_each_turn_once(bench, seed):
    draw, chat = random.Random(seed), bench.chat("cursor")
    for prompt in (PNPM, TYPST, KAMAL):
        chat.turn_id = letters(12, draw.random())
        events = [("beforeSubmitPrompt", {"prompt": prompt}), ("afterAgentResponse", {"text": "Noted."}), ("stop", {})]
        events += draw.choices(events, k=draw.randrange(3))
        draw.shuffle(events)
        for event, fields in events:
            chat.send(event, **fields)
    assert sorted(bench.texts()) == sorted([PNPM, TYPST, KAMAL])


def test_fifty_rounds_of_recall_then_capture_add_no_copies(bench):
    bench.chat().turn(PNPM)
    for _ in range(50):
        chat = bench.chat()
        block = chat.ask("pnpm installs?")
        assert PNPM in block
        chat.reply(block)
        chat.turn(f"{block}\nok")
    assert bench.texts() == [PNPM]


def test_a_hosts_own_message_is_not_the_users(bench):
    notification = recorded("claude-code", "UserPromptSubmit.task-notification")["prompt"]
    chat = bench.chat()
    chat.turn(notification.replace("<result>one", f"<result>{KAMAL}"))
    chat.turn(f"<system-reminder>{TYPST}</system-reminder>{PNPM}")
    assert bench.texts() == [PNPM]


def test_no_file_gets_a_secret_or_private_text(bench):
    token, password, key, private = github_token(), letters(14, 1), letters(64, 2), "the merger with Wombat"
    chat = bench.chat(ATLASO_DEBUG="1")
    chat.ask(f"We always deploy with export GH_TOKEN={token} in this repo. <private>{private}</private>")
    chat.send("PostToolUse.shell", tool_input={"command": f"psql postgres://app:{password}@db/shop"})
    chat.send("PostToolUseFailure", error=f"bad credentials {token}")
    chat.reply(f"{'-' * 5}BEGIN RSA PRIVATE KEY{'-' * 5}\n{key}\n{key}")
    assert bench.queued() and len(bench.queued("observation")) == 2 and bench.files_holding("We always deploy")
    assert [bench.files_holding(secret) for secret in (token, password, key, private)] == [[]] * 4


@pytest.mark.parametrize("offset", range(-40, 41, 8))
def test_a_secret_that_straddles_a_cut_leaves_no_half(bench, offset):
    token = github_token()
    for cut in (MAX_TURN_TEXT // 2, MAX_TURN_TEXT):
        side = "word " * (cut // 5) + "x" * (40 + offset)
        bench.chat(ATLASO_CAPTURE="full").turn(f"{side[80:]} {token} {side[80:]}" + " more" * 4000 * (offset % 16 == 0))
    assert bench.queued()
    assert not bench.files_holding(token[4:16]) and not bench.files_holding(token[-12:])


def test_a_prompt_past_the_cap_is_cut_and_not_dropped(bench):
    bench.chat().turn(f"{PNPM}\n" + "2026-01-01 12:00:00 worker heartbeat ok\n" * 350_000)
    assert [text[: len(PNPM)] for text in bench.texts()] == [PNPM]
    assert sum(path.stat().st_size for path in bench.data.glob("outbox.db*")) < 1_000_000


def test_half_a_surrogate_pair_and_other_scripts_are_stored_as_valid_text(bench):
    bench.chat().turn("We always name the caf\u00e9 module 注文 \ud83d in this repo.")
    assert bench.texts() == ["We always name the café module 注文 \ufffd in this repo."]


def test_full_capture_keeps_every_turn_whole(bench):
    chat = bench.chat(ATLASO_CAPTURE="full")
    chat.turn("hi", "Hello.")
    chat.turn("hi", "Hello again.")
    assert bench.texts() == ["User: hi\nAgent: Hello.", "User: hi\nAgent: Hello again."]


def test_the_project_comes_from_the_event_unless_it_is_overridden(bench):
    bench.chat(project=bench.project("other/shop")).turn(PNPM)
    bench.chat(ATLASO_PROJECT="named", ATLASO_BANK="{tool}-{project}").turn(TYPST)
    bench.chat("cursor").ask(KAMAL, workspace_roots=[])
    assert [(note["project"], note["bank"]) for note in bench.queued()] == [
        ("git.example.test/other/shop", None),
        ("named", "claude-code-named"),
        ("no-workspace", None),
    ]


@pytest.mark.parametrize("switch", [{"ATLASO_DISABLED": "1"}, {"ATLASO_AUTO_CAPTURE": "false"}])
def test_nothing_is_written_while_capture_is_off(bench, switch):
    bench.chat(**switch).turn(PNPM)
    assert bench.queued() == [] and bench.files_holding("pnpm") == []


def test_the_debug_log_tells_of_each_hook_and_holds_no_text(bench):
    bench.chat(ATLASO_DEBUG="1").turn(PNPM)
    log = (bench.data / "logs/claude-code.log").read_text()
    assert [json.loads(line)["event"] for line in log.splitlines()] == ["prompt", "reply"]
    assert "pnpm" not in log
