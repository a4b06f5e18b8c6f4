"""Commands say what happened. They run in this process, on a device's real operations."""

import pytest

from atlaso.brain.accounts import teams
from atlaso.cli import common, memories, rules
from atlaso.cli import teams as team_commands
from atlaso.client import public
from atlaso.daemon.operations import Operations
from atlaso.errors import BadInput
from atlaso.mcp import reach, tools
from tests.brain.teams.conftest import join, leave
from tests.sync.rig import OFFLINE, PROJECT, new_name, texts


class Direct:
    """Takes the place of the daemon's socket."""

    def __init__(self, device):
        self._device = device

    def __getattr__(self, name):
        self._device.wake_up()
        return getattr(Operations(self._device.runtime, self._device.env, None, PROJECT), name)


@pytest.fixture
def run(device, monkeypatch, capsys):
    for module in (common, public, reach, rules):
        monkeypatch.setattr(module, "daemon_in", lambda *_, **__: Direct(device))

    def output(command, *given, **named):
        command(*given, **named)
        return "".join(capsys.readouterr())

    return output


def test_an_author_is_told_what_became_of_a_shared_note(local_brain, run, ada, bo):
    team, brain = teams.add(local_brain.database, new_name()), local_brain.app.state.memories
    teams.configure(local_brain.database, team, needs_approval=True)
    join(local_brain, ada, team.name)
    join(local_brain, bo, team.name, maintainer=True)

    def decide(approved):
        (offer,) = brain.team_reports.waiting(brain.team_reports.member(bo.user_id, team.name))
        brain.team_notes.decide(bo.user_id, team.name, offer.id, offer.seen, approved)

    id_ = ada.add("Deploy on Fridays.", project=PROJECT)
    assert "Offered 1 note" in run(team_commands.share, [id_])
    assert run(team_commands.share, [id_]) == f"{id_} waits for approval already.\n"
    decide(False)
    assert f"declined: {id_} Deploy on Fridays." in run(team_commands.teams)
    run(team_commands.share, [id_])
    decide(True)
    assert "Nothing changed" in run(memories.edit, id_, ["Deploy on Fridays."])
    assert f"withdrew 1 note from {team.name}" in run(memories.edit, id_, ["Deploy on Mondays."])
    decide(True)
    leave(local_brain, ada, team.name)
    assert f"You have left {team.name}" in run(memories.edit, id_, ["Deploy on Sundays."])
    said = run(memories.forget, [id_])
    assert f"{team.name}, which you have left, keeps a copy" in said and "Forgot" not in said


def test_replacing_a_shared_note_says_that_the_teams_copy_is_retired(local_brain, run, ada):
    team = teams.add(local_brain.database, new_name()).name
    join(local_brain, ada, team)

    def shared(text):
        id_ = ada.add(text, project=PROJECT, tags=[], writer="agent")
        ada.ask(f"/v1/teams/{team}/share", ids=[id_])
        return id_

    def remember(text, old):
        call = reach.McpCall("claude-code", [])
        call.to_write = call.require_own = lambda *_: reach.Where(PROJECT)
        return tools.remember(call, text, replaces=[old[:6]])

    shared("Use tabs.")
    assert f"retired the copy of 1 note in {team}" in run(rules.add, ["Use tabs."])
    said = remember("The port is 2.", shared("The port is 1."))
    assert f"retired the copy in team {team}" in said and "The new note is not shared" in said
    assert "team" not in remember("Use Typst.", ada.add("Use LaTeX.", project=PROJECT, tags=[], writer="agent"))
    old = shared("Deploy on Fridays.")
    leave(local_brain, ada, team)
    assert f"has left team {team}, which keeps its copy" in remember("Deploy on Mondays.", old)


def test_a_rule_that_is_too_long_or_there_already_is_refused_wherever_it_is_made(run, ada):
    long, twin = ada.add("long " * 900, project=PROJECT), ada.add("use tabs", project=PROJECT)
    assert "Added a rule" in run(rules.add, ["Use tabs."])
    assert "a rule already" in run(rules.add, ["USE TABS"])
    (rule,) = (record["id"] for record in ada.everything() if record["kind"] == "rule")
    assert run(rules.pin, [rule]) == f"{rule} is a rule already.\n"
    for cause, command, *given in [
        ("4,000 bytes", rules.add, ["long " * 900]),
        ("4,000 bytes", rules.pin, [ada.add("Short.", project=PROJECT), long]),
        ("4,000 bytes", rules.bind, long, ["make seed"]),
        ("4,000 bytes", memories.edit, rule, ["long " * 900]),
        ("says that already", rules.pin, [twin]),
        ("says that already", rules.bind, twin, ["make seed"]),
    ]:
        with pytest.raises(BadInput, match=cause):
            run(command, *given)
    assert texts(ada, "rule") == ["Use tabs."]


def test_a_long_rule_that_is_stored_already_is_named_and_can_be_bound_and_unpinned(run, ada):
    rule = ada.add("long " * 1500, project=PROJECT, kind="rule")
    assert f"no room for 1 rule ({rule})" in run(rules.list_)
    assert "It binds now" in run(rules.bind, rule, ["make seed"])
    assert "Unpinned 1 note" in run(rules.unpin, [rule])


def test_two_devices_that_add_one_rule_offline_make_one_rule(new_device, network, ada):
    both = [new_device().connect(ada) for _ in range(2)]
    network.fault = OFFLINE
    for device, text in zip(both, ("Use tabs.", "use tabs"), strict=True):
        device.ask("add_rule", text=text, personal=False, commands=[], globs=[])
    network.fault = None
    for device in both:
        device.sync()
    assert texts(ada, "rule") == ["Use tabs."]
    assert [record["text"] for record in both[1].copy.records()] == ["Use tabs."]
