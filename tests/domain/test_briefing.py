from atlaso.domain import briefing, render
from atlaso.domain.briefing import Use
from atlaso.domain.eligibility import Situation
from tests.domain.support import record


def said(text, days_ago=0, **fields):
    return record(text, days_ago, **{"tags": ["source:user"], **fields})


def briefed(*records, tokens=1000, uses=None):
    return [each["text"] for each in briefing.choose(records, Situation("now"), tokens, uses or {})]


def test_every_rule_comes_before_any_note_and_the_last_session_keeps_a_place():
    rules = [
        record(f"Rule {number}: never call the vendor's endpoint from any test.", 9, kind="rule")
        for number in range(25)
    ]
    notes = [said(f"The widget number {number} is drawn in blue.") for number in range(99)]
    chosen = briefing.choose([*notes, record("Goal: pay.", kind="summary", session="s"), *rules], Situation(), 1000, {})
    assert chosen[:25] == rules and [each["kind"] for each in chosen[-2:]] == ["note", "summary"]
    assert render.block(chosen, 1000).ids == [each["id"] for each in chosen]


def test_standing_notes_come_first_and_the_agents_own_come_last():
    order = briefed(
        said("by the agent", type="convention", writer="agent"),
        said("a decision", type="decision"),
        said("a preference", 30, type="preference"),
    )
    assert order == ["a preference", "a decision", "by the agent"]


def test_confirmation_and_use_outrank_the_date():
    new, used, confirmed = (said(text, days, type="convention") for text, days in (("new", 0), ("used", 9), ("ok", 20)))
    assert briefed(new, used, {**confirmed, "confirmations": 3}, uses={used["id"]: Use(3)}) == ["ok", "used", "new"]


def test_a_note_fades_unless_something_speaks_for_it():
    old = [said("unconfirmed", 200), said("used", 200), said("by hand", 900, writer="user")]
    old += [said("standing", 200, type="preference"), said("ended", ends_at="2026-01-01")]
    uses = {old[1]["id"]: Use(1, "2026-01-20")}
    assert set(briefed(*old, uses=uses)) == {"used", "by hand", "standing"}
    assert briefed(old[0]) == ["unconfirmed"]  # nothing has happened since


def test_a_replaced_decision_is_not_briefed_through_a_summary():
    summary = record("Goal: Add a cart. We install packages with npm.\nChanged: cart.py.", kind="summary", session="s")
    old = said("We install packages with npm.", session="s", replaced_by="another")
    assert briefed(summary, old) == ["Goal: Add a cart.\nChanged: cart.py."]
