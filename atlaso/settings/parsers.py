"""Values as people type them. Each parser raises ValueError with words that follow the value's name."""

import re
from collections.abc import Callable

from atlaso.records import EMBEDDED, MAX_NAME, is_reserved

_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def text(raw: object) -> str:
    if isinstance(raw, list | dict):
        raise ValueError("must be text")
    return str(raw).strip()


def name(raw: object) -> str:
    value = text(raw)
    if len(value) > MAX_NAME // 2:
        raise ValueError(f"must be at most {MAX_NAME // 2} characters")
    return value


def switch(raw: object) -> bool:
    word = text(raw).lower()
    if word not in (*_ON, *_OFF):
        raise ValueError("must be true or false")
    return word in _ON


def keyring_mode(raw: object) -> str:
    word = text(raw).lower()
    if word == "auto":
        return word
    if word not in (*_ON, *_OFF):
        raise ValueError("must be auto, 1 or 0")
    return "1" if word in _ON else "0"


def choice(*words: str) -> Callable[[object], str]:
    def parse(raw: object) -> str:
        word = text(raw).lower()
        if word not in words:
            raise ValueError(f"must be one of {', '.join(words)}")
        return word

    return parse


def number(least: int, most: int) -> Callable[[object], int]:
    def parse(raw: object) -> int:
        digits = text(raw).removesuffix(".0")
        if not digits.isdecimal() or not least <= int(digits) <= most:
            raise ValueError(f"must be a whole number from {least} to {most}")
        return int(digits)

    return parse


def tags(raw: object) -> tuple[str, ...]:
    listed = raw if isinstance(raw, list) else _typed_list(text(raw)) or text(raw).split(",")
    found = tuple(name(tag) for tag in listed if text(tag))
    if len(found) > 16:
        raise ValueError("must be at most 16 tags")
    for tag in found:
        if is_reserved(tag):
            raise ValueError(f"must be your own, and atlaso itself sets {tag!r}")
    return found


def patterns(raw: object) -> tuple[str, ...]:
    listed = raw if isinstance(raw, list) else text(raw).splitlines()
    found = tuple(pattern for entry in map(text, listed) for pattern in _typed_list(entry) or [entry] if pattern)
    for place, pattern in enumerate(found, 1):
        if "\b" in pattern:  # what TOML makes of a word boundary between double quotes
            raise ValueError(f"must be in single quotes, and number {place} is not, so its \\b became a backspace")
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"must be regular expressions, and number {place} is not: {error}") from None
    return found


def _typed_list(value: str) -> list[str]:
    """Reads `['a', "b"]` from a command line or a variable. As one pattern, it would match single letters."""
    entry = r"""'[^']*'|"[^"]*\""""
    if not re.fullmatch(rf"\[\s*(?:(?:{entry})\s*(?:,\s*)?)+\]", value):
        return []
    return [one[1:-1].replace("\\\\", "\\") if one[0] == '"' else one[1:-1] for one in re.findall(entry, value)]


def bank(raw: object) -> str:
    value = name(raw)
    rest = value.replace("{tool}", "").replace("{project}", "").replace("{session}", "")
    if "{" in rest or "}" in rest or value == "*":
        raise ValueError("must be a name, with no braces except {tool}, {project} and {session}")
    return value


def url(raw: object) -> str:
    """Gives an address that a token may be sent to, in one normal form."""
    from urllib.parse import urlsplit

    parts = urlsplit(text(raw))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query or parts.fragment:
        raise ValueError("must be a URL such as https://brain.example.com")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise ValueError("must use https; plain http is allowed only on loopback")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    port = "" if parts.port in (None, 443 if parts.scheme == "https" else 80) else f":{parts.port}"
    return f"{parts.scheme}://{host}{port}{parts.path.rstrip('/')}"


def optional_url(raw: object) -> str:
    return text(raw) and url(raw)


def server(raw: object) -> str:
    return EMBEDDED if text(raw).lower() in ("embedded", EMBEDDED) else optional_url(raw)


def is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or re.fullmatch(r"127(\.\d{1,3}){3}", host) is not None
