"""The managed block of standing rules in a project's instruction files. All else in those files stays as it is."""

import os
import re
from contextlib import suppress
from pathlib import Path

from atlaso import hosts
from atlaso.errors import AtlasoError, BadInput, StorageError
from atlaso.install import disk
from atlaso.records import one_line
from atlaso.system import paths

TARGETS = tuple(sorted({host.RULES_FILE for host in hosts.every()}))

_BEGIN = "<!-- atlaso:begin. `atlaso rules sync` rewrites everything from here to atlaso:end. -->"
_END = "<!-- atlaso:end -->"
_MARKER = re.compile(r"(?i)[ \t]*<!--\s*atlaso:(begin|end)\b.*-->\s*")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})([^`]*)")
_MDC_HEADER = "---\ndescription: Standing rules from atlaso\nalwaysApply: true\n---\n"
_ALIASES = {
    **{name: host.RULES_FILE for host in hosts.every() for name in (host.name, *host.ALIASES)},
    **{name.lower(): target for target in TARGETS for name in (target, os.path.basename(target))},
    "agents": "AGENTS.md",
}


def sync_rules(root: Path, rules: list[str], targets: list[str] | None, dry_run: bool) -> list[tuple[Path, str]]:
    """Gives each file with what was done to it. With no rules the block is taken out.

    A target is one of `TARGETS` or a tool's name. If one file cannot be changed, none is.
    """
    planned: dict[str, tuple[Path, str, bytes | None]] = {}
    for target in map(_target, targets) if targets else _in_use(root):
        path = _file_of(root, target)
        if not paths.is_inside(str(path), str(root)):
            raise BadInput(f"{path} is behind a link that leaves the project; remove the link or choose another target")
        before = disk.read(str(path))
        after = _rewritten(path, before, rules)
        action: str = "unchanged" if after == before else disk.action(before, after)
        if after != before and (reason := disk.why_unwritable(str(path))):
            raise StorageError(f"cannot write {path}, so nothing was changed: {reason}")
        planned.setdefault(os.path.realpath(path), (path, action, after))  # CLAUDE.md is often a link
    for path, action, content in planned.values():
        if action != "unchanged" and not dry_run:
            disk.write(str(path), content)
    return [(path, action) for path, action, _ in planned.values()]


def files_holding(root: Path, rules: list[str]) -> list[Path]:
    """Gives the project's files whose block lists one of these rules."""
    found = []
    for path in (_file_of(root, target) for target in TARGETS):
        with suppress(AtlasoError, ValueError):
            content = disk.read(str(path)) or b""
            text = disk.Encoding.of(content).decode(content)
            span = _find_block(path, text)
            if span and set(map(_bullet, rules)) & set(text[slice(*span)].splitlines()):
                found.append(path)
    return found


def files_with_block(root: Path) -> list[Path]:
    found = []
    for path in (_file_of(root, target) for target in TARGETS):
        with suppress(AtlasoError):
            if _BEGIN.encode() in (disk.read(str(path)) or b""):
                found.append(path)
    return found


def _file_of(root: Path, target: str) -> Path:
    return root / target / "atlaso.md" if target == ".clinerules" and not (root / target).is_file() else root / target


def _target(typed: str) -> str:
    target = _ALIASES.get(typed.strip().lower().removeprefix("./").rstrip("/"))
    if not target:
        raise BadInput(f"{typed!r} is not a rules file that atlaso knows; choose from {', '.join(TARGETS)}")
    return target


def _in_use(root: Path) -> list[str]:
    return [target for target in TARGETS if (root / target.partition("/")[0]).exists()] or ["AGENTS.md"]


def _rewritten(path: Path, before: bytes | None, rules: list[str]) -> bytes | None:
    encoding, header = disk.Encoding.of(before or b""), _MDC_HEADER if path.suffix == ".mdc" else ""
    try:
        text = encoding.decode(before) if before else header
    except ValueError as error:
        raise BadInput(f"{path} cannot be read as text ({error}); save it as UTF-8") from None
    line_end = re.search(r"\r\n|\r|\n", text)
    newline = line_end[0] if line_end else "\n"
    span, block = _find_block(path, text), newline.join([_BEGIN, "## Standing rules", "", *map(_bullet, rules), _END])
    if not span:
        if not rules:
            return before
        if not text:
            return encoding.encode(block + newline)
        if text.endswith(("\n", "\r")):
            return encoding.encode(text + newline + block + newline)
        return encoding.encode(text + newline * 2 + block)  # with no final line end, so that taking it out restores it
    head, tail = text[: span[0]], text[span[1] :]
    if rules:
        return encoding.encode(head + block + tail)
    rest = head.removesuffix(newline * 2) + tail if head.endswith(newline * 2) else head + tail.removeprefix(newline)
    return encoding.encode(rest) if rest.replace(newline, "\n") != header or path.is_symlink() else None


def _bullet(rule: str) -> str:
    """Makes one line that can neither end the block nor comment out what follows."""
    return "- " + one_line(rule).replace("<!--", "&lt;!--")


def _find_block(path: Path, text: str) -> tuple[int, int] | None:
    """Gives the span of the block with its markers. Markers that are quoted in a code block do not count."""
    found: list[tuple[str, int, int]] = []
    quoted: list[tuple[str, int, int]] = []
    position, fence = 0, ""
    for line in text.splitlines(keepends=True):
        if marker := _MARKER.fullmatch(line):
            (quoted if fence else found).append((marker[1].lower(), position, position + len(line.rstrip())))
        elif (ticks := _FENCE.fullmatch(line)) and not fence:
            fence = ticks[1]
        elif ticks and ticks[1].startswith(fence) and not ticks[2].strip():
            fence, quoted = "", []
        position += len(line)
    found += quoted  # after a fence that never closes
    if not found:
        return None
    if [kind for kind, _, _ in found] != ["begin", "end"]:
        raise BadInput(f"{path} must have one atlaso:begin line and then one atlaso:end line; mend or remove them")
    return found[0][1], found[1][2]
