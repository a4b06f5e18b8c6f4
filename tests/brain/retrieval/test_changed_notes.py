"""A prompt is given a note as it is now."""

from tests.brain.retrieval.support import PROJECT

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
