"""Reading an import file: one JSON object a line, of which only `text` is needed."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple, cast

from atlaso.binding.rules import as_a_proposal
from atlaso.errors import BadInput
from atlaso.records import (
    ALL_BANKS,
    KINDS,
    MAX_NAME,
    MAX_TAGS,
    MAX_TEXT,
    Details,
    Item,
    Kind,
    Scope,
    checked_details,
    digest,
    scope_of,
    scope_tags,
    timestamp,
)
from atlaso.records.times import EXPECTED, seconds_of
from atlaso.scrubbing.cleaning import clean, valid_unicode
from atlaso.scrubbing.scrubber import scrub
from atlaso.system import files

VERSION = 1
MAX_LINE = 32 << 20
_OF_SCOPE = ("scope:", "project:")


class Defaults(NamedTuple):
    """These stand in for the fields that a line leaves out."""

    scope: Scope
    project: str
    bank: str | None
    patterns: Sequence[str]


class BadLine(NamedTuple):
    number: int
    reason: str
    is_taken: bool = False  # in part


def read(
    file: io.BufferedReader, defaults: Defaults, takes_personal: Callable[[str], bool] = lambda owner: True
) -> Iterator[Item | BadLine]:
    """`takes_personal` is asked before each personal note, with its owner's name or ""."""
    encoding = files.encoding_of(file.peek(2))
    lines = io.TextIOWrapper(file, encoding, errors="surrogateescape" if encoding == "utf-8" else "replace")
    for number, line in enumerate(_bounded(lines), 1):
        line = line.strip("\ufeff\x1a\0\xa0 \t\r\n")
        if not line:
            continue
        try:
            fields = _fields(line)
            item = _item(fields, defaults)
            if scope_of(item["tags"])[0] == "personal" and not takes_personal(str(fields.get("owner") or "")):
                continue
            yield item
            if len(str(fields.get("text", fields.get("content"))).strip()) > MAX_TEXT:
                yield BadLine(number, f"its text was cut to {MAX_TEXT:,} characters, by its middle", is_taken=True)
        except ValueError as error:
            yield BadLine(number, str(error))


def _bounded(lines: IO[str]) -> Iterator[str]:
    """Gives only the beginning of a line that is too long to hold."""
    while line := lines.readline(MAX_LINE + 1):
        rest = line
        while len(rest) > MAX_LINE and not rest.endswith("\n"):
            rest = lines.readline(MAX_LINE + 1)
        yield line


def _fields(line: str) -> dict[str, Any]:
    if len(line) >= MAX_LINE:
        raise ValueError(f"it is longer than {MAX_LINE >> 20} MB")
    try:
        line.encode()
        fields = json.loads(line.removesuffix(","), strict=False)
    except UnicodeEncodeError:
        raise ValueError("it is not UTF-8; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg}, column {error.colno}); write one object a line") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(fields, dict):
        raise ValueError('it is not a JSON object; write one a line, such as {"text": "…"}')
    fields = {name.strip().lower().replace(" ", "_").replace("-", "_"): value for name, value in fields.items()}
    if isinstance(fields.get("format"), int) and fields["format"] > VERSION:
        raise BadInput("this export is from a newer atlaso; upgrade atlaso")
    return fields


def _item(fields: dict[str, Any], defaults: Defaults) -> Item:
    text = fields.get("text", fields.get("content"))
    text = clean(text, MAX_TEXT, defaults.patterns) if isinstance(text, str) else ""
    if not text:
        raise ValueError('it has no "text"')
    kind = cast(Kind, (_name(fields, "kind") or "note").lower())
    if kind not in KINDS:
        raise ValueError(f'"kind" must be one of {", ".join(KINDS)}')
    tags, stated_at = _tags(fields.get("tags"), defaults.patterns), _moment(fields.get("stated_at"))
    scope, project = _scope(fields, tags, defaults)
    bank = _name(fields, "bank") or defaults.bank
    if bank == ALL_BANKS:
        raise ValueError(f'"bank" cannot be {ALL_BANKS}')
    client_id = _name(fields, "client_id")
    item = Item(
        client_id=client_id or digest("import", text, kind, scope, project, bank, stated_at),
        text=text,
        kind=kind,
        tags=[*scope_tags(scope, project), *(tag for tag in tags if not tag.startswith(_OF_SCOPE))],
        bank=bank,
        tool=_name(fields, "tool"),
        session=_name(fields, "session"),
        restored=True,
        replaced_by=_name(fields, "replaced_by") if client_id else None,  # ids hold only with their client_id
    )
    if len(item["tags"]) > MAX_TAGS:
        raise ValueError(f"it has more than {MAX_TAGS - 2} tags")
    if stated_at:
        item["captured_at"] = stated_at
    return cast(Item, {**item, **_details(fields, defaults.patterns)})


def _details(fields: dict[str, Any], patterns: Sequence[str]) -> Details:
    """Other programs' files use these common names for things of their own, so only an export's are read."""
    if "format" not in fields:
        return {}
    return checked_details(as_a_proposal(fields), lambda value: scrub(valid_unicode(value), patterns))


def _scope(fields: dict[str, Any], tags: list[str], defaults: Defaults) -> tuple[Scope, str | None]:
    scope, project = (_name(fields, "scope") or "").lower(), _name(fields, "project")
    if scope not in ("", "personal", "project"):
        raise ValueError('"scope" must be personal or project')
    if not scope and not project:
        scope, project = scope_of(tags) if any(tag.startswith("scope:") for tag in tags) else (defaults.scope, None)
    return ("personal", None) if scope == "personal" else ("project", project or defaults.project)


def _name(fields: dict[str, Any], field: str) -> str | None:
    value = fields.get(field)
    if value is not None and (not isinstance(value, str | int) or len(str(value)) > MAX_NAME - len("project:")):
        raise ValueError(f'"{field}" must be a short text')
    return None if value is None else valid_unicode(str(value)).strip() or None


def _tags(given: object, patterns: Sequence[str]) -> list[str]:
    tags = given.split(",") if isinstance(given, str) else given or []
    if not isinstance(tags, list) or not all(isinstance(tag, str) and len(tag) <= MAX_NAME for tag in tags):
        raise ValueError('"tags" must be a list of short texts')
    stripped = (valid_unicode(tag).strip() for tag in tags)
    return list(dict.fromkeys(tag if tag.startswith(_OF_SCOPE) else scrub(tag, patterns) for tag in stripped if tag))


def _moment(given: object) -> str | None:
    if given is None or given == "":
        return None
    with suppress(ValueError):
        seconds = seconds_of(str(given))
        if 0 < seconds < 1e11:
            return timestamp(seconds)
    raise ValueError(f'"stated_at" {EXPECTED}')
