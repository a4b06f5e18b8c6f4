"""A session's summary, by rules: the goal, what changed, what failed, and where it stopped.

A story is the little that must be kept of a session to write that at any moment. It is plain JSON.
"""

from typing import Any

from atlaso.capture.observation import Observation

Story = dict[str, Any]

_MOST_KEPT = 30
_FILES_NAMED, _FAILURES_NAMED = 8, 3
_REQUEST_CHARACTERS, _OUTCOME_CHARACTERS = 200, 280


def add_turn(story: Story, prompt: str, reply: str) -> None:
    from atlaso.extractors.rules.gate import (
        conclusion,
        is_filler,  # a hook that only records an action has no use for it
    )

    asked = bool(prompt) and not is_filler(prompt)
    if asked:
        request = _shorten(prompt, _REQUEST_CHARACTERS)
        if request not in (requests := story.setdefault("requests", [])):
            requests.append(request)
            del requests[1:-_MOST_KEPT]
        story.pop("outcome", None)
    # After "yes" the reply reports work done; after "thanks" it is only manners.
    worked = story.pop("worked", False)
    if reply and (asked or worked or (len(reply) > 80 and not is_filler(reply))):
        story["outcome"] = _shorten(conclusion(reply, _OUTCOME_CHARACTERS) or reply, _OUTCOME_CHARACTERS)


def add_observation(story: Story, seen: Observation) -> None:
    story["worked"] = True
    failures: dict[str, str | None] = story.setdefault("failures", {})
    if seen.failed:
        failures.pop(seen.subject, None)
        failures[seen.subject] = seen.error
        if len(failures) > _MOST_KEPT:
            del failures[next(iter(failures))]
    elif seen.subject in failures:
        failures[seen.subject] = None
    if seen.kind == "edit" and not seen.failed and seen.subject not in (edits := story.setdefault("edits", [])):
        edits.append(seen.subject)
        del edits[: -_MOST_KEPT * 10]
    if seen.kind == "command":
        story["last_command"] = seen.subject


def write(story: Story) -> str:
    """Empty if the session has held nothing but pleasantries."""
    requests, edits, failures = story.get("requests", []), story.get("edits", []), story.get("failures", {})
    if not (requests or edits or failures):
        return ""
    more = f" and {len(edits) - _FILES_NAMED} more" if len(edits) > _FILES_NAMED else ""
    unmended_last = sorted(failures.items(), key=lambda failure: failure[1] is not None)[-_FAILURES_NAMED:]
    last_step = f"after running `{story['last_command']}`" if "last_command" in story else "before any reply"
    parts = {
        "Goal": requests[0] if requests else "",
        "Changed": ", ".join(edits[-_FILES_NAMED:]) + more,
        "Failed": "; ".join(_failure(subject, error) for subject, error in unmended_last),
        "Last request": requests[-1] if len(requests) > 1 else "",
        "Stopped": story.get("outcome") or last_step,
    }
    return "\n".join(f"{name}: {text}" + "." * text[-1].isalnum() for name, text in parts.items() if text)


def _failure(subject: str, error: str | None) -> str:
    remark = "passed later" if error is None else _shorten(error, 80)
    return f"`{_shorten(subject, 80)}`" + (f" ({remark})" if remark else "")


def _shorten(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[:limit].rsplit(" ", 1)[0] + " …"
