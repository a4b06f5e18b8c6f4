"""Secrets known by their position in a larger structure: a cookie header, a manifest, a table."""

from collections.abc import Iterator

from atlaso.scrubbing.detectors import Span, regex
from atlaso.scrubbing.detectors.mentions import PASSWORD, SECRET, Mention, strength_of
from atlaso.scrubbing.detectors.passphrases import is_passphrase
from atlaso.scrubbing.detectors.values import is_likely_password, is_password, is_random, is_stand_in

_SQL_PIECE = r"'[^']{0,4000}+'|\([^()]{0,200}+\)|[^'(),]"
# The rest of a label's line, then perhaps a code fence or a bullet, and a line with little on it.
_BELOW = (
    r"(?: \([^()\n]{1,30}+\)| for [\w .-]{1,30}+| is|</\w{1,8}>)?[ \t*_`:：?-]{0,8}+\r?\n"
    r"\s{0,40}+(?:```\w{0,10}+\s{1,40}+|[->] |<\w{1,8}>)?"
    r"[`\"'*]{0,2}+([^\n]{3,200}?)[`\"']?(?:\*\*|</\w{1,8}>)?[ \t]{0,40}+(?:[\r\n]|\Z)"
)
_NO_LABEL = r"[=(.,{]|^\s*+(?:pass$|(?:def|class|import|return|from) )|(?i:forgot|reset)"
_FORM = r"(?i)(?:user(?: ?name)?|login|e-?mail):?\s{1,4}\S{1,60}\s{1,4}\Z"


def find(text: str, lowered: str, mentions: list[Mention]) -> Iterator[Span]:
    if "cookie" in lowered or " -b " in text:
        yield from _cookies(text)
    if "kind" in text and "Secret" in text:
        yield from _kubernetes_secrets(text)
    if text.count(":") >= 4:
        yield from _pgpass(text)
    if mentions and "insert into" in lowered:
        yield from _inserted_rows(text)
    if "\n" in text:
        yield from _columns(text, mentions)
        yield from _below_labels(text, mentions)


def _cookies(text: str) -> Iterator[Span]:
    for header in regex(r"""(?i:cookie)[\\"']{0,2} ?[:= ] ?[\\"']{0,2}([^\n"']++)| -b ["']([^\n"']++)""").finditer(
        text
    ):
        for cookie in regex(r"(?<![\w.-])([\w.-]++)=([!#-+\--:<-~]++)").finditer(
            text, *header.span(header.lastindex or 0)
        ):
            is_analytics = cookie[1].startswith(("_ga", "_gid", "_fbp", "_utm", "__utm"))
            if not is_analytics and (is_random(cookie[2]) or (strength_of(cookie[1]) and is_password(cookie[2]))):
                yield cookie.span(2)


def _kubernetes_secrets(text: str) -> Iterator[Span]:
    """Every value under `data`, whatever its name, in YAML or JSON."""
    start = 0
    for document in text.split("\n---"):
        end = start + len(document)
        if regex(r"""kind"?: ?["']?Secret\b""").search(document):
            sections = (
                r'(?m)^( {0,40})(?:data|stringData):[ \r]*+((?:\n\1 [^\n]*+)++)|"(?:data|stringData)": ?\{([^{}]*+)'
            )
            for section in regex(sections).finditer(text, start, end):
                entries = regex(r"""[\w"]: ?(?:[|>][+-]?\s++)?["']?([^\s"'][^\r\n"']*+)""")
                for entry in entries.finditer(text, *section.span(section.lastindex or 0)):
                    if not is_stand_in(entry[1]):
                        yield entry.span(1)
        start = end + len("\n---")


def _pgpass(text: str) -> Iterator[Span]:
    entry = r"(?<![\w.:*-])(?:[\w.-]{1,200}+|\*):(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}+|\*):[A-Za-z_][\w.@-]{0,62}+:"
    for found in regex(entry + r"([!#-&(-_a-~]++)").finditer(text):
        if not is_stand_in(found[1]) and "arn:" not in found[0]:
            yield found.span(1)


def _inserted_rows(text: str) -> Iterator[Span]:
    for insert in regex(r"(?i)insert into [^\s(]{1,80} ?\(([^()]{1,1000}+)\)\s*+values").finditer(text):
        is_secret = [strength_of(name.strip()) >= SECRET for name in insert[1].split(",")]
        position = insert.end()
        while row := regex(rf"[\s,]*+\(((?:{_SQL_PIECE}|,)*+)\)").match(text, position):
            cells = regex(rf"(?:{_SQL_PIECE})++").finditer(text, *row.span(1))
            for cell, secret in zip(cells, is_secret, strict=False):
                string = regex(r"\s*+'(.+)'").match(text, *cell.span()) if secret else None
                if string and not is_stand_in(string[1]):
                    yield string.span(1)
            position = row.end()


def _columns(text: str, mentions: list[Mention]) -> Iterator[Span]:
    """The cells below a heading such as `password`, in CSV, Markdown or a database client's output."""
    position = 0
    for start, end, strength in mentions:
        if strength < SECRET or start < position or not text[end : end + 40].lstrip(' "').startswith(tuple("|,\t\r\n")):
            continue
        line_start = text.rfind("\n", 0, start) + 1
        position = text.find("\n", end) + 1 or len(text)
        heading = text[line_start:position]
        separator = max("|,\t", key=heading.count)
        if separator not in heading or not regex(r"[\w\s|,\"*-]+").fullmatch(heading):
            continue
        column = heading.count(separator, 0, start - line_start)
        while row := regex(r"[^\n]++\n?").match(text, position):
            cells = row[0].split(separator)
            if len(cells) != heading.count(separator) + 1 and row[0].strip("-+=|: \r\n"):
                break
            value = "".join(cells[column : column + 1]).strip(' \r\n"`')
            if " " not in value and (is_password(value) or is_random(value)):
                first = text.index(value, position + sum(map(len, cells[:column])) + column)
                yield first, first + len(value)
            position = row.end()


def _below_labels(text: str, mentions: list[Mention]) -> Iterator[Span]:
    """A value on the line after its label, as it is pasted from a form, a dashboard or a password manager."""
    for start, end, strength in mentions:
        below = regex(_BELOW).match(text, end) if strength >= SECRET or text[start:end].lower() == "token" else None
        if not below:
            continue
        before = text[max(0, start - 100) : start]
        label, cells = before.rpartition("\n")[2], below[1].split()
        if len(label.split()) > 5 or regex(_NO_LABEL).search(label + text[start:end]):
            continue
        is_a_row = len(cells) == len(label.split()) + 1 and (len(cells) == 1 or label.endswith(("  ", "\t")))
        value = cells[-1] if cells and is_a_row else below[1]
        if regex(r"[\da-f]{7,12}|[\w.-]+[=:].*|\w+sum").fullmatch(value) and not value.endswith("="):
            continue  # a commit, the next setting, or a command
        is_plain = (
            (value.isdigit() and len(value) >= 4 and not label.strip())
            or (value.islower() and is_passphrase(value) and not label.strip("#* "))
            or (value.isalpha() and value.islower() and not is_stand_in(value) and regex(_FORM).search(before))
        )
        if is_random(value) or is_likely_password(value) or (strength == PASSWORD and is_plain):
            yield below.end(1) - len(value), below.end(1)
