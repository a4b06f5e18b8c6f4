"""What a prompt's search prepares ahead and keeps must never change what it gives."""

import pytest

from atlaso.brain.retrieval.embedding.encoder import Encoder
from atlaso.brain.retrieval.search import candidates
from tests.brain.retrieval.support import PROJECT, Reader, loaded_brain

PROMPT = "which port does the staging database listen on"
NOTE = "The staging database listens on port 6543."


def test_a_note_that_a_prompt_has_met_is_not_given_once_it_is_edited_moved_or_forgotten(me):
    (stored,) = me.say(NOTE, tags=["manual"])
    address = f"/v1/memories/{stored['id']}"
    assert me.given(PROMPT) == [NOTE]
    for change, given in [
        ({"text": "Invoices are rendered with Typst."}, []),
        ({"text": NOTE}, [NOTE]),
        ({"scope": "project", "project": "example.test/other"}, []),
        ({"scope": "project", "project": PROJECT}, [NOTE]),
    ]:
        me.api.patch(address, json=change).raise_for_status()
        me.wait_for_indexing()
        assert me.given(PROMPT) == given
    me.api.delete(address).raise_for_status()
    assert me.given(PROMPT) == []


def test_a_note_that_a_prompt_has_met_gives_way_to_its_successor(me):
    (old,) = me.say(NOTE, tags=["manual"])
    assert me.given(PROMPT) == [NOTE]
    me.say(new := "The staging database listens on port 7000.", tags=["manual"], replaces=[old["id"]])
    assert me.given(PROMPT) == [new]


def test_the_same_is_given_when_nothing_can_be_kept(me, monkeypatch):
    me.say(NOTE, "Invoices are rendered with Typst.")
    monkeypatch.setattr(candidates, "KEPT_CHARS", 0)
    assert [me.given(PROMPT) for _ in range(3)] == [[NOTE]] * 3


@pytest.mark.parametrize(
    ("expected", "embedded"), [(PROMPT, [PROMPT]), ("render invoices", ["render invoices", PROMPT])]
)
def test_a_head_start_serves_only_the_prompt_that_it_was_for(tmp_path, models_folder, monkeypatch, expected, embedded):
    with loaded_brain(str(tmp_path / "brain.db"), models_folder) as brain:
        me, texts, embed = Reader(brain, "ada"), [], Encoder.embed
        me.say(NOTE, "Invoices are rendered with Typst.")
        plain = me.api.recall(PROMPT, project=PROJECT, mode="inject")
        monkeypatch.setattr(
            Encoder, "embed", lambda self, text, tokens: texts.append(text) or embed(self, text, tokens)
        )
        brain.retrieval.expect_prompt(expected, "mid")
        assert me.api.recall(PROMPT, project=PROJECT, mode="inject") == plain != []
    assert sorted(texts) == embedded
