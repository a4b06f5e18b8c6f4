"""What an agent's note must not repeat. The MCP server is not told which chat calls it, so each likely chat counts."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from atlaso.language import terms
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.detectors import MARK
from atlaso.scrubbing.echoes import Echoes
from atlaso.scrubbing.scrubber import redacted, scrub
from atlaso.store import Store

_ACTIVE_SECONDS = 6 * 3600
_MOST_CHATS = 100
_FIELDS = ("text", "subject", "triggers", "tags", "files")


class KnownSecrets:
    """The secrets and private passages of the tool's active chats, wherever they are, and of the project's others."""

    def __init__(self, store: Store, tool: str, project: str, patterns: Sequence[str]) -> None:
        rows = store.db.rows(
            """SELECT session, echoes, tool = ? AND seen_at > ? AS is_active FROM sessions
            WHERE echoes NOTNULL AND (is_active OR json_extract(labels, '$.project') = ?)
            ORDER BY is_active DESC, seen_at DESC LIMIT ?""",
            *(tool, time.time() - _ACTIVE_SECONDS, project, _MOST_CHATS),
        )
        self._chats = [(Echoes(row["session"], row["echoes"]), row["is_active"]) for row in rows]
        self._patterns = patterns

    def hide(self, text: str) -> str:
        """A single name from a private passage counts only while its chat is active, or no note could use it again."""
        text = scrub(valid_unicode(text), self._patterns)
        if any(is_active and echoes.is_full() for echoes, is_active in self._chats):
            return MARK
        spans = [span for echoes, is_active in self._chats for span in echoes.find(text, single_words=is_active)]
        return redacted(text, spans)

    def leave_out(self, note: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Gives the note without them, and the names of the fields that held any.

        A list loses each entry that held one. A text of which nothing else is left becomes empty.
        """
        kept = dict(note)
        for name in _FIELDS:
            value = note.get(name)
            if isinstance(value, list):
                kept[name] = [entry for entry in value if not isinstance(entry, str) or self.hide(entry) == entry]
            elif isinstance(value, str):
                hidden = self.hide(value)
                kept[name] = hidden if hidden == value or _says_something(hidden) else ""
        return kept, [name for name in _FIELDS if kept.get(name) != note.get(name)]


def _says_something(text: str) -> bool:
    return not terms.STOP_WORDS.issuperset(re.findall(r"\w+", text.replace(MARK, " ").casefold()))
