"""Seeded walks over chats, pauses, edits, forgets, revocations and the daemon's life, against a simple model.

Nothing that was withdrawn is given, and nothing else is lost.
"""

import random
from collections import Counter

import pytest

from atlaso.store import pauses, revocations
from tests.sync.rig import OFFLINE, PROJECT, revoke_on_brain

TOOLS = ("cursor", "claude-code")
STEPS = 70


def fact(service, host):
    return f"The {service} service runs on the host {host}."


class Walk:
    """Each fact is about a service and a host of its own, so a host's name shows where that fact has gone."""

    def __init__(self, device, user, seed):
        self.device, self.user, self.random = device, user, random.Random(seed)
        self.folder = str(device.folder)
        self.hosts = {}  # by service, of the facts that hold
        self.withdrawn = set()  # the hosts that were forgotten, edited away, or named where nothing may be kept
        self.asides = set()  # other words of the chats, which must stay
        self.revoked = set()
        self.is_paused = False
        self.happened = Counter()

    def name(self):
        return "".join(self.random.choice("bdfgklmnprtvz") + self.random.choice("aiou") for _ in range(4))

    def check(self, tool, given):
        assert not [host for host in self.withdrawn if host in given], "a withdrawn fact was given"
        if self.is_paused or tool in self.revoked:
            assert "\n- [" not in given, "a paused project or a revoked tool was given notes"
        return given

    def state_a_fact(self, tool):
        service, host, aside = self.name(), self.name(), self.name()
        chat = self.device.chat(tool)
        self.check(tool, chat.turn(f"Remember that {fact(service, host)}", f"Noted. The mascot {aside} is drawn too."))
        if self.is_paused or tool in self.revoked:
            self.withdrawn.add(host)
        else:
            self.hosts[service] = host
            self.asides.add(aside)

    def ask_and_hear_it_repeated(self, tool):
        service, host = self.random.choice([*self.hosts.items()] or [("no", "none")])
        chat, aside = self.device.chat(tool), self.name()
        given = chat.start() + chat.ask(f"Which host does the {service} service run on?")
        chat.reply(f"{fact(service, host)} The mascot {aside} is drawn too.")
        self.happened["answered"] += host in self.check(tool, given)
        if not (self.is_paused or tool in self.revoked):
            self.asides.add(aside)

    def take_a_note(self):
        """Gives a service, and its note's id. Commands need the daemon."""
        self.come_online(None)
        service = self.random.choice(list(self.hosts))
        notes = [r for r in self.user.everything() if r["kind"] == "note" and self.hosts[service] in r["text"]]
        self.withdrawn.add(self.hosts.pop(service))
        return service, notes[0]["id"]

    def forget(self, _):
        if self.hosts:
            _, id_ = self.take_a_note()
            self.device.network.fault = self.random.choice([None, OFFLINE])
            self.device.forget(id_)

    def edit(self, _):
        if self.hosts:
            service, id_ = self.take_a_note()
            self.hosts[service] = self.name()
            self.device.ask("edit", id_=id_, text=fact(service, self.hosts[service]), scope=None)

    def pause_or_resume(self, _):
        self.is_paused = not self.is_paused and self.random.random() < 0.6
        pauses.change(self.folder, **{"adding" if self.is_paused else "without": PROJECT})

    def revoke_overnight(self, tool):
        self.come_online(None)
        self.device.idle_out()
        revoke_on_brain(self.user, self.device, tool)
        self.revoked.add(tool)
        self.ask_and_hear_it_repeated(tool)
        self.device.start_daemon()

    def restore(self, tool):
        self.come_online(None)
        if tool in self.revoked:
            self.device.connect(self.user, tool)
            self.revoked.remove(tool)

    def idle_out(self, _):
        self.device.idle_out()

    def restart(self, _):
        self.device.idle_out()
        self.device.start_daemon()

    def go_offline(self, _):
        self.device.network.fault = OFFLINE

    def come_online(self, _):
        self.device.network.fault = None
        self.device.start_daemon()
        self.device.ask("sync")

    def step(self):
        weights = {self.state_a_fact: 9, self.ask_and_hear_it_repeated: 8, self.forget: 2, self.edit: 2}
        weights |= {self.pause_or_resume: 2, self.revoke_overnight: 1, self.restore: 3, self.idle_out: 1}
        weights |= {self.restart: 2, self.go_offline: 1, self.come_online: 3}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        self.happened[action.__name__] += 1
        action(self.random.choice(TOOLS))


@pytest.mark.parametrize("seed", range(3))
def test_nothing_withdrawn_is_given_and_nothing_else_is_lost(device, ada, seed):
    walk = Walk(device, ada, seed)
    for _ in range(STEPS):
        walk.step()
    pauses.change(walk.folder, without=PROJECT)
    for tool in TOOLS:
        walk.restore(tool)
    assert not revocations.revoked_tools(walk.folder)

    stored, briefing = str(ada.everything()), device.chat().start()
    assert [host for host in walk.hosts.values() if host not in briefing] == []
    assert [aside for aside in walk.asides if aside not in stored] == []
    assert [host for host in walk.withdrawn if host in stored or device.files_holding(host)] == []
    assert walk.hosts and walk.withdrawn and walk.asides and walk.happened["answered"]
