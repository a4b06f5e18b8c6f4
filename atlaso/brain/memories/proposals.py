"""The evidence for a proposed rule: when its user said it, and what it would have stopped."""

import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import PureWindowsPath
from typing import NamedTuple

from atlaso.binding import matching, rules
from atlaso.binding.accepting import Moment, Proposal
from atlaso.binding.programs import name_of
from atlaso.brain.memories.rows import NEWEST_FIRST, Rows, m, owned
from atlaso.brain.memories.service import Service
from atlaso.forgetting import quotes
from atlaso.recall.summary import BECAUSE
from atlaso.records import SCRIPT, Record, episodes, one_line
from atlaso.scrubbing.scrubber import scrub_stored

_MOST_CALLS, _MOST_EPISODES = 5_000, 500  # the latest, of one project
_MOST_COMPARISONS = 20_000  # for one proposal, so one that names much is tried on fewer calls
_MOST_SHOWN = 3
_LONGEST_QUOTE = 400
_OBSERVED = re.compile(r"(?:Ran `(.+?)`|(?:Edited|Deleted) (.+?))(?:, which failed.*|; committed .*)?")


class Call(NamedTuple):
    id: str  # of the record that tells of it
    at: str
    command: str = ""
    path: str = ""


class Proposals(Service):
    def evidence(self, user_id: str, proposed: Sequence[Record]) -> dict[str, Proposal]:
        with self.read(user_id) as own:
            calls_in = cache(lambda project, bank: _latest_calls(own, project, bank))
            read = [(note, _said(own, note), calls_in(note["project"], note["bank"])) for note in proposed]
        return {note["id"]: _proposal(rules.proposed(note), said, calls) for note, said, calls in read}


def _proposal(binding: rules.Binding, said: list[Moment], calls: list[Call]) -> Proposal:
    named = len(binding.blocks) + len(binding.protects)
    calls = calls[: _MOST_COMPARISONS // named] if named else []
    stops = cache(partial(_stops, binding))  # an agent runs the same commands again and again
    stopped = [call for call in calls if stops(call.command, call.path)]
    latest = [
        Moment(id=call.id, at=call.at, text=scrub_stored(call.command or f"Edited {call.path}"))
        for call in stopped[:_MOST_SHOWN]
    ]
    return Proposal(
        blocks=list(binding.blocks),
        protects=list(binding.protects),
        said=said,
        checked=len(calls),
        stopped=len(stopped),
        latest_stopped=latest,
    )


def _stops(binding: rules.Binding, script: str, path: str) -> bool:
    if path:
        is_covered = any(matching.covers(glob, path) for glob in binding.protects)
        return is_covered and not PureWindowsPath(path).anchor  # on any system, an absolute path is outside the project
    return any(_may_run(script, command) and matching.runs(script, command) for command in binding.blocks)


def _may_run(script: str, command: str) -> bool:
    """Looks for the command's plain words, which spares reading most scripts as a shell would."""
    program, *others = command.lower().split()
    return all(word in script.lower() for word in (name_of(program), *others) if word.isalpha())


def _said(own: Rows, note: Record) -> list[Moment]:
    """Gives the sentences that the note quotes, or what the user typed if it quotes nothing of that exchange."""
    quoted = note.get("quotes", [])
    cited = {entry.partition(" ")[0] for entry in quoted}
    found = []
    for id_, episode in own.by_ids({*cited, *note.get("sources", ())}).items():
        if episode["kind"] != "episode" or SCRIPT in episode["tags"]:
            continue
        typed = quotes.sentences(episodes.typed(episodes.split(scrub_stored(episode["text"])).user))
        words = " ".join(one for one in typed if id_ not in cited or f"{id_} {quotes.Sentence(one).key}" in quoted)
        if words.strip():
            found.append(Moment(id=id_, at=episode["stated_at"], text=one_line(episodes.cut(words, _LONGEST_QUOTE))))
    return sorted(found, key=lambda moment: moment["at"])


def _latest_calls(own: Rows, project: str | None, bank: str | None) -> list[Call]:
    """Gives the newest first. An episode repeats its chat's observations, so it counts only where there are none."""
    in_project = [m.project == project] if project else []
    history = owned(own.user_id, *in_project, bank=bank or "").order_by(*NEWEST_FIRST)
    observations = history.with_only_columns(m.id, m.stated_at, m.session, m.text).where(m.kind == "observation")
    calls, observed = [], set()
    for id_, at, session, text in own.conn.execute(observations.limit(_MOST_CALLS)):
        match = _OBSERVED.fullmatch(text[:1_000])
        if match:
            calls.append(Call(id_, at, *match.groups("")))
            observed.add(session)
    exchanges = history.with_only_columns(m.id, m.stated_at, m.session, m.details).where(m.kind == "episode")
    for id_, at, session, work in own.conn.execute(exchanges.limit(_MOST_EPISODES)):
        if session not in observed:
            failed = [entry.partition(BECAUSE)[0] for entry in work.get("failures", ())]
            calls += [Call(id_, at, command=command) for command in (*work.get("commands", ()), *failed)]
            calls += [Call(id_, at, path=path) for path in work.get("files", ())]
    return sorted(calls, key=lambda call: call.at, reverse=True)[:_MOST_CALLS]
