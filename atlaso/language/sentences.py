"""Splitting prose into sentences, and putting them back on one line."""

import re

# A stop, with the quotation mark, bracket or emphasis that closes after it. The stored hashes of forgotten sentences
# follow from where this matches.
_END = r"""[.!?](?:(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)|["'”’`*_)]|\*\*)(?=\s)|[。！？]"""
# For `split`, a stop ends nothing in code, a quotation, an abbreviation or an ellipsis, or when it stands alone.
_UNBROKEN = r"""`[^`]{1,200}`|"[^"]{1,400}"|“[^“”]{1,400}”|\b(?:etc|z\.B)\.|(?<=[\s.])[.!?]|[.!?](?=["'”’`_])"""
LIST_MARK = r"\s*(?:[-*+•]|\d{1,2}[.)])\s+"


def split_verbatim(text: str) -> list[str]:
    """Splits a text at each line break and each sentence's end, even inside a quotation, and changes no sentence."""
    pieces = re.sub(rf"({_END})\s*", r"\1\n", text).split("\n")
    return [piece for piece in pieces if piece.strip()]


def split(line: str) -> list[str]:
    """Gives the sentences of one line, without its list mark and its bold type."""
    line = re.sub(r"(?<![\w/*])\*\*([^*/]{1,300})\*\*", r"\1", re.sub(f"^{LIST_MARK}", "", line))
    sentences, start = [], 0
    ends = [found.end() for found in re.finditer(f"{_UNBROKEN}|(?P<end>{_END})", line) if found["end"]]
    for end in [*ends, len(line)]:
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
