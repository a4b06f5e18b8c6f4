"""What an episode keeps of a prompt and of a reply: the user's words and a proposal whole, and the gist of the rest."""

import re

from atlaso.language import failures
from atlaso.notes import pasted
from atlaso.records import episodes
from atlaso.records.episodes import GAP, PLAN, Episode, cut

_REPORT = 2_000  # characters of a reply that tells of work done
_LEAST_REPLY = 1_200  # that a long prompt leaves to the reply
_PASTED_PROSE, _PASTED_IN_ALL = 1_200, 2_000
_SHORT_PASTE, _SHORT_CODE = 300, 200
_LEAST_TYPED = 500  # of a passage that the user typed, when it has to be cut
_LABELS = 20
_MOST_ERRORS = 4


def text_of(episode: Episode, last_reply: str, room: int) -> str:
    """Gives the episode's text, in at most `room` characters."""
    for_words = room
    text = _exchange(episode, last_reply, for_words)
    while len(text) > room:  # the labels, and the space that opens each line, take room too
        for_words = for_words * room // len(text) - _LABELS
        text = _exchange(episode, last_reply, for_words)
    return text


def _exchange(episode: Episode, last_reply: str, room: int) -> str:
    reply = _without_code(episode.reply)
    user = _user_side(episode.prompt, last_reply, room - min(len(reply), _LEAST_REPLY))
    if episode.plan:
        before = f"{user}\n{_quoted(PLAN)}\n".lstrip()
        plan = cut(_quoted(_without_code(episode.plan)), room - len(before) - min(len(reply), _LEAST_REPLY))
        user = before + plan if plan else user
    is_report = bool(episode.details.get("files")) and not episodes.asks(reply)
    reply = cut(reply, min(_REPORT, room - len(user)) if is_report else room - len(user))
    return episodes.join(user, reply) or episodes.join(GAP, "")


def error_lines(log: str) -> list[str]:
    unstamped = re.sub(r"(?m)^\d{4}-\d\d-\d\dT[\d:.]+Z ", "", log)
    return failures.explanations(unstamped)[:_MOST_ERRORS]


def _user_side(prompt: str, last_reply: str, room: int) -> str:
    """What was pasted is quoted, so that it cannot pass for the user's words. Those come first to the room."""
    parts = pasted.parts(prompt, last_reply)
    typed = sum(len(part.text) for part in parts if part.typed)
    pastes = sum(not part.typed for part in parts)
    for_a_paste = max(min(room - typed, _PASTED_IN_ALL) // max(pastes, 1), 200)
    texts = [_dense(text) if is_typed else _quoted(_gist(_dense(text), for_a_paste)) for text, is_typed in parts]
    # One cut through the middle of it all could take a log's error with it.
    for place in sorted(range(len(texts)), key=lambda place: -len(texts[place])):
        if parts[place].typed and len(texts[place]) > _LEAST_TYPED:
            excess = len("\n".join(texts)) - room
            texts[place] = cut(texts[place], max(len(texts[place]) - excess, _LEAST_TYPED))
    return cut("\n".join(texts), room)


def _gist(paste: str, room: int) -> str:
    """Of a log, the lines that name its errors. Of anything else, both ends."""
    if len(paste) <= min(room, _SHORT_PASTE):
        return paste
    lines = paste.splitlines()
    is_prose = 4 * sum(pasted.is_machine_line(line.strip()) for line in lines[:200]) < len(lines[:200])
    if is_prose and len(paste) <= min(room, _PASTED_PROSE):
        return paste
    errors = cut("\n".join(error_lines(paste)), room)
    if errors and not is_prose:
        return errors
    ends = cut(paste, min(room - len(errors), _PASTED_PROSE if is_prose else _SHORT_PASTE))
    return "\n".join([ends, *(line for line in errors.splitlines() if line not in ends)])


def _without_code(reply: str) -> str:
    parts = re.split(r"(?m)^ *(?:```|~~~).*$", reply)
    for place in range(1, len(parts), 2):
        code = parts[place].strip()
        parts[place] = f"`{code}`" if 0 < len(code) <= _SHORT_CODE else GAP
    return _dense("\n".join(parts))


def _dense(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.splitlines() if line.strip())


def _quoted(text: str) -> str:
    return "\n".join(f"> {line.removeprefix('> ')}" for line in text.splitlines())
