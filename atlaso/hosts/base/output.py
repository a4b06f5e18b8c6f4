"""Hook output in the shapes that several hosts share."""

import json

from atlaso.system import shell


def dumps(output: dict[str, object]) -> str:
    """A lone surrogate would make the model's API reject the session."""
    text = json.dumps(output, ensure_ascii=False).encode(errors="replace").decode()
    return json.dumps(json.loads(text)) if shell.GARBLES_OUTPUT else text


def nested(event_name: str, context: str, notice: str) -> dict[str, object]:
    """Claude Code's shape, which Codex and Gemini CLI took over. Codex fails a hook for any other key."""
    output: dict[str, object] = {"systemMessage": notice} if notice else {}
    if context:
        output["hookSpecificOutput"] = {"hookEventName": event_name, "additionalContext": context}
    return output


def with_notice(context: str, notice: str) -> str:
    """For hosts where a hook cannot speak to the person, so the model is asked to."""
    if not notice:
        return context
    return f"{context}\n\nTell the user this once, then carry on with their request: {notice[:600]}".lstrip()


def for_plugin(context: str, notice: str, line: str) -> dict[str, object]:
    """What our own plugins read."""
    return {key: value for key, value in (("context", with_notice(context, notice)), ("line", line)) if value}
