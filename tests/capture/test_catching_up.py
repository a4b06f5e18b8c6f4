"""Turns that no hook reported are found in the host's transcript."""

import json

import pytest

from atlaso.records.episodes import split

PNPM = "We decided that this repo always uses pnpm for installs."
TYPST = "We decided to render invoices with Typst from now on."
FINDING = (
    "The root cause was that the webhook retried without an idempotency key, so orders were charged twice. "
    "It sends the order's number as one now."
)
STALE = (
    "The root cause was a stale DNS entry for the payment gateway, so every lookup timed out. "
    "The resolver keeps its entries for a minute now."
)


class Transcript:
    def __init__(self, chat):
        self.chat, self.path = chat, chat.box.root / f"{chat.session}.jsonl"
        self.path.touch()

    def add(self, role, text, turn=None):
        if self.chat.tool == "cursor":
            text = f"<user_query>\n{text}\n</user_query>" if role == "user" else text
            row = {"role": role, "message": {"content": [{"type": "text", "text": text}]}}
        else:
            row = {"type": role, "promptId": turn or self.chat.turn_id, "message": {"content": text}}
        with self.path.open("a") as file:
            print(json.dumps(row), file=file)

    def end(self, **env):
        self.chat.env |= env
        self.chat.send("sessionEnd" if self.chat.tool == "cursor" else "SessionEnd", transcript_path=str(self.path))


def exchanges(bench):
    return list(map(split, bench.texts("episode")))


@pytest.fixture(params=["cursor", "claude-code"])
def transcript(bench, request):
    return Transcript(bench.chat(request.param))


def test_a_session_with_only_an_end_event_is_read_whole_and_once(bench, transcript):
    for turn, (prompt, reply) in enumerate([(PNPM, "Noted."), ("yes", FINDING), (TYPST, "")]):
        transcript.add("user", prompt, f"turn-{turn}")
        transcript.add("assistant", reply)
    for _ in range(2):
        transcript.end()
        assert exchanges(bench) == [(PNPM, "Noted."), ("yes", FINDING), (TYPST, "")]
        assert bench.texts() == [PNPM, TYPST]


def test_a_turn_that_hooks_reported_is_not_repeated_and_the_payloads_reply_wins(bench, transcript):
    transcript.chat.turn("yes", FINDING)
    transcript.add("user", "yes")
    transcript.add("assistant", STALE)
    transcript.end()
    assert exchanges(bench) == [("yes", FINDING)]


def test_a_reply_that_reaches_the_transcript_late_is_added_to_its_turn(bench, transcript):
    transcript.chat.ask(PNPM)
    transcript.add("user", PNPM)
    transcript.end()
    assert bench.texts() == [PNPM]
    transcript.add("assistant", FINDING)
    transcript.end()
    assert exchanges(bench) == [(PNPM, FINDING)] and bench.texts() == [PNPM]


def test_a_transcript_that_shrinks_overwrites_nothing(bench, transcript):
    transcript.add("user", PNPM, "first")
    transcript.add("assistant", "Noted.")
    transcript.end()
    assert bench.texts() == [PNPM]
    transcript.path.write_text('{"cut off\n')
    transcript.add("user", TYPST, "second")
    transcript.end()
    assert bench.texts() == [PNPM, TYPST]


def test_what_was_said_while_capture_was_off_is_not_caught_up(bench, transcript):
    transcript.chat.env["ATLASO_DISABLED"] = "1"
    transcript.chat.turn(PNPM)
    transcript.add("user", PNPM)
    transcript.end(ATLASO_DISABLED="0")
    assert bench.texts() == []


def test_a_missing_transcript_loses_no_turn(bench, transcript):
    transcript.chat.ask(PNPM)
    transcript.path.unlink()
    transcript.end()
    assert bench.texts() == [PNPM]
