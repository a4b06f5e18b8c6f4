"""Binding in the viewer's forms. No browser is needed."""

import re

from atlaso.brain.accounts import teams
from tests.brain.teams.conftest import join
from tests.support.brain import item
from tests.support.signin import submit


def seen(client, id_):
    return re.search(r'name="seen" value="(\w+)"', client.get(f"/memories/{id_}/bind").text)[1]


def test_a_note_is_bound_only_by_good_input_on_a_form_that_is_not_stale(ada, logged_in):
    id_, episode = ada.add("No seeds.", on_commands=["gh api"]), ada.add("User: hi", kind="episode")
    path, shown = f"/memories/{id_}/bind", seen(logged_in, id_)
    assert "<code>gh api</code>" in logged_in.get("/").text
    for typed, cause in (
        ({"blocks": f"deploy --token ghp_{'a1B2' * 9}"}, "seems to hold a secret"),
        ({"protects": "../outside"}, "must be a path or a glob"),
        ({"protects": "/home/ada/shop/src"}, "must begin at the repository"),
        ({"blocks": "\n".join(f"make t{number}" for number in range(51))}, "at most 50 commands"),
        ({"blocks": ""}, "Give a command or a path"),
    ):
        reply = submit(logged_in, path, seen=shown, **typed)
        assert (
            reply.status_code == 400 and cause in reply.text and f">{''.join(typed.values())}</textarea>" in reply.text
        )
    assert submit(logged_in, f"/memories/{id_}/lift", minutes="60").status_code == 400
    assert submit(logged_in, f"/memories/{episode}/bind", blocks="ls").status_code == 400
    assert [submit(logged_in, path, seen=shown, blocks="make seed").status_code for _ in range(2)] == [303, 303]
    assert submit(logged_in, path, seen=shown, blocks="ls").status_code == 409
    assert submit(logged_in, f"/memories/{id_}/lift", minutes="-1").status_code == 400
    submit(logged_in, "/rules", text="No seeds.", blocks="make reset")
    assert "a rule already" in logged_in.get("/rules").text
    assert [rule["blocks"] for rule in ada.everything() if rule["kind"] == "rule"] == [["make seed", "make reset"]]


def test_a_teams_rule_is_offered_until_it_is_accepted_and_again_when_it_names_more(brain, ada, logged_in):
    teams.add(brain.database, "shop")
    bob = brain.user("bob")
    for member in (ada, bob):
        join(brain, member, "shop")
    origin = bob.add("No seeds.", project="p", kind="rule", blocks=["make seed"])
    bob.ask("/v1/teams/shop/share", ids=[origin])
    id_ = ada.read("/v1/memories", teams=True)["deposits"][0]["id"]
    stale = seen(logged_in, id_)
    for blocks in (["make seed"], ["make seed", "make reset"]):
        bob.store(item("Bound.", "p", rebinds=origin, blocks=blocks))
        assert "if you accept it" in logged_in.get("/team").text
        shown = seen(logged_in, id_)
        assert submit(logged_in, f"/memories/{id_}/bind", seen=shown, blocks="ls").status_code == 404
        for _ in range(2):
            assert submit(logged_in, f"/memories/{id_}/accept", seen=shown).status_code == 303
        assert [(rule["project"], rule["blocks"]) for rule in ada.everything()] == [("p", blocks)]
        assert "if you accept it" not in logged_in.get("/team").text
    assert submit(logged_in, f"/memories/{id_}/accept", seen=stale).status_code == 409
