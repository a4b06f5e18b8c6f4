"""Splitting prose into sentences, and putting them back on one line."""

import re

# Code and quotations come first, so that a full stop inside them ends nothing.
_END = r"""(?x)
    `[^`]{1,200}` | "[^"]{1,400}" | “[^“”]{1,400}” | \b(?:e\.g|i\.e|vs|etc|z\.B)\.
  | (?P<end> (?<![\s.])[.!?][)*]{0,2}(?=\s) | [。！？] )
"""
LIST_MARK = r"\s*(?:[-*+•]|\d{1,2}[.)])\s+"


def split(line: str) -> list[str]:
    """Gives the sentences of one line, without its list mark and its bold type."""
    line = re.sub(r"(?<![\w/*])\*\*([^*/]{1,300})\*\*", r"\1", re.sub(f"^{LIST_MARK}", "", line))
    sentences, start = [], 0
    for end in [*(found.end() for found in re.finditer(_END, line) if found["end"]), len(line)]:
        sentence = " ".join(line[start:end].split())
        if any(map(str.isalpha, sentence)):
            sentences.append(sentence)
        start = end
    return sentences


def join(texts: list[str]) -> str:
    """Makes one line, in which list items stay apart."""
    line = ""
    for text in texts:
        if line and line[-1] not in "。！？：，、":
            line += " " if line[-1] in ".!?:;,…" else "; "
        line += text
    return line.rstrip(",;，、")


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    head = text[: max(limit - 1, 0)]
    whole_words = head.rpartition(" ")[0]
    return ((whole_words if len(whole_words) > limit // 2 else head).rstrip(" ,;:") + "…")[:limit]
