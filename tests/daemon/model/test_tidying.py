"""The session writer tidies a project's notes once enough has changed."""

import json

import pytest

from tests.support.model import answer, operation, says, sent

FACTS = [
    "Exports leave out drafts.",
    "Exports are capped at 500 rows.",
    "The sidebar is 240 pixels wide.",
    "Releases happen on Thursdays.",
    *(f"The {name} service has a queue of its own." for name in ("billing", "search", "mail", "audit")),
]
MERGED = "Exports leave out drafts, and are capped at 500 rows."


@pytest.fixture
def tidy(box, model, sync, ask, configure):
    """Has the writer make the notes above, and answers the tidying that follows with these operations."""
    configure("llm_context = 32000")
    ask("remember", text="Exports are signed by hand.", personal=False, rule=False, tags=[])
    ask("remember", text="Exports never leave the region.", personal=False, rule=True, tags=[])

    def tidy(*operations, meanwhile=lambda: None):
        def tidied(request):
            notes = json.loads(json.loads(request.content)["messages"][1]["content"])["notes"]
            meanwhile()

            def labels(words):
                return [note["id"] for note in notes if words in note["text"]]

            return says(*({**each, "notes": [n for w in each["notes"] for n in labels(w)]} for each in operations))

        replies = [lambda _: says(*(operation(fact, fact) for fact in FACTS)), tidied]
        model.side_effect = lambda request: replies.pop(0)(request)
        box.chat().turn("Always quote the currency in exports.\n" + "\n".join(FACTS))
        return sync()

    return tidy


def texts(stored):
    return {note["text"] for note in stored()}


def test_it_merges_marks_and_drops_and_then_waits_for_more_to_change(box, model, ask, sync, stored, tidy):
    merge = {"op": "merge", "notes": ["drafts", "500"], "text": MERGED, "subject": "Exports", "triggers": ["export"]}
    mark = {"op": "mark", "notes": ["billing"], "applies": "when", "subject": "Billing queue"}
    assert tidy(merge, mark, {"op": "drop", "notes": ["sidebar"], "reason": "finished"}) is None
    assert texts(stored) & {*FACTS, MERGED} == {MERGED, *FACTS[3:]}
    [merged] = [note for note in stored() if note["text"] == MERGED]
    assert (merged["applies"], len(merged["merged"]), merged["sources"]) == ("when", 2, [stored("episode")[0]["id"]])
    assert ask("status")["problems"] == []
    chat = box.chat()
    briefing = chat.start()
    assert "] Billing queue" in briefing and "were tidied" in chat.shown

    model.side_effect = [says()]
    box.chat().turn("Rename the cart module to basket")
    assert sync() is None and "exchanges" in sent(model)


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"op": "drop", "notes": ["by hand"]}, "wrote, kept or pinned"),
        ({"op": "drop", "notes": ["the region"]}, "wrote, kept or pinned"),
        ({"op": "merge", "notes": ["drafts", "currency"], "text": MERGED}, "wrote, kept or pinned"),
        ({"op": "merge", "notes": ["drafts", "500"], "text": "Exports skip every audit and backup."}, "did not"),
        ({"op": "drop", "notes": []}, "not shown"),
    ],
)
def test_it_touches_nothing_of_the_users_and_invents_nothing(ask, stored, tidy, entry, reason):
    assert tidy(entry) is None
    assert len(stored()) == len(FACTS) + 2 and len(stored("rule")) == 1
    assert reason in ask("status")["writer"]["refused"][0]["reason"]


def test_a_note_that_the_user_edits_during_the_call_is_left_alone(ask, stored, tidy):
    def edit():
        [note] = [note for note in stored() if "sidebar" in note["text"]]
        ask("edit", id_=note["id"], text="The sidebar is 300 pixels wide.", scope=None)

    assert tidy({"op": "drop", "notes": ["sidebar"]}, meanwhile=edit) is None
    assert "The sidebar is 300 pixels wide." in texts(stored)


def test_a_bad_answer_changes_nothing_and_is_not_asked_for_again(box, model, sync, stored):
    model.side_effect = [says(*(operation(fact, fact) for fact in FACTS)), answer("All is tidy!"), says()]
    box.chat().turn("\n".join(FACTS))
    assert "not the JSON" in sync() and texts(stored) == set(FACTS)
    box.chat().turn("Rename the cart module to basket")
    assert sync() is None and model.call_count == 3
