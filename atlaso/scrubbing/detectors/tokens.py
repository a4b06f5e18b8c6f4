"""Secrets known by their own shape, wherever they stand."""

from collections.abc import Iterator
from functools import cache

from atlaso.scrubbing.detectors import Span, regex, words
from atlaso.scrubbing.detectors.values import is_random, naturalness

_SHORTEST = 16
_DIGITS = frozenset("0123456789")
# A token may follow an escaped line break, a percent escape or a colour code with nothing between.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[;]\dm)|(?<=[\[;]\d\dm))[A-Za-z0-9][!-~]"
_SECRET_PREFIXES = words(
    """
    sk rk ak sec secret key apikey api tok token tkn pat auth access refresh bearer live prod priv private pw pwd
    oauth sak uat
    """
)
# The word before a random string that makes it an id or a digest.
_PUBLIC_WORDS = words(
    """
    id ids uid uuid guid ulid cuid ksuid nanoid cid sid hash hashes sha md h blake digest checksum integrity commit rev
    revision etag nonce cursor page next continuation fingerprint thumbprint base encoded decode decodes public pub pk
    publishable site ssh rsa ed nistp address addr wallet tx txn transaction signature doc document sheet spreadsheet
    drive folder file video playlist req request trace span correlation msg message chatcmpl cmpl resp toolu call run
    thread asst batch job task build dpl deployment prj proj project org team user usr acct account cus customer sub
    pi ch cs evt event price plan inv invoice order item obj object record tenant boundary chunk cache tmp temp pod
    container image version verification idempotency client state challenge ipfs
    """
)


def find(text: str) -> Iterator[Span]:
    if all(len(word) < _SHORTEST or _is_plain(word) for word in text.split()):
        return
    for run in regex(rf"[!-~]{{{_SHORTEST},}}").finditer(text):
        if not _is_plain(run[0]):
            for span in _of_known_vendors(text, *run.span()):
                yield span
                yield from _partner(text, span[1])
            yield from _of_unknown_vendors(text, *run.span())


def _is_plain(run: str) -> bool:
    """Most long runs are paths and names, which need no closer look."""
    return len(run) < 100 and run.isascii() and _DIGITS.isdisjoint(run) and naturalness(run) > 0.8


@cache
def _shapes_by_start() -> dict[str, list[tuple[str, str]]]:
    from atlaso.scrubbing.detectors.shapes import PREFIXED

    shapes: dict[str, list[tuple[str, str]]] = {}
    for prefixes, rest in PREFIXED.values():
        for prefix in prefixes.split():
            shapes.setdefault(prefix[:2], []).append((prefix, rest))
    return shapes


def _of_known_vendors(text: str, start: int, end: int) -> Iterator[Span]:
    from atlaso.scrubbing.detectors.shapes import UNPREFIXED

    shapes = _shapes_by_start()
    retry_from: dict[str, int] = {}
    for word in regex(f"(?={_WORD_START}).").finditer(text, start, end):
        at = word.start()
        for prefix, rest in shapes.get(text[at : at + 2], ()):
            if at < retry_from.get(prefix, 0) or not text.startswith(prefix, at):
                continue
            body = regex(rest).match(text, at + len(prefix), end)
            # Reading the same stretch again from each prefix in it would take quadratic time.
            stretch = body or regex(r"[\w-]{300,}").match(text, at, end)
            retry_from[prefix] = stretch.end() if stretch else at
            if body and _is_drawn(body[0]):
                yield at, at + len(prefix) + len(body[0].rstrip("."))
    if end - start >= 36:
        run = text[start:end]
        for literal, pattern in UNPREFIXED.values():
            if literal in run:
                yield from (found.span() for found in regex(pattern).finditer(text, start, end) if _is_drawn(found[0]))


def _partner(text: str, position: int) -> Iterator[Span]:
    """Vendors hand out a key's id and its secret as a pair, and only the id has a shape."""
    found = regex(r"(?:[,:;|\t ] ?| / )([\w+/=-]{20,100}+)").match(text, position)
    if not found or found[1].islower() or found[1].isupper():
        return
    if "=" not in found[1].rstrip("=") and _is_noise(found[1], 20):
        yield found.span(1)


def _is_drawn(body: str) -> bool:
    """Not a name that happens to start like a token, nor a row of x's from a manual."""
    masked = "xxxxxxxx" in body.lower() or not body.strip("0-_")
    is_name = naturalness(body) >= (0.72 if body.islower() or body.isupper() or len(body) < 30 else 0.6)
    return not masked and not is_name


def _of_unknown_vendors(text: str, start: int, end: int) -> Iterator[Span]:
    """A long random string, unless what comes before it says that it is an id, a digest or a part of an address."""
    for found in regex(r"[\w+/-]{24,}+={0,2}").finditer(text, start, end):
        token = found[0]
        if len(token) > 300 or token.startswith(("_Z", "__Z", "_R")):  # data, or a mangled symbol
            continue
        prefix = regex(r"(?:(?:[a-z][a-z0-9]{1,11}|[A-Z][A-Z0-9]{1,11})[_-]){1,4}").match(token)
        labels = regex("[a-z]+").findall(prefix[0].lower()) if prefix else []
        body = token[prefix.end() :] if prefix else token
        if _SECRET_PREFIXES.intersection(labels) and not _PUBLIC_WORDS.intersection(labels[:1] + labels[-1:]):
            if _is_body_of_labelled(body):
                yield found.span()
        elif not _PUBLIC_WORDS.intersection(labels) and _is_unmistakable(body, has_prefix=bool(prefix)):
            before = text[max(0, found.start() - 40) : found.start()]
            if not _is_public(before) and not regex(r"\.\w").match(text, found.end()):
                yield found.span()


def _is_body_of_labelled(body: str) -> bool:
    if regex("[0-9a-f]+").fullmatch(body):
        return len(body) >= 32
    return "/" not in body[:20] and regex("[0-9a-f-]+").fullmatch(body) is None and _is_noise(body, 20)


def _is_unmistakable(body: str, has_prefix: bool) -> bool:
    if (
        body.islower()
        or body.isupper()
        or regex("(?:0x|[A-Z]{2})?[0-9a-fA-F-]+|Qm.{44}|eyJ.*|.*abcdefg.*").fullmatch(body)
    ):
        return False
    if has_prefix:
        return "/" not in body and _is_noise(body, 30)
    if "/" in body or "+" in body or "=" in body:
        return len(body) == 40 and "=" not in body and naturalness(body) < 0.45 and _is_noise(body, 40)  # as AWS's are
    return len(body) <= 64 and _is_noise(body, 32)


def _is_noise(body: str, shortest: int) -> bool:
    return is_random(body, shortest) and naturalness(body) < 0.5


def _is_public(before: str) -> bool:
    if before.endswith((".", "/", "$", "#")) or regex(r"[?&][\w-]+=\Z|(?:[\w+/]{30}|-----)\r?\n\Z").search(before):
        return True
    return not _PUBLIC_WORDS.isdisjoint(map(str.lower, regex("[A-Z]?[a-z]+|[A-Z]+").findall(before)[-4:]))
