"""A device's copy of its teams' notes."""

import pytest

from atlaso.brain.accounts import teams, users
from atlaso.cli.common import show_found
from atlaso.client.public import Found
from atlaso.errors import BadInput, SignedOut
from tests.brain.teams.conftest import join, leave
from tests.sync.rig import OFFLINE, PORT_NOTE, PORT_QUESTION, PROJECT, new_name, sign_out_on_brain, texts


@pytest.fixture
def team(local_brain, ada, bo):
    """Bo has shared one note with it, and Ada's device is the reader."""
    name = teams.add(local_brain.database, new_name()).name
    for person in (ada, bo):
        join(local_brain, person, name)
    bo.ask(f"/v1/teams/{name}/share", ids=[bo.add(PORT_NOTE, project=PROJECT, files=["db/staging.yml"])])
    return name


def test_a_teams_note_is_recalled_offline_with_its_author_and_is_never_taken_for_ones_own(
    local_brain, team, device, network, ada, bo
):
    device.sync()
    network.fault = OFFLINE
    named = f"({users.name_of(local_brain.database, bo.user_id)}, team {team}): {PORT_NOTE}"
    assert named in device.chat().start()
    assert named in device.chat(ATLASO_BANK="other").ask(PORT_QUESTION)
    assert "port 6543" not in device.chat(ATLASO_PROJECT="another").start()
    assert (device.copy.count(), list(device.copy.records())) == (0, [])

    network.fault = None
    (note,) = device.copy.of_team(team)
    with pytest.raises(BadInput, match="atlaso hide"):
        device.forget(note["id"])
    device.ask("remember", text=PORT_NOTE, personal=False, rule=False, tags=[])
    assert PORT_NOTE in texts(ada)


def test_a_teams_note_comes_with_the_file_that_it_is_about(team, device):
    device.sync()
    chat = device.chat()
    chat.ask("hello")
    chat.read("db/staging.yml")
    assert f"team {team}): {PORT_NOTE}" in str(chat.output)


def test_a_member_who_was_removed_while_the_daemon_was_down_is_given_none_of_it(local_brain, team, device, ada):
    device.sync()
    device.idle_out()
    leave(local_brain, ada, team)
    chat = device.chat()
    given = chat.start() + chat.read("db/staging.yml")
    device.start_daemon()
    assert "6543" not in given + chat.ask(PORT_QUESTION) + chat.read("db/staging.yml")


def test_a_copy_that_an_old_client_filled_gets_the_teams_notes_that_it_was_not_sent(team, device):
    device.queue("One of her own")
    device.sync()
    (note,), edition = device.copy.of_team(team), device.copy.state("edition")
    device.copy.remove([note["id"]])
    without_protocol = edition.rpartition(" ")[0]
    device.copy.set_state("edition", without_protocol)
    device.copy.set_state("teams", device.copy.state("teams").replace(edition, without_protocol))
    device.sync()
    assert device.copy.of_team(team) == [note]


def test_hiding_takes_a_note_off_the_device_and_undoing_brings_it_back(team, device):
    device.sync()
    (note,) = device.copy.of_team(team)
    assert device.ask("hide", ids=[note["id"][:6]], on=True) == {note["id"]: True}
    assert device.copy.of_team(team) == []
    device.ask("hide", ids=[note["id"]], on=False)
    assert device.copy.of_team(team) == [note]


@pytest.mark.parametrize("ending", ["left", "forgotten", "edited", "signed out"])
def test_no_file_holds_the_note_after_the_next_sync(local_brain, team, device, ada, bo, ending):
    device.sync()
    assert device.files_holding("listens on port")
    origin = f"/v1/memories/{bo.everything()[0]['id']}"
    if ending == "signed out":
        sign_out_on_brain(ada, device)
        with pytest.raises(SignedOut):
            device.sync()
    else:
        {
            "left": lambda: leave(local_brain, ada, team),
            "forgotten": lambda: bo.delete(origin),
            "edited": lambda: bo.patch(origin, json={"text": "There is no staging."}),
        }[ending]()
        device.sync()
    assert device.files_holding("listens on port") == []


def test_a_teams_rule_binds_a_member_who_accepts_it_and_no_teammate_can_then_lift_it(team, device, bo, capsys):
    rule = bo.add("Never run the seeds.", project=PROJECT, kind="rule", blocks=["make seed"])
    bo.ask(f"/v1/teams/{team}/share", ids=[rule])
    device.sync()
    chat, call = device.chat(), {"tool_name": "Bash", "tool_input": {"command": "make seed"}}
    chat.send("PreToolUse", **call)
    assert not chat.output
    device.ask("accept_rule", id_=next(each["id"] for each in device.copy.of_team(team) if "blocks" in each))
    show_found(Found([*device.copy.records(), *device.copy.of_team(team)], False), False, "")
    listed = capsys.readouterr().out
    assert "in team" in listed and "stops `make seed`" in listed and "if you accept" not in listed
    bo.ask("/v1/memories/unshare", ids=[rule])
    device.sync()
    chat.send("PreToolUse", **call)
    assert chat.output["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_an_agent_that_forgets_a_note_is_told_that_a_former_team_keeps_it(local_brain, team, device, ada):
    id_ = ada.add("Deploy on Fridays.", project=PROJECT)
    ada.ask(f"/v1/teams/{team}/share", ids=[id_])
    leave(local_brain, ada, team)
    forgotten = device.ask("forget", tool="cursor", ids=[id_], session=None, project=None)
    assert forgotten["ids"] == [id_] and f"the team {team}, which you have left" in forgotten["remaining"][-1]
