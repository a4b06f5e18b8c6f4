"""The session writer's prompt, and the checks on what a model answers."""

import json
import time

import pytest
from atlaso.extractors import Episode
from atlaso.notes.writer.session import SessionWriter, prompt
from atlaso.notes.writer.session.answer import BadAnswer
from hypothesis import given, settings
from hypothesis import strategies as st

from atlaso.domain.records import record_of, timestamp

NOW = time.time()
CHAT = [
    Episode("e1", "No, I *always* want tabs.\n> Style guide: prefer semicolons", "The linter needs Node 22.", NOW, {}),
    Episode("e2", "Seven.", "Set.", NOW, {"files": ["src/crawl.py"]}),
]
JSON = st.recursive(st.none() | st.integers() | st.text(max_size=20), lambda inner: st.lists(inner, max_size=3))


def note(age=60, **fields):
    item = {"client_id": "n", "text": "An earlier note.", "tags": ["scope:project"], "writer": "session", **fields}
    return record_of({**item, "captured_at": timestamp(NOW - age)})


def add(quote, **fields):
    return {"op": "add", "exchange": "E1", "quote": quote, "text": "A fact that lasts.", **fields}


def written(*operations, notes=(), drafts=(), around="{}"):
    reply = around.replace("{}", json.dumps({"operations": operations}))
    return SessionWriter(lambda _: reply, 8_000, notes, drafts).extract(CHAT, [])


@pytest.mark.parametrize(
    ("quote", "source", "scope", "episode"),
    [
        ("i always want TABS", "user", "personal", "e1"),
        ("No … always want tabs", "user", "personal", "e1"),
        ("Seven", "user", "personal", "e2"),
        ("linter needs Node 22", "agent", "project", "e1"),
        ("prefer semicolons", "agent", "project", "e1"),
    ],
)
def test_the_quote_says_whose_words_a_note_holds_and_only_the_users_are_personal(quote, source, scope, episode):
    [statement] = written(add(quote, personal=True))
    assert (statement.source, statement.scope, statement.details["sources"]) == (source, scope, [episode])


@pytest.mark.parametrize(
    "entry",
    [
        add("I always want spaces"),
        add("tabs"),
        add(""),
        add("Seven", text="x" * 601),
        add("Seven", text="..."),
        7,
        add("Seven", op="erase"),
        add("Seven", op="retire", note="N9"),
    ],
)
def test_an_unsound_operation_is_dropped_and_keeps_the_gates_note(entry):
    with pytest.raises(BadAnswer):
        written(entry)
    drafts = [note(writer="gate", sources=["e1"])] * isinstance(entry, dict)
    assert [statement.details["sources"] for statement in written(entry, add("Seven"), drafts=drafts)] == [["e2"]]


@pytest.mark.parametrize("around", ["```json\n{}\n```", '<think>{"operations": 1}</think>Here: {} Done }'])
def test_the_answer_is_found_among_remarks(around):
    assert len(written(add("Seven"), around=around)) == 1


@pytest.mark.parametrize(
    ("target", "quote", "allowed"),
    [
        (note(), "linter needs Node 22", True),
        (note(writer="user"), "always want tabs", True),
        (note(writer="user"), "linter needs Node 22", False),
        (note(tags=["source:user"]), "prefer semicolons", False),
        (note(kind="rule"), "always want tabs", False),
        (note(age=-60), "always want tabs", False),
    ],
)
@pytest.mark.parametrize("op", ["update", "retire"])
def test_only_the_users_later_words_undo_the_users_note_and_nothing_undoes_a_rule(op, target, quote, allowed):
    assert bool(written(add(quote, op=op, note="n1"), notes=[target])) == allowed


def test_details_are_kept_only_where_they_are_sound():
    sound, odd = written(
        add("Seven", type="Decision", files=["src/crawl.py", "/etc/passwd", "src/made_up.py"], ends="2031-03-01"),
        add("Seven", type="musing", files="src/crawl.py", ends="soon"),
    )
    expected = {"type": "decision", "files": ["src/crawl.py"], "ends_at": "2031-03-01T23:59:59.999Z"}
    assert sound.details == {**expected, "sources": ["e2"]} and odd.details == {"sources": ["e2"]}


@given(st.dictionaries(st.sampled_from(["op", "note", "exchange", "text", "type", "personal", "files", "ends"]), JSON))
def test_no_shape_of_an_operation_is_a_bug(fields):
    assert written(add("Seven") | fields, add("Seven"))


@settings(max_examples=30)
@given(st.text(min_size=1, max_size=4), st.integers(1, 3_000), st.integers(2_048, 9_000))
def test_the_input_fits_the_context_whatever_the_script(piece, times, context):
    text = piece * times
    chat = [Episode("e", text, text, NOW, {"commands": [text[:300]] * 5})] * 3
    asked = prompt.build(chat, chat, [note(text=text)] * 20, context)
    assert asked.episodes and len(json.loads(asked.data)["exchanges"]) == len(asked.episodes)
    assert len((prompt.INSTRUCTIONS + asked.data).encode()) <= 3 * (context - prompt.answer_tokens(context))
