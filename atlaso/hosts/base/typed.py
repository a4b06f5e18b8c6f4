"""The user's own words, where a host mixes them with a plan, a saved template or a tool's result."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from atlaso.hosts.base.events import ToolCall
from atlaso.hosts.base.payload import at, decoded, first_text, items, text
from atlaso.records.episodes import PROPOSED

# What hosts send in the user's name when a plan is accepted. The plan follows, unless it is attached.
_ACCEPTED = (
    r"Implement the following plan:\s+(?=#|(?s:.*)before exiting plan mode)|PLEASE IMPLEMENT THIS PLAN:"
    r"|A previous agent produced the plan below.*|Implement the plan\.\Z"
    r"|(?:.*\n+)?Implement the plan as specified, it is attached(?s:.*)"
)
_AFTER_PLAN = "If you need specific details from before exiting plan mode"
_ON_PLAN = "\nUser feedback on this plan:"
_REFUSED = (
    r"(?:Error: )?(?:The user (?:doesn't want to|rejected|denied)|Permission for this tool use was denied"
    r"|Denied by user|Plan rejected).{0,400}?(?:the user said:|following feedback:|User feedback:)"
)
_PLACEHOLDER = r"(\$(?:ARGUMENTS|@|\d|[A-Z][A-Z_]+|\{[^}\n]*\})|\{\{args\}\}|[!@]\{[^}\n]*\}|!`[^`\n]*`)"
_MAX_TEMPLATES, _MAX_TEMPLATE_BYTES = 300, 100_000
_LEAST_TEMPLATE = 20  # characters; a shorter one may be typed by chance


def split_plan(prompt: str) -> tuple[str, str]:
    """Gives what the user typed, and the agent's plan if the prompt is one that they accepted."""
    opening = re.match(_ACCEPTED, prompt)
    if not opening:
        return prompt, ""
    plan, _, remark = prompt[opening.end() :].partition(_ON_PLAN)
    return remark.strip(), plan.partition(_AFTER_PLAN)[0].strip()


def said_in_result(call: ToolCall) -> list[tuple[str, str]]:
    """Gives what the user typed when refusing a call or answering its questions, each with what it answered."""
    if (call.failed or "plan" in call.name) and (refused := re.match(_REFUSED, call.output)):
        file = os.path.basename(first_text(call.given, "file_path", "filePath", "path"))
        subject = file or " ".join(text(call.given, "command").split())[:200]
        words = re.split(r"\n+Note: The user's next message", call.output[refused.end() :])[0]
        return [(words, f"{PROPOSED} {call.name or 'a tool call'} {subject}".strip())]
    return [(answer, f"I had asked: {question}" if question else "") for question, answer in _answers(call) if answer]


def _answers(call: ToolCall) -> list[tuple[str, str]]:
    if not re.search(r"(?i)^(?:ask_?(?:user_?|followup_)?(?:questions?)?|question|request_user_input)$", call.name):
        return []
    asked = items(decoded(call.given), "questions")
    questions = {str(place): text(one, "question") for place, one in enumerate(asked)}
    questions |= {text(one, key): text(one, "question") for one in asked for key in ("id", "header")}
    answers: dict[str, object] | list[object] | None = at(call.result, "answers") or at(decoded(call.output), "answers")
    if isinstance(answers, list):
        answers = {str(place): answer for place, answer in enumerate(answers)}
    if isinstance(answers, dict):
        notes = at(call.result, "annotations")
        return [(questions.get(key, key), _answer(value, text(notes, key, "notes"))) for key, value in answers.items()]
    for listing in (
        r'"([^"\n]+)"="(.*?)"(?=, "|\.(?: |$))',
        r"(?m)^\*\*(.+?)\*\*: (.+)",
        r"\[question\] (.+)\s+\[answer\] (.+)",
    ):
        if pairs := re.findall(listing, call.output[:20_000]):
            return [(questions.get(key, key), answer) for key, answer in pairs if answer != "Unanswered"]
    question = text(call.given, "question")
    answer = re.sub(r"^User (?:responded|selected): ", "", call.output)
    return [(question, answer)] if question and not call.failed else []


def _answer(value: object, note: str) -> str:
    parts = [*map(text, items(value, "answers") or items(value) or [value]), note]
    return "\n".join(part.removeprefix("user_note: ") for part in parts if part)


def without_template(prompt: str, folders: Iterable[str]) -> str:
    """Gives `/name` and its arguments if the prompt is a saved template that the host has filled in.

    The prompt is compared with the file, so a template that has changed since an old chat passes for the user's words.
    """
    if len(prompt) < _LEAST_TEMPLATE:
        return prompt
    unix_prompt = prompt.replace("\r\n", "\n")
    paths = (os.path.join(parent, name) for top in folders for parent, _, names in os.walk(top) for name in names)
    for path in islice(paths, _MAX_TEMPLATES):
        if path.endswith((".md", ".toml")) and os.path.isfile(path):
            arguments = _arguments(_template(path, os.path.getmtime(path)), unix_prompt)
            if arguments is not None:
                command = f"/{os.path.basename(path).partition('.')[0]}"
                return arguments if arguments.startswith("/") else f"{command} {arguments}".strip()
    return prompt


@lru_cache(_MAX_TEMPLATES)
def _template(path: str, _written_at: float) -> list[str]:
    """Gives its fixed texts with a placeholder between each two, or none if it is unreadable or too short."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            body = file.read(_MAX_TEMPLATE_BYTES)
        if path.endswith(".toml"):
            import tomllib

            body = text(tomllib.loads(body), "prompt")
    except (OSError, ValueError):
        return []
    pieces = [piece.strip() for piece in re.split(_PLACEHOLDER, re.sub(r"(?s)\A---\n.*?\n---\n", "", body))]
    return pieces if sum(map(len, pieces[::2])) >= _LEAST_TEMPLATE else []


def _arguments(pieces: list[str], prompt: str) -> str | None:
    """Gives None if the prompt is not this template. What a command or a file filled in is not the user's."""
    if not pieces or not prompt.startswith(pieces[0]):
        return None
    arguments, position = [], len(pieces[0])
    for place in range(1, len(pieces), 2):
        placeholder, fixed = pieces[place : place + 2]
        end = prompt.find(fixed, position) if fixed or place + 2 < len(pieces) else len(prompt)
        if end < 0:
            return None
        filled = prompt[position:end].strip()
        if placeholder[0] not in "!@" and filled != placeholder:
            arguments.append(filled)
        position = end + len(fixed)
    return " ".join(dict.fromkeys(filter(None, [*arguments, prompt[position:].strip()])))
