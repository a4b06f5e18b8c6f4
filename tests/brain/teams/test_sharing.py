"""What a team is given of a note, and who may change it."""

import re
import time

from atlaso.brain.accounts import teams
from atlaso.records import STATEMENT, timestamp
from tests.brain.teams.conftest import browser_of, leave
from tests.support.brain import item
from tests.support.signin import submit


def share(api, text, **fields):
    id_ = api.add(text, project="p", **fields)
    api.ask("/v1/teams/shop/share", ids=[id_])
    return id_


def seen(api):
    return api.ask("/v1/search", all_projects=True, teams=True)["results"]


def block(api, prompt=None, **fields):
    if prompt is None:
        return api.read("/v1/ambient", project="p", teams=True, **fields)["block"] or ""
    return api.ask("/v1/recall", q=prompt, project="p", mode="inject", teams=True, **fields)["additional_context"]


def test_a_teammate_gets_the_note_with_its_author_in_any_bank_and_nothing_of_its_chat(trio):
    _, ada, bob = trio
    private = {"session": "chat", "sources": ["episode00000"], "tags": ["manual", "secret-tag"], "bank": "work"}
    share(ada, "The canary host is called zebrafinch.", type="environment", files=["deploy.yml"], **private)
    for given in (block(bob), block(bob, bank="other"), block(bob, "what is the canary host called?")):
        assert "(ada, team shop): The canary host is called zebrafinch." in given
    (note,) = seen(bob)
    assert (note["type"], note["files"], note["session"]) == ("environment", ["deploy.yml"], None)
    assert not re.search("episode0|secret-tag|work", str(note))
    assert bob.read(f"/v1/memories/{note['id']}/timeline", teams=True)["results"] == [note]
    assert "(ada," not in block(ada, bank="work")  # she has her own


def test_a_client_that_does_not_ask_for_teams_gets_none_and_none_can_forge_an_author(trio):
    _, ada, bob = trio
    share(ada, "The canary host is called zebrafinch.")
    assert bob.recall("canary host", project="p") == bob.everything() == []
    own = bob.add("Mine.", project="p", team="shop", author="mia", restored=True)
    bob.patch(f"/v1/memories/{own}", json={"details": {"team": "shop", "author": "mia"}})
    assert "mia" not in block(bob)


def test_one_fact_from_two_people_is_given_once_and_ones_own_wins(trio):
    mia, ada, bob = trio
    share(ada, "We use pnpm for installs.")
    share(mia, "Remember that we use pnpm for installs")
    assert block(bob).count("pnpm") == block(bob, "what do we use for installs?").count("pnpm") == 1
    own = bob.add("we use pnpm for installs", project="p")
    assert [record["id"] for record in bob.recall("installs", project="p", teams=True)] == [own]


def test_notes_that_disagree_replace_nothing_and_are_all_given(trio):
    mia, ada, bob = trio
    spoken = {"tags": ["source:user", STATEMENT]}
    bob.add("The staging database listens on port 5432.", project="p", **spoken)
    share(mia, "The staging database listens on port 5433.", **spoken)
    share(ada, "The staging database now listens on port 6543 instead of 5433.", **spoken)
    assert [record["replaced_by"] for record in seen(bob)] == [None] * 3
    assert {"5432", "6543"} <= set(
        re.findall(r"\d{4}\b", block(bob, "which port does the staging database listen on?"))
    )


def test_a_copy_has_the_notes_labels_until_a_maintainer_edits_them_away(trio):
    mia, ada, bob = trio
    labels = {"subject": "zebrafinch", "applies": "when", "triggers": ["canary", "zebrafinch"]}
    origin = share(ada, "The canary host is called zebrafinch.", **labels)
    (copy,) = seen(bob)
    assert {name: copy[name] for name in labels} == labels
    mia.patch(f"/v1/memories/{copy['id']}", json={"text": "There is a canary host."}).raise_for_status()
    ada.store(item("Yes", "p", confirms=origin, writer="session"))
    (copy,) = seen(bob)
    assert "zebrafinch" not in str(copy) and (copy["triggers"], copy["confirmations"]) == (["canary"], 1)


