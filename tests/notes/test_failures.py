"""Each kind of failure that real chats showed, as a small invented turn."""

import json
from pathlib import Path

import pytest
from atlaso.extractors.rules.gate import distill

from atlaso.capture import scrub

CASES = [json.loads(line) for line in Path(__file__).with_name("failures.jsonl").read_text("utf-8").splitlines()]


def expecting(key):
    return pytest.mark.parametrize("case", [case for case in CASES if key in case["expected"]], ids=lambda c: c["kind"])


def notes(case):
    return distill(scrub(case["prompt"]), scrub(case["reply"]))


@expecting("notes")
def test_no_note_is_made(case):
    assert notes(case) == []


@expecting("note_holds")
def test_a_note_holds_what_matters(case):
    assert [note for note in notes(case) if all(word in note.text for word in case["expected"]["note_holds"])]


@expecting("no_personal_note")
def test_nothing_is_personal(case):
    assert "personal" not in [note.scope for note in notes(case)]


@expecting("no_record_holds")
def test_the_secret_is_gone(case):
    assert not [secret for secret in case["expected"]["no_record_holds"] if secret in scrub(case["reply"])]
