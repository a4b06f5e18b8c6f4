"""Random joins, leaves, shares, edits and forgets against a simple model, read through every route, page and feed."""

import random
import re
from dataclasses import dataclass, field

import pytest

from atlaso.brain.accounts import teams
from atlaso.brain.memories.requests import Search
from atlaso.brain.web.visit import PageRoute
from tests.brain.teams.conftest import browser_of, join, leave
from tests.support.brain import MEMORY_ROUTES
from tests.support.signin import submit

STEPS, STEPS_A_READING = 90, 15
TEAMS = {"open": False, "strict": True}  # whether each needs approval
WRITES = {"batch", "edit", "delete", "forget", "cleanup", "share", "unshare", "hide", "share_automatically"}
WRITES |= {"settle_mentions"}


def words_in(reply):
    assert reply.status_code < 500, reply.text
    return set(re.findall(r"zq\d+z", reply.text))


@dataclass
class Note:
    owner: str
    word: str
    kind: str
    project: str | None


@dataclass
class Share:
    author: str
    word: str
    is_waiting: bool
    hidden_for: set = field(default_factory=set)


class World:
    def __init__(self, brain, dice):
        self.brain, self.dice, self.count = brain, dice, 0
        self.people = {name: brain.user(name) for name in ("ada", "bob", "cy", "eve")}
        self.browsers = {name: browser_of(brain, api) for name, api in self.people.items()}
        self.notes, self.shares, self.roles, self.auto, self.copies = {}, {}, {}, set(), {}
        self.checks_with_teammates = 0
        self.ids = []  # every id that anyone was ever given
        for team, needs_approval in TEAMS.items():
            teams.configure(brain.database, teams.add(brain.database, team), needs_approval=needs_approval)
            for name in ("ada", "bob", "cy"):
                self.roles[name, team] = name == "ada"
                join(brain, self.people[name], team, name == "ada")

    def new_word(self):
        self.count += 1
        return f"zq{self.count}z"

    def offer(self, name, team, id_):
        waits = TEAMS[team] and not self.roles[name, team]
        self.shares.setdefault((team, id_), Share(name, self.notes[id_].word, waits))

    def some_note(self, name):
        own = [id_ for id_, note in self.notes.items() if note.owner == name or self.dice.random() < 0.15]
        return self.dice.choice(own or ["unknownid000"])

    def is_own(self, name, id_):
        return id_ in self.notes and self.notes[id_].owner == name

    def some_copy(self):
        """A team's note: the key of its share, and the id that the team knows it by."""
        if not (keys := [key for key, share in self.shares.items() if not share.is_waiting]):
            return None, "unknownid000"
        team, _ = key = self.dice.choice(keys)
        held = self.brain.app.state.memories.search(
            teams.named(self.brain.database, team).id, Search(all_projects=True, bank="*", limit=1000)
        ).results
        (id_,) = (record["id"] for record in held if self.shares[key].word in record["text"])
        self.ids.append(id_)
        return key, id_

    def write(self, name, team):
        kind, project = self.dice.choice(["note"] * 4 + ["episode", "summary"]), self.dice.choice(["p", "p", "q", None])
        word = self.new_word()  # history gets a chat of its own, or a forget would write its summary anew
        id_ = self.people[name].add(
            f"The canary is {word}." if kind == "note" else word,
            project=project,
            kind=kind,
            session="chat" if kind == "note" else f"chat-{self.count}",
        )
        self.notes[id_] = Note(name, word, kind, project)
        self.ids.append(id_)
        for each in TEAMS:
            if kind == "note" and (name, each, project) in self.auto:
                self.offer(name, each, id_)

    def share(self, name, team):
        id_ = self.some_note(name)
        may = self.is_own(name, id_) and (name, team) in self.roles
        may = may and self.notes[id_].kind == "note" and self.notes[id_].project is not None
        assert self.people[name].post(f"/v1/teams/{team}/share", json={"ids": [id_]}).is_success == may
        if may:
            self.offer(name, team, id_)

    def share_automatically(self, name, team):
        on = self.dice.random() < 0.7
        reply = self.people[name].post(f"/v1/teams/{team}/auto", json={"project": "p", "on": on})
        assert reply.is_success == ((name, team) in self.roles)
        if reply.is_success:
            (self.auto.add if on else self.auto.discard)((name, team, "p"))

    def decide(self, name, team):
        maintainer = self.brain.app.state.memories.team_reports
        anyone = next((who for who, where in self.roles if where == team and self.roles[who, where]), None)
        for offer in maintainer.waiting(maintainer.member(self.people[anyone].user_id, team))[:2] if anyone else ():
            decision = self.dice.choice(["approve", "approve", "decline"])
            submit(self.browsers[name], "/team/decide", team=team, share=offer.id, seen=offer.seen, decision=decision)
            if self.roles.get((name, team)):
                self.shares[team, offer.record["id"]].is_waiting = False
                if decision == "decline":
                    del self.shares[team, offer.record["id"]]

    def unshare(self, name, team):
        key, id_ = self.some_copy()
        self.people[name].post("/v1/memories/unshare", json={"ids": [id_]})
        if key and (name, key[0]) in self.roles and (self.roles[name, key[0]] or self.shares[key].author == name):
            del self.shares[key]

    def hide(self, name, team):
        (key, id_), on = self.some_copy(), self.dice.random() < 0.7
        self.people[name].ask("/v1/memories/hide", ids=[id_], on=on)
        if key and (name, key[0]) in self.roles:
            (self.shares[key].hidden_for.add if on else self.shares[key].hidden_for.discard)(name)

    def edit_copy(self, name, team):
        (key, id_), word = self.some_copy(), self.new_word()
        may = bool(key) and (name, key[0]) in self.roles
        may = may and (self.roles[name, key[0]] or (self.shares[key].author == name and not TEAMS[key[0]]))
        assert self.people[name].patch(f"/v1/memories/{id_}", json={"text": f"The canary is {word}."}).is_success == may
        if may:
            self.shares[key].word = word

    def edit(self, name, team):
        id_, word, personal = self.some_note(name), self.new_word(), self.dice.random() < 0.3
        is_history = id_ in self.notes and self.notes[id_].kind != "note"  # it must not seem to quote a note
        changes = {"text": word if is_history else f"The canary is {word}.", "scope": "personal" if personal else None}
        assert self.people[name].patch(f"/v1/memories/{id_}", json=changes).is_success == self.is_own(name, id_)
        if self.is_own(name, id_):
            self.notes[id_].word, self.notes[id_].project = word, None if personal else self.notes[id_].project
            for each in self.followed(name, id_):
                share = self.shares[each, id_]
                share.word = word
                if TEAMS[each] and not self.roles[name, each]:
                    share.is_waiting, share.hidden_for = True, set()
                if self.notes[id_].project is None:
                    del self.shares[each, id_]

    def forget(self, name, team):
        id_ = self.some_note(name) if self.dice.random() < 0.8 else self.some_copy()[1]
        assert self.people[name].delete(f"/v1/memories/{id_}").is_success == self.is_own(name, id_)
        if self.is_own(name, id_):
            del self.notes[id_]
            for each in self.followed(name, id_):
                del self.shares[each, id_]

    def followed(self, name, id_):
        return [team for team in TEAMS if (team, id_) in self.shares and (name, team) in self.roles]

    def join(self, name, team):
        self.roles[name, team] = self.dice.random() < 0.4
        join(self.brain, self.people[name], team, self.roles[name, team])

    def leave(self, name, team):
        if self.roles.pop((name, team), None) is not None:
            leave(self.brain, self.people[name], team)
            self.auto.discard((name, team, "p"))
            waiting = [
                key for key, one in self.shares.items() if (key[0], one.author, one.is_waiting) == (team, name, True)
            ]
            for key in waiting:
                del self.shares[key]

    def pull(self, name):
        """What a device that follows the feeds holds of its teams."""
        api, copies = self.people[name], self.copies.setdefault(name, {})
        current = [team["name"] for team in api.read("/v1/memories/sync")["teams"]]
        for team in set(copies) - set(current):
            del copies[team]
        for team in current:
            cursor, held = copies.get(team, (0, {}))
            page = api.read(f"/v1/teams/{team}/sync", since=cursor)
            held |= {record["id"]: record["text"] for record in page["deposits"]}
            gone = {tombstone["id"] for tombstone in page["tombstones"]}
            copies[team] = page["next_cursor"], {id_: text for id_, text in held.items() if id_ not in gone}
        return set(re.findall(r"zq\d+z", str(copies)))

    def check(self, name, everywhere):
        api, browser = self.people[name], self.browsers[name]
        own = {note.word for note in self.notes.values() if note.owner == name}
        of_teams = [(team, share) for (team, _), share in self.shares.items() if (name, team) in self.roles]
        shared = {share.word for _, share in of_teams if not share.is_waiting}
        given = {share.word for _, share in of_teams if not share.is_waiting and name not in share.hidden_for}
        to_approve = {share.word for team, share in of_teams if self.roles[name, team]}
        everything = {"all_projects": True, "limit": 1000, "kinds": ["note", "rule", "episode", "summary"]}
        listed = words_in(api.post("/v1/search", json={**everything, "teams": True}))
        assert listed - own == given - own - self.left_behind(name, given - listed)
        assert self.pull(name) - own == listed - own
        self.checks_with_teammates += bool(listed - own)
        if not everywhere:
            return
        id_ = self.dice.choice(self.ids)
        for with_teams in (False, True):
            asked = {"q": "what is the canary?", "project": "p", "limit": 100, "max_tokens": 2000, "teams": with_teams}
            for route in MEMORY_ROUTES:
                if route.name not in WRITES:
                    for more in ({"mode": "inject", "explain": True}, {"all_projects": True})[
                        : 1 + ("recall" in route.name)
                    ]:
                        path = route.path.format(id=id_, team=self.dice.choice(list(TEAMS)))
                        reply = api.request(
                            min(route.methods), path, params=asked | more, json=asked | more | {"ids": self.ids}
                        )
                        by_id = route.name in ("get", "timeline")
                        allowed = shared if with_teams and by_id else given if with_teams or "teams" in path else set()
                        assert words_in(reply) <= own | allowed, (name, path, with_teams)
        pages = [
            route.path for route in self.brain.app.routes if isinstance(route, PageRoute) and "GET" in route.methods
        ]
        for path in {*pages, "/?q=canary&kind=all", "/session?id=chat", "/team?name=strict"} - {"/events"}:
            allowed = shared | to_approve if path.startswith("/team") else shared if "{id}" in path else given
            assert words_in(browser.get(path.format(id=id_, name="none"))) <= own | allowed, (name, path)
        assert words_in(submit(browser, "/recall", prompt="what is the canary?", project="p")) <= own | given

    def left_behind(self, name, words):
        """Authors are not given the copy of their own note, though they changed their own while out of the team."""
        return {share.word for share in self.shares.values() if share.author == name} & words


MOVES = ["write"] * 6 + ["share"] * 6 + ["decide"] * 3 + ["share_automatically", "unshare", "hide", "hide"]
MOVES += ["edit", "edit", "edit_copy", "edit_copy", "forget", "forget", "join", "join", "leave"]


@pytest.mark.parametrize("seed", [1])
def test_nobody_reads_or_changes_more_than_the_model_allows(brain, seed):
    world = World(brain, dice := random.Random(f"{seed} {brain.database.is_postgres}"))
    for name in world.people:
        for move in ([world.write] * 3 + [world.share] * 2) * 2:
            move(name, dice.choice(list(TEAMS)))
    for step in range(1, STEPS + 1):
        getattr(world, dice.choice(MOVES))(dice.choice(list(world.people)), dice.choice(list(TEAMS)))
        world.check(dice.choice(list(world.people)), everywhere=step % STEPS_A_READING == 0)
    assert world.checks_with_teammates > STEPS // 4  # or the run proves little
