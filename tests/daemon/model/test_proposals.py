"""Repeats and bans become proposed rules, from a chat's hooks to the line that tells the user."""

import pytest

from tests.support.model import operation, says, sent

BAN = "No, don't run the seeds, they wipe the shared data."
NOTE = "Don't run the seeds (`make seed`): they wipe the shared data."
DRAFTS = "Open pull requests as drafts"


@pytest.fixture
def say(box, model, sync, stored):
    def say(prompt, *operations, chat=None):
        model.side_effect = [says(*operations)]
        (chat or box.chat()).turn(prompt)
        assert sync() is None
        return stored()

    return say


def instruction(quote, text="", op="add", **fields):
    return {**operation(quote, text, op, note="N1", **fields), "type": "constraint"}


def test_a_ban_is_proposed_told_once_amended_and_gone_with_an_edit(box, model, say, ask, stored):
    chat = box.chat()
    chat.ask("set up the database")
    chat.ran("make seed")
    chat.reply("Seeded.")
    say("what did that load into the tables?", chat=chat)
    fields = {"bans": ["make seed"], "on_commands": ["make seed"]}
    [note] = say(BAN, instruction("don't run the seeds", NOTE, **fields), chat=chat)
    assert (note["proposed"], note["would_block"], note["kind"]) == ("banned", ["make seed"], "note")
    say("now list the tables", chat=chat)
    assert "atlaso review" in chat.shown

    update = instruction("seeds also take an hour", f"{NOTE} They take an hour.", "update")
    [note] = say("The seeds also take an hour.", update)
    assert (note["would_block"], note["on_commands"], len(note["sources"])) == (["make seed"], ["make seed"], 2)
    later = box.chat()
    later.start()
    assert "atlaso review" not in later.shown

    ask("edit", id_=note["id"], text="The shared data is precious.", scope=None)
    ask("sync")
    assert not stored()[0].keys() & {"proposed", "would_block", "on_commands"}


def test_a_condition_that_is_added_later_leaves_a_rule_that_stops_nothing(say):
    say("No, don't run make seed.", instruction("don't run make seed", "Don't run make seed.", bans=["make seed"]))
    text = "Don't run make seed unless the database is local."
    [note] = say(text, instruction(text, text, "update"))
    assert note["proposed"] == "banned" and "would_block" not in note


@pytest.mark.parametrize("op", ["confirm", "update"])
def test_a_repeat_in_another_chat_is_proposed_until_the_user_has_answered(box, say, ask, op):
    chat = box.chat()
    say(f"{DRAFTS}, please", instruction(DRAFTS, f"{DRAFTS}."), chat=chat)

    def again(words, chat=None):
        return say(f"{DRAFTS}, {words}", instruction(DRAFTS, f"{DRAFTS}, {words}.", op, again=True), chat=chat)[0]

    assert "proposed" not in again("like before", chat)
    note = again("as I said")
    assert note["proposed"] == "repeated" and len(note["sources"]) == len(note["quotes"]) == 3
    ask("accept_rule", id_=note["id"])
    assert say(f"{DRAFTS}!", instruction(DRAFTS, op="confirm")) == []
    assert not [rule for rule in ask("recent", limit=9, kinds=["rule"])["records"] if "proposed" in rule]


def test_an_instruction_that_left_no_note_is_shown_to_the_model_when_it_comes_again(model, say):
    assert say("Sort the imports in one block.") == []
    new = instruction("Squash the commits", "Squash the commits.", again=True)
    repeat = instruction("imports in one block", "Keep the imports in one block.", again=True)
    notes = say("Squash the commits. Put the imports in one block.", new, repeat)
    assert sent(model)["exchanges"][0]["said_before"] == ["Sort the imports in one block."]
    assert [(note.get("proposed"), len(note["quotes"])) for note in notes] == [(None, 1), ("repeated", 2)]


def test_a_note_that_the_user_kept_is_not_proposed_even_after_an_amendment(say, ask):
    [note] = say(f"{DRAFTS}, please", instruction(DRAFTS, f"{DRAFTS}."))
    ask("keep", ids=[note["id"]])
    say(f"{DRAFTS}, with a label", instruction(DRAFTS, f"{DRAFTS}, with a label.", "update", again=True))
    [note] = say(f"{DRAFTS}!", instruction(DRAFTS, op="confirm"))
    assert "proposed" not in note


def test_a_proposal_that_the_user_only_approved_is_not_said_twice_by_saying_it_once(box, model, say, sync):
    chat = box.chat()
    chat.turn("how should we handle reviews?", f"{DRAFTS}. Shall I?")
    say("yes", instruction(DRAFTS, f"{DRAFTS}.", approval="yes"), chat=chat)
    [note] = say(f"{DRAFTS}!", instruction(DRAFTS, op="confirm"))
    assert sent(model)["notes"][0]["by"] == "user" and "proposed" not in note


def test_a_merge_of_one_instruction_from_two_chats_is_proposed_and_then_left_alone(model, say, ask, stored):
    say(f"{DRAFTS} with gh pr create", instruction(DRAFTS, f"{DRAFTS}.", on_commands=["gh pr create"]))
    say("Open all pull requests as drafts", instruction("all pull requests as drafts", f"{DRAFTS}, all of them."))
    say("Squash the commits", instruction("Squash the commits", "Squash the commits."))
    merge = {"op": "merge", "notes": ["N1", "N2"], "text": f"{DRAFTS}."}
    model.side_effect = [says(merge), says({"op": "drop", "notes": ["N1"], "reason": "undone", "by": "N2"})]
    ask("tidy")
    assert "kept or pinned" in ask("tidy")["refusals"][0]
    [note] = [note for note in stored() if "merged" in note]
    assert (note["proposed"], note["on_commands"], len(note["quotes"])) == ("repeated", ["gh pr create"], 2)


def test_a_standing_statement_said_again_is_proposed_with_no_model(box, ask, stored):
    def state(chat):
        chat.turn("Always open pull requests as drafts.")
        ask("sync")
        return [note for note in stored() if "proposed" in note]

    chat = box.chat()
    assert not state(chat) and not state(chat)
    [note] = state(box.chat("cursor"))
    assert note["proposed"] == "repeated" and len(note["sources"]) == len(note["quotes"]) == 3
    assert "atlaso review" in box.chat("cursor").start()
    assert "atlaso review" not in box.chat("cursor").start()
    ask("accept_rule", id_=note["id"])
    assert not state(box.chat()) and not state(box.chat())
