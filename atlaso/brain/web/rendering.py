"""Templates and their filters. No filter returns markup, so autoescaping covers every stored character."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode
from zlib import crc32

from atlaso import hosts, records
from atlaso.binding import accepting, is_binding, rules
from atlaso.recall import provenance
from atlaso.recall.eligibility import has_ended
from atlaso.records import episodes
from atlaso.workspace.project import short_project

if TYPE_CHECKING:
    from jinja2 import Environment

HERE = Path(__file__).parent
TOOL_NAMES = {host.name: host.TITLE for host in hosts.every()}


def render(template: str, values: Mapping[str, Any]) -> str:
    return _environment().get_template(template).render(values)


@cache
def static_files() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted((HERE / "static").iterdir())}


def link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return path + (f"?{given}" if given else "")


def ago(when: str) -> str:
    moment, now = datetime.fromisoformat(when), datetime.now(UTC)
    minutes = (now - moment).total_seconds() / 60
    if not -5 < minutes < 7 * 24 * 60:
        return f"{moment.day} {moment:%b}" + ("" if moment.year == now.year else f" {moment.year}")
    if minutes < 60:
        return f"{int(minutes)} min ago" if minutes >= 1 else "just now"
    hours = int(minutes / 60)
    return f"{counted(hours, 'hour')} ago" if hours < 24 else f"{counted(hours // 24, 'day')} ago"


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def sentences(message: str) -> str:
    """Turns an error's `cause; remedy` into sentences."""
    return " ".join(f"{part[:1].upper()}{part[1:]}." for part in message.split("; "))


def tool_name(tool: str) -> str:
    return TOOL_NAMES.get(tool, tool)


def project_names(keys: list[str]) -> dict[str, str]:
    """Gives short names, but the whole key where two would read alike."""
    taken = Counter(map(short_project, keys))
    return {key: short_project(key) if taken[short_project(key)] == 1 else key for key in keys}


def version(record: records.Record) -> str:
    """Gives a digest of all that an edit form holds, by which a stale form is noticed."""
    return records.digest(record["text"].replace("\r\n", "\n").strip(), record["scope"], record["project"])


def matches(text: str, query: str) -> list[str]:
    """Splits the text into pieces, of which every second is a word of the query."""
    words = sorted({word for word in re.findall(r"\w+", query)[:16] if len(word) > 2 or not word.isascii()}, key=len)
    either = "|".join(rf"\b{word}" if word.isascii() else word for word in reversed(words))
    return re.split(f"({either})", text, flags=re.IGNORECASE) if words else [text]


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # most daemons never show a page

    environment = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        ago=ago,
        binding_version=accepting.version,
        counted=counted,
        digest=records.digest,
        exchange=episodes.split,
        matches=matches,
        offer=rules.proposed,
        sentences=sentences,
        short_project=short_project,
        thousands="{:,}".format,
        version=version,
        origin=partial(provenance.in_brief, tool_name=tool_name),
        tool_name=tool_name,
    )
    environment.tests.update(
        accepted=accepting.is_accepted,
        binding=is_binding,
        in_force=lambda record: not record["replaced_by"] and not has_ended(record),
        lifted=rules.is_lifted,
        imported=lambda record: records.IMPORTED in record["tags"],
        of_an_unknown_chat=provenance.lacks_its_chat,
    )
    environment.globals.update(
        link=link, MAX_TEXT=records.MAX_TEXT, RETIRED=records.RETIRED, assets=crc32(b"".join(static_files().values()))
    )
    return environment
