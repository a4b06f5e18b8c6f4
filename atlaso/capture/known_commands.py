"""Learning how a project is installed, built, checked, tested and run, from the commands that succeeded."""

import re
from collections.abc import Iterator

from atlaso.capture import failures, items, work
from atlaso.domain import anchors, commands
from atlaso.domain.records import Details, Item, Record, digest, record_of, writer_of
from atlaso.domain.visibility import View
from atlaso.store import Store
from atlaso.store.sessions import Origin
from atlaso.store.turns import Turn

_WORDING: dict[commands.Purpose | None, str] = {
    "test": "Run the tests",
    "lint": "Check the code",
    "build": "Build",
    "install": "Install the dependencies",
    "run": "Start it",
}
_MOST_FOR_A_PURPOSE = 3
_PLAIN = r"(?:(?:cd [\w@][\w@./-]*|source \S+|\. \S+|nvm use[^&]*) && )*[^&;|<>`$…]{1,120}"
# A failure of the way in which a command was called, and not of the code that it ran.
_WRONG_WAY = (
    r"(?i)not found|no module named|no such|missing script|no rule|cannot find|unrecognized|unknown|unsupported"
    r"|permission denied|requires|not (?:set|installed)|configured|refused"
)


def learned(store: Store, account: str, origin: Origin, turn: Turn) -> Iterator[Item]:
    """One note for each program. It is replaced only when its own way fails and another works."""
    passed = [command for command in work.passed(turn.work) if commands.purpose(command)]
    view = View(origin.settings.bank, origin.settings.project)
    known = (
        [note for note in store.anchored(account, view, [anchors.COMMAND]) if note.get("commands")] if passed else []
    )
    for ran in reversed(passed):
        command = commands.general(ran)
        if not re.fullmatch(_PLAIN, command) or "REDACTED" in command:
            continue
        wrong = {
            commands.general(failed): error
            for failed, error, by in turn.work.get("mended", [])
            if by == ran
            and commands.way(failed) != commands.way(ran)
            and (re.search(_WRONG_WAY, error) or not turn.work.get("files"))
        }
        alike = [note for note in known if commands.purpose(note["commands"][0]) == commands.purpose(command)]
        ways = set(map(commands.way, wrong))
        outdated = [note for note in alike if commands.way(note["commands"][0]) in ways and writer_of(note) == "gate"]
        if outdated or not (len(alike) >= _MOST_FOR_A_PURPOSE or any(_same_program(note, command) for note in alike)):
            note = _note(origin, command, wrong, [note["id"] for note in outdated], turn.at)
            known.append(record_of(note))
            yield note


def _same_program(note: Record, command: str) -> bool:
    def place_and_program(line: str) -> tuple[list[str], str]:
        return re.findall(r"^cd (\S+)", line), commands.way(commands.program(line)).replace(" run ", " ")

    return place_and_program(note["commands"][0]) == place_and_program(command)


def _note(origin: Origin, command: str, wrong: dict[str, str], replaces: list[str], at: float) -> Item:
    text = f"{_WORDING[commands.purpose(command)]} with `{command}`."
    for failed, error in list(wrong.items())[:1]:
        text += f" `{failed[:80]}` failed" + f" ({error[:90]})" * bool(error) + "."
    errors = list(filter(None, map(failures.signature, wrong.values())))
    details = Details(type="command", writer="gate", commands=[command], errors=errors)
    # With no session in its id, a command that the user has forgotten is not learned again.
    client_id = digest("command", origin.settings.bank, origin.settings.project, commands.way(command), *replaces)
    note = items.item(origin, client_id, "note", text, at, tags=["polarity:positive", "source:agent"], details=details)
    return {**note, "replaces": replaces} if replaces else note
