"""`atlaso why`."""

from typing import Annotated, Any

from typer import Option

from atlaso.cli.common import Json, daemon, emit_json, say
from atlaso.records import one_line
from atlaso.store.journal import KEPT_INJECTIONS


def why(
    limit: Annotated[int, Option("--limit", "-n", min=1, max=KEPT_INJECTIONS, help="How many.")] = 3,
    as_json: Json = False,
) -> None:
    """Show the notes that agents were last given, their scores, and what was held back."""
    injections = daemon().injections(limit)
    if as_json:
        emit_json(injections)
    else:
        say("\n\n".join(map(_account_of, injections)) or "No agent has asked for notes yet.")


def _account_of(injection: dict[str, Any]) -> str:
    prompt = injection["prompt"]
    asked = "session start" if prompt is None else f"prompt: {one_line(prompt) or '(not kept)'}"
    when = injection["at"][:19].replace("T", " ")
    lines = [f"{when} UTC, {injection['tool']} in {one_line(injection['project'])}, from the {injection['source']}"]
    lines += [f"  {asked}", *(_entry("given", entry) for entry in injection["given"])]
    lines += ["  nothing was given"] * (not injection["given"])
    return "\n".join(lines + [_entry("held", entry) for entry in injection["held_back"]])


def _entry(fate: str, entry: dict[str, Any]) -> str:
    score = "" if entry["score"] is None else f"{entry['score']:.2f}"
    reason = f"({entry['reason']}) " if "reason" in entry else ""
    return f"  {fate:5} {score:>5}  " + one_line(
        f"{entry['id']} {reason}{entry['text'] or '(forgotten, or not synced yet)'}"
    )