def test_only_a_maintainer_makes_or_changes_a_rule_and_the_history_says_who(brain, trio):
    mia, ada, bob = trio
    origin = share(ada, "Squash before merging.", kind="rule")
    (note,) = seen(bob)
    path = f"/v1/memories/{note['id']}"
    assert note["kind"] == "note"
    assert [api.patch(path, json={"kind": "rule"}).status_code for api in (bob, ada, mia)] == [400, 400, 200]
    assert "(ada, standing rule of team shop)" in block(bob) and "user's own standing" not in block(bob)
    assert ada.patch(path, json={"text": "Never squash."}).status_code == 400
    assert mia.patch(path, json={"scope": "personal"}).status_code == 400
    ada.patch(f"/v1/memories/{origin}", json={"text": "Never squash."})
    assert [(record["kind"], record["text"]) for record in seen(bob)] == [("note", "Never squash.")]
    history = re.findall(r"<bdi>(\w+)</bdi> ([a-z ]+)\s+it<", browser_of(brain, bob).get(path[3:]).text)
    assert [(who, what.strip()) for who, what in history] == [
        ("ada", "edited"),
        ("mia", "made a rule of"),
        ("ada", "shared"),
    ]


def test_a_copy_is_retired_with_its_origin_and_keeps_a_maintainers_words(trio):
    mia, ada, bob = trio
    origin = share(ada, "Deploy on Fridays.")
    mia.patch(f"/v1/memories/{seen(mia)[0]['id']}", json={"text": "Deploy on Thursdays."})
    ada.store(item("Again.", "p", confirms=origin))
    assert "Thursdays" in block(bob) and "Thursdays" in block(ada)
    ada.store(item("Deploy on any day.", "p", replaces=[origin]))
    assert block(bob) == "" and seen(bob)[0]["replaced_by"] == "retired"


def test_automatic_sharing_takes_new_notes_only_and_not_one_that_was_taken_back(trio):
    _, ada, bob = trio
    old = ada.add("Old.", project="p")
    ada.ask("/v1/teams/shop/auto", project="p")
    ada.patch(f"/v1/memories/{old}", json={"text": "Old, mended."})
    ada.store(
        item("Imported.", "p", captured_at=timestamp(time.time() - 60)),
        item("A whole turn.", "p", tags=["transcript"]),
        item("Ran make", "p", kind="observation"),
        item("Elsewhere.", "q"),
        item("Personal."),
    )
    new = ada.add("New.", project="p")
    assert [record["text"] for record in seen(bob)] == ["New."]
    ada.ask("/v1/memories/unshare", ids=[new])
    ada.patch(f"/v1/memories/{new}", json={"text": "New, mended."})
    assert seen(bob) == []


def test_a_shared_note_moves_with_its_project_and_a_move_shares_nothing(trio):
    mia, ada, bob = trio
    ada.ask("/v1/teams/shop/auto", project="q")
    shared, private = share(ada, "Shared."), ada.add("Private.", project="p")
    mia.patch(f"/v1/memories/{seen(mia)[0]['id']}", json={"text": "Mended.", "kind": "rule"})
    for id_ in (shared, private):
        ada.patch(f"/v1/memories/{id_}", json={"project": "q"})
    assert [(record["text"], record["kind"], record["project"]) for record in seen(bob)] == [("Mended.", "rule", "q")]


def test_an_approval_is_for_the_words_that_were_read(brain, trio):
    mia, ada, bob = trio
    teams.configure(brain.database, teams.named(brain.database, "shop"), needs_approval=True)
    origin, browser = share(ada, "Harmless."), browser_of(brain, mia)
    form = dict(re.findall(r'name="(team|share|seen)" value="(\w+)"', browser.get("/team").text))
    ada.patch(f"/v1/memories/{origin}", json={"text": "Something else."})
    assert submit(browser, "/team/decide", decision="approve", **form).status_code == 409
    assert seen(bob) == []


def test_an_agents_token_shares_nothing_and_edits_no_team_note(brain, trio):
    mia, ada, _ = trio
    share(ada, "Shared.")
    agent = brain.client(mia.ask("/v1/device/exchange", tool="codex")["token"])
    asked = {"ids": [mia.add("Mine.", project="p")], "project": "p"}
    for path in ("/v1/teams/shop/share", "/v1/teams/shop/auto", "/v1/memories/unshare"):
        assert agent.post(path, json=asked).status_code == 403
    assert agent.patch(f"/v1/memories/{seen(mia)[1]['id']}", json={"text": "Changed."}).status_code == 404


def test_what_a_former_member_shared_stays_though_they_forget_it(brain, trio):
    _, ada, bob = trio
    origin = share(ada, "The canary host is called zebrafinch.")
    leave(brain, ada, "shop")
    ada.delete(f"/v1/memories/{origin}")
    assert seen(ada) == [] and "(ada, team shop)" in block(bob)
