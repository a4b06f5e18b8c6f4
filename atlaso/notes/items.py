"""Making a note's item: from a chat, from an import, or from `remember`."""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, NamedTuple, cast

from atlaso import records
from atlaso.binding import matching
from atlaso.errors import BadInput
from atlaso.language import failures
from atlaso.language.sentences import shorten
from atlaso.recall import anchors, summary
from atlaso.records import MAX_TEXT, Details, Item, Kind, Scope, details_of, digest, scope_tags, timestamp
from atlaso.records.episodes import Episode
from atlaso.records.times import seconds_of
from atlaso.records.visibility import View
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.scrubber import scrub, scrub_to
from atlaso.settings import Settings
from atlaso.store.sessions import CaptureSettings, Origin
from atlaso.workspace.project import package_of

Source = Literal["user", "agent"]

_LONGEST_SUBJECT = 160
_OPEN = r"(?i)\b(?:undecided|tbd|not (?:yet )?decided|haven['’]t decided|open question)\b|^todo\b|\?$"
_WARNS = (
    r"(?i)\b(?:never|avoid|careful|(?:do|must|should) not|(?:do|must|should)n['’]?t|fails?|breaks?"
    r"|crash(?:es)?|achtung|nunca|jamais|niemals|nie|никогда)\b|不要|ないで"
)


class NoteDraft(NamedTuple):
    """A note that a chat is to leave."""

    text: str
    scope: Scope
    source: Source  # on whose words it rests
    details: Details
    tags: tuple[str, ...] = ()


def item_of_draft(draft: NoteDraft, client_id: str, episode: Episode, origin: Origin) -> Item:
    """Ties a project's note to where it holds, and to the files and errors at which it comes back."""
    details = Details(**draft.details)
    if draft.scope == "project":
        edited = episode.details.get("files", [])
        named = [_from_root(path, edited, origin.settings.root) for path in anchors.paths_in(draft.text)]
        files = dict.fromkeys([*details.get("files", []), *filter(None, named)])
        details["files"] = list(files)[: records.MAX_DETAIL_ENTRIES]
        details.update(_place(origin.settings, details["files"] or edited, details.get("type")))
        if details.get("type") == "gotcha":
            details["errors"] = [one for one in _errors_of(episode) if failures.is_explained_by(draft.text, one)]
    tags = [polarity_tag(draft.text), f"source:{draft.source}", *draft.tags]
    return origin.item(client_id, "note", draft.text, episode.at, scope=draft.scope, tags=tags, details=details)


def _place(settings: CaptureSettings, files: Sequence[str], type_: str | None) -> Details:
    """Gives the branch and the package in which a project's note holds. The user's tastes hold everywhere."""
    if type_ == "preference":
        return {}
    packages = {package_of(settings.root, path) for path in files} if settings.root else set()
    package = packages.pop() if len(packages) == 1 else None
    return {"branch": settings.branch if settings.on_side_branch else "", "package": package or settings.package}


def _errors_of(episode: Episode) -> list[str]:
    """Gives the signatures of what the turn mended, or else of the one failure that it left."""
    if mended := episode.details.get("errors"):
        return mended
    left = [entry.partition(summary.BECAUSE)[2] for entry in episode.details.get("failures", [])]
    return failures.signatures(left) if len(left) == 1 else []


def _from_root(path: str, edited: Sequence[str], root: str) -> str | None:
    """A note may give a file by its whole path, or by the end of it."""
    path = path.removeprefix(f"{root}/") if root else path
    if ".." in path.split("/") or os.path.isabs(path):
        return None
    if root and os.path.exists(os.path.join(root, path)):
        return path
    return next((file for file in edited if anchors.names(path, file)), None)


def polarity_tag(text: str) -> str:
    """Tags whether a note says what holds, warns of something, or leaves a matter open."""
    if re.search(_OPEN, text):
        return "polarity:open"
    return "polarity:cautionary" if re.search(_WARNS, text) else "polarity:positive"


