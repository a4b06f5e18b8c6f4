"""The commands that store, find, correct and erase notes."""

import sys
from collections.abc import Sequence
from typing import Annotated, Literal, cast

from typer import Abort, Argument, Option

from atlaso.cli import common, outcomes, proposals
from atlaso.cli.common import Json, Limit, at_terminal, client, count, daemon, describe, emit_json, prompt, say
from atlaso.errors import BadInput, NotFound
from atlaso.forgetting.mentions import Mention
from atlaso.records import Kind, Record, Scope, one_line
from atlaso.system import files


def remember(
    text: Annotated[list[str], Argument(help="The note, or - for stdin.")],
    personal: common.Personal = False,
    tag: Annotated[list[str] | None, Option(help="A tag. Repeat it for more.")] = None,
    on_command: Annotated[
        list[str] | None, Option(metavar="COMMAND", help="Give it when an agent runs this. Repeat it for more.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Store a note as it is given."""
    record, sent = client().remember(_words(text), personal=personal, tags=tag or [], on_commands=on_command or [])
    if as_json:
        emit_json(record)
        return
    say(f"Remembered for {record['project'] or 'all projects'}:\n{describe(record)}")
    common.say_if_unsent(sent)


def recall(
    query: Annotated[list[str], Argument(help="Words or a question.")], limit: Limit = 5, as_json: Json = False
) -> None:
    """Search this project's notes and your personal ones."""
    common.show_found(client().recall(_words(query), limit=limit), as_json, "Nothing found.")


def recent(
    limit: Limit = 10,
    kind: Annotated[
        list[str] | None, Option(help="note, rule, episode, summary or observation. Default: note and rule.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the newest project and personal notes."""
    kinds = cast(list[Kind], [name.lower() for name in kind or ("note", "rule")])
    found = client().recent(limit=limit, kinds=kinds)
    common.show_found(found, as_json, "Nothing yet. Chat with an agent, or `atlaso remember`.")


def edit(
    id_: Annotated[str, Argument(metavar="ID")],
    text: Annotated[list[str] | None, Argument(help="The new text, or - for stdin.")] = None,
    scope: Annotated[
        Literal["personal", "project"] | None, Option(help="Make it personal, or move it to this project.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Correct a memory. Its old text is erased."""
    record = _edit(id_, _words(text) if text else None, scope, quiet=as_json)
    likely = daemon().likely_mentions([record["id"]]) if text else []
    if as_json:
        emit_json({**record, "mentions": likely})
    else:
        _offer_mentions(likely)


def _edit(id_: str, text: str | None, scope: Scope | None = None, quiet: bool = False) -> Record:
    """With `quiet`, nothing goes to standard output."""
    before, shared = client().get([id_]).records, daemon().shares()
    record = client().edit(id_, text=text, scope=scope)
    tell = common.warn if quiet else say
    if not quiet:
        say(describe(record))
    if any((old["text"], old["project"]) == (record["text"], record["project"]) for old in before):
        tell("Nothing changed: it is like that already.")
        return record
    outcomes.say_effects_on_teams(shared, [record["id"]], tell)
    if record["kind"] == "rule":
        outcomes.warn_of_rules_left_out()
    return record


def forget(
    ids: common.OptionalIds = None,
    session: Annotated[str | None, Option(metavar="ID", help="All that came from this session.")] = None,
    project: Annotated[str | None, Option(metavar="KEY", help="All of this project; . is this one.")] = None,
    yes: common.Yes = False,
    as_json: Json = False,
) -> None:
    """Erase memories on every device, for good."""
    if project == ".":
        project = client().project
    whole = f"the session {session}" if session else f"the project {project}"
    must_ask = (session or project) and not ids and at_terminal()
    if must_ask and not common.confirm(f"Forget all of {whole}, for good?", yes, default=False):
        raise Abort
    forgotten = client().forget(ids or [], session=session, project=project)
    if as_json:
        emit_json(forgotten._asdict())
    elif forgotten.ids:
        outcomes.say_erased("Forgot", count(len(forgotten.ids), "memory"), forgotten.remaining)
        common.say_if_unsent(forgotten.sent)
        for id_ in forgotten.merged:
            say(f"The merged note {id_} held those words, and went too. Its other originals are in force again.")
        _offer_mentions(forgotten.mentions, ask=forgotten.sent and not yes)
    if forgotten.unknown:
        raise NotFound(f"no memory has the id {', '.join(forgotten.unknown)}; `atlaso recall` shows ids")
    if not forgotten.ids:
        raise NotFound(f"no memory is from {whole}; see `atlaso projects` and `atlaso sessions`")


def mentions(
    erase: Annotated[
        list[str] | None, Option(metavar="ID", help="Erase this sentence for good. Repeat it for more.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="ID", help="Let agents be given it again. Repeat it for more.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Review chat sentences that resemble what you forgot or edited."""
    if erase or keep:
        _settle_mentions(erase or [], keep or [], as_json)
        return
    found = daemon().likely_mentions([])
    if as_json:
        emit_json(found)
    elif found:
        _offer_mentions(found)
    else:
        say("No likely mentions wait.")


def review(
    new: Annotated[bool, Option("--new", help="Also notes that you have not reviewed.")] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="ID", help="Keep this note, and decline its proposal. Repeat it for more.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Go through proposed rules, and notes that seem outdated or unused."""
    operations = daemon(client().project)
    if keep:
        sent = operations.keep(keep)
        say(f"Kept {count(len(set(keep)), 'note')}.")
        common.say_if_unsent(sent)
        return
    entries = operations.review(new)
    if as_json:
        listed: list[dict[str, object]] = []
        for entry in entries:
            evidence = {"proposal": entry["proposal"]} if entry["proposal"] else {}
            listed.append({**entry["record"], "reason": entry["reason"], **evidence})
        emit_json(listed)
        return
    if not entries:
        more = "" if new else " `--new` adds the notes that you have not looked at yet."
        say(f"Nothing to review.{more}")
        return
    shown = []
    for entry in entries:
        lines = proposals.evidence(entry["record"], entry["proposal"]) if entry["proposal"] else []
        shown.append("\n    ".join([describe(entry["record"]), one_line(entry["reason"]), *lines]))
    if not _is_interactive():
        say("\n".join(shown))
        if entries[0]["proposal"]:
            say("Accept a proposed rule with `atlaso rules accept ID`, in a terminal of your own. Keeping it declines.")
        say("Keep one with `atlaso review --keep ID`, mend it with `atlaso edit`, or drop it with `atlaso forget`.")
        return
    key = ""
    for index, entry in enumerate(entries):
        say(f"\n{index + 1} of {len(entries)}\n{shown[index]}")
        if entry["proposal"]:
            key = proposals.decide(entry["record"], key)
            if key == "q":
                break
            continue
        id_ = entry["record"]["id"]
        match _choose("[k]eep, [m]end, [d]rop for good", "keep", "mend", "drop"):
            case "keep":
                common.say_if_unsent(operations.keep([id_]))
            case "mend":
                text = prompt("New text (empty to skip)", "", show_default=False).strip()
                if text:
                    _edit(id_, text)
            case "drop":
                proposals.drop(id_)
            case "quit":
                break


def _words(given: list[str]) -> str:
    if given != ["-"]:
        return " ".join(given)
    try:
        return files.decode(sys.stdin.buffer.read())
    except UnicodeDecodeError:
        raise BadInput("stdin is not UTF-8; convert it first") from None


def _offer_mentions(found: Sequence[Mention], *, ask: bool = True) -> None:
    """Lists the mentions, and at a terminal asks about each."""
    if not found:
        return
    say(f"\nPast chats still hold {count(len(found), 'likely mention')}, which no agent is given unasked:")
    erase, keep = [], []
    for mention in found:
        say(f"[{mention['id']}] {mention['stated_at'][:10]} {one_line(mention['text'])}")
        if ask and _is_interactive():
            match _choose("[e]rase for good, [k]eep", "erase", "keep"):
                case "erase":
                    erase.append(mention["id"])
                case "keep":
                    keep.append(mention["id"])
                case "quit":
                    break
    if erase or keep:
        _settle_mentions(erase, keep)
    if len(erase) + len(keep) < len(found):
        say("Decide with `atlaso mentions`, or with `atlaso mentions --erase ID` and `--keep ID`.")


def _settle_mentions(erase: list[str], keep: list[str], as_json: bool = False) -> None:
    remaining = daemon().settle_mentions(erase, keep)
    if as_json:
        emit_json({"erased": erase, "kept": keep, "remaining": remaining})
        return
    if erase:
        outcomes.say_erased("Erased", count(len(set(erase)), "sentence"), remaining)
    if keep:
        say(f"Kept {count(len(set(keep)), 'sentence')}.")


def _is_interactive() -> bool:
    return at_terminal() and sys.stdout.isatty()


def _choose(question: str, *choices: str) -> str:
    """Asks until the answer begins one of the choices, or `skip` or `quit`."""
    while True:
        typed = prompt(f"{question}, [s]kip or [q]uit", "s").strip().lower() or "s"
        for choice in (*choices, "skip", "quit"):
            if choice.startswith(typed):
                return choice