class Fact(NamedTuple):
    """A note from a commit, a document, or another program's memory."""

    text: str
    at: float
    details: Details
    project: str | None = None  # None for a personal one
    tags: tuple[str, ...] = ()
    known_as: str = ""  # the wording from which its id follows, if that is not its text


def item_of_fact(fact: Fact, settings: Settings) -> Item | None:
    """Gives None if scrubbing leaves nothing. The id follows from the text, so each import is the same note."""
    if not (text := scrub_to(valid_unicode(fact.text), MAX_TEXT, settings.scrub_patterns).strip()):
        return None
    known_as = scrub_to(valid_unicode(fact.known_as), MAX_TEXT, settings.scrub_patterns).strip() or text
    bank = settings.bank_for(None, fact.project, None)
    scope = scope_tags("project" if fact.project else "personal", fact.project)
    tags = [*scope, records.IMPORTED, *fact.tags, polarity_tag(text)]
    item = Item(client_id=import_id(fact.project, known_as, settings), text=text, kind="note", tags=tags, bank=bank)
    subject = scrub(valid_unicode(fact.details.get("subject", "")), settings.scrub_patterns)
    details = details_of({**fact.details, "subject": shorten(subject, _LONGEST_SUBJECT)})
    return cast(Item, {**item, "captured_at": timestamp(fact.at), **details})


def item_across_moves(
    fact: Fact, settings: Settings, former_keys: Sequence[str], is_new: Callable[[Item], bool]
) -> Item | None:
    """A note that was imported under a former key of its project keeps the id that it had there."""
    item = item_of_fact(fact, settings)
    for key in former_keys:
        former = item_of_fact(fact._replace(project=key), settings)
        if item and former and is_new(item) and not is_new(former):
            item["client_id"] = former["client_id"]
    return item


def import_id(project: str | None, wording: str, settings: Settings) -> str:
    return digest("imported", project, settings.bank_for(None, project, None), wording)


class Remembered(NamedTuple):
    """What `remember` was given. Its text and tags are scrubbed already, and its details are not."""

    text: str
    kind: Kind
    scope: Scope
    tags: Sequence[str]
    details: Mapping[str, Any]


def item_of_remembered(given: Remembered, view: View, tool: str | None, patterns: Sequence[str], at: float) -> Item:
    """With `tool`, a note is the agent's."""
    source = ["source:agent"] if tool else []
    item = Item(
        client_id=digest("remember", given.text, time.time_ns()),  # with the time, so a forgotten text can be said anew
        text=given.text,
        kind=given.kind,
        tags=[*scope_tags(given.scope, view.project), records.MANUAL, polarity_tag(given.text), *source, *given.tags],
        bank=view.bank,
        tool=tool,
        captured_at=timestamp(at),
        writer="agent" if tool and given.kind == "note" else "user",
    )
    return cast(Item, {**item, **_details(given.details, patterns)})


def tied_to(item: Item, settings: CaptureSettings) -> Item:
    """Ties an agent's note to the branch and the package in which the agent works."""
    return cast(Item, {**item, **details_of(_place(settings, item.get("files", []), item.get("type")))})


def _details(given: Mapping[str, Any], patterns: Sequence[str]) -> Details:
    fields = {name: given.get(name) for name in ("type", "files", "subject", "triggers")}
    fields["on_commands"] = [matching.checked_command(command) for command in given.get("on_commands") or ()]
    if given.get("ends_at"):
        fields["ends_at"] = _end(given["ends_at"])
    try:
        details = records.checked_details(fields, lambda text: scrub(text, patterns))
    except ValueError as error:
        raise BadInput(str(error)) from None
    if "triggers" in details or "on_commands" in details:
        details["applies"] = "when"
    return details


def _end(given: str) -> str:
    try:
        end = seconds_of(given, end_of_day=True, local=True)
    except ValueError as error:
        raise BadInput(f"ends_at: {error}") from None
    if end < time.time():
        raise BadInput(f"ends_at: {given} has passed; today is {date.today()}")
    return timestamp(end)
