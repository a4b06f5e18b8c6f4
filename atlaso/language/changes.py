"""Reads a statement that names what it replaces, such as "we moved from npm to pnpm", and tells which notes it ends.

Hiding a true note is the worse mistake. So every other word of the statement must be in the note too. That spares a
note on another subject, and it stops a statement with "might", "if" or "they" without a list of such words.
"""

import re
import unicodedata
from typing import NamedTuple

from atlaso.language.stems import stem

LONGEST = 240  # characters, of the statement and of the note
# How many words of its own the note may have. "The docs are hosted on S3" has one beside "we moved the docs from S3".
MOST_OWN_WORDS, MOST_OWN_WORDS_BESIDE_A_SUBJECT = 3, 1

_WORD = r"\b\w+(?:[-./@']\w+)*\b[+#]*"
_UNSPACED = re.compile("[ぁ-ん\\u4e00-\\u9fff]+")  # hiragana and Chinese characters, which touch the names between them
_CAPITALISED = rf"(?-i:(?=[A-Z0-9])){_WORD}"
_NAME = rf"`?(?:\d+ {_WORD}|{_CAPITALISED}(?: {_CAPITALISED}){{1,2}}|{_WORD})`?"  # 45 seconds, GitHub Actions, npm
_SLOTS = {"OLD": f"(?P<old>{_NAME})", "NEW": f"(?P<new>{_NAME})", "SUBJECT": r"(?P<subject>(?:[^\s,;]+ ){0,5}?)"}
_PATTERNS = (
    r"\b(?:switched|moved|migrated|changed) SUBJECTfrom OLD to NEW",
    r"NEW,? instead of OLD",
    r"\b(?:no longer use|stopped using) OLD(?:[,;.] (?:we )?use NEW)?",
    r"\b(?:don't|do not) use OLD any ?more(?:[,;.] (?:we )?use NEW)?",
    r"NEW(?: now)?, not OLD any ?more",
    r"\b(?:cambiamos|migramos|pasamos|mudamos|trocamos) SUBJECTd[eo] OLD (?:a|para(?: o)?) NEW",
    r"NEW,? (?:en lugar|en vez|em vez|ao invés) d[eo] OLD",
    r"\b(?:ya no usamos|já não usamos|não usamos mais) OLD",
    r"\b(?:(?:sommes|est) passée?s?|(?:avons|a) migré) SUBJECT(?:de |d')OLD (?:à|vers) NEW",
    r"NEW,? (?:au lieu|à la place) (?:de |d')OLD",
    r"\bn'utilis(?:ons|e) plus OLD",
    r"\bvon OLD (?:auf|zu) NEW (?:umgestiegen|umgestellt|gewechselt)",
    rf"(?P<new>{_WORD}),? (?:statt|anstatt|anstelle von) OLD",  # every noun is capitalised, so a name is one word
    r"\b(?:verwenden|nutzen|benutzen) OLD nicht mehr",
    r"\b(?:перешли|переехали|перевели|перенесли) SUBJECTсо? OLD на NEW",
    r"NEW,? вместо OLD",
    r"\bбольше не используем OLD",
    r"从 ?OLD ?(?:迁移到|切换到|换成|改为|改成)了? ?NEW",
    r"不再使?用 ?OLD",
    r"OLD ?から ?NEW ?[にへ](?:移行し|変更し|切り替え|乗り換え)(?:まし)?た(?![ぁ-ん])",
    r"OLD ?の代わりに ?NEW ?を使(?:う|います)(?![ぁ-ん])",
    r"OLD ?はもう使(?:わない|いません)(?![ぁ-ん])",
)
_CHANGES = [re.compile(re.sub("|".join(_SLOTS), lambda slot: _SLOTS[slot[0]], each), re.I) for each in _PATTERNS]
_REASON = re.compile(r"(?is)(?:\b(?:because|porque|parce qu|weil|потому что)\b|, so\b|因为).*")
_REFUSAL = re.compile(
    r"(?i)n't\b|\b(?:no|not|never|dont|without|avoid|stop|(?:dropp|remov|bann|deprecat)ed|forbidden|nunca|não|sin|sem"
    r"|evit\w+|pas|jamais|sans|évit\w+|nicht|nie|niemals|kein\w*|ohne|не|нет|нельзя|без)\b|[不别没禁]|ない|ません"
)
_NEXT_CLAUSE = re.compile(r"(?i)[,;.!](?:\s|$)|[\n。、和]|(?<![ぁ-ん])と|\b(?:and|but|y|e|et|und|и)\b")
_FILLER = re.compile(
    r"(?i)(?<![-\w./@'])(?:we|we've|i|our|the|a|an|is|are|has|have|to|for|of|in|on|with|as|from|that|and|now|always|all"
    r"|back|please|use[sd]?|using|prefer|remember|note|decided|instead|today|yesterday|last (?:week|month)|nós|que"
    r"|going forward|this (?:repo|repository|project)|el|la|los|las|de|en|para|usa|usamos|siempre|ahora|recuerda|o|em"
    r"|sempre|agora|nous|le|les|pour|utilise|utilisons|toujours|désormais|wir|sind|haben|der|die|das|für|jetzt|immer"
    r"|verwenden|nutzen|benutzen|мы|для|в|теперь|всегда|используем|используй|запомни)(?![-./@']?\w)"
    r"|我们|已经|现在|以后|记住|使?用|[了把]|今後|私たち|使|[ぁ-ん]"
)


class StatedChange(NamedTuple):
    old: frozenset[str]
    new: frozenset[str]  # empty if it only gives something up
    subject: frozenset[str]  # its other words
    remainder: str  # the statement without what it gives up


def change_in(text: str) -> StatedChange | None:
    """Gives what the statement replaces, or None if it names nothing, asks or denies."""
    if len(text) > LONGEST or "?" in _plain(text):
        return None
    said = _REASON.sub("", _plain(text))
    for pattern in _CHANGES:
        found = pattern.search(said)
        if found:
            parts = found.groupdict("")
            rest = f"{said[: found.start()]} {parts.get('subject', '')} {said[found.end() :]}"
            old, new = _words(parts["old"]), _words(parts.get("new", ""))
            subject = _words(rest) - new
            is_bare_number = not subject and not any(map(str.isalpha, parts["old"]))
            if not old or old <= new | subject or is_bare_number or _REFUSAL.search(rest):
                return None
            return StatedChange(old, new, subject, f"{parts.get('new', '')} {rest}")
    return None


def ends(change: StatedChange, note: str) -> bool:
    """Tells whether the note says no more than that the thing which the change gives up is in use."""
    if len(note) > LONGEST:
        return False
    earlier_change = change_in(note)
    said = earlier_change.remainder if earlier_change else _REASON.sub("", _plain(note))
    words, named = _words(said), change.old | change.subject
    if _REFUSAL.search(said) or not named <= words or (change.new and change.new <= words):
        return False
    if any(clause and not clause & named for clause in map(_words, _NEXT_CLAUSE.split(said))):
        return False  # it also says something else
    for name, following in re.findall(rf"({_WORD})(?= ((?=[A-Z]){_WORD}))", said):
        if _words(name) & change.old and not _words(following) <= named:
            return False  # React Native is not React
    return len(words - named) <= (MOST_OWN_WORDS_BESIDE_A_SUBJECT if change.subject else MOST_OWN_WORDS)


def _plain(text: str) -> str:
    normal = unicodedata.normalize("NFKC", text.replace("，", ", ")).replace("’", "'")
    return re.sub(" +", " ", _UNSPACED.sub(r" \g<0> ", normal))


def _words(text: str) -> frozenset[str]:
    """A name such as `npm-check` or `C++` stays whole. Chinese characters are taken in pairs."""
    found = re.findall(rf"[\u4e00-\u9fff]{{1,2}}|{_WORD}", _FILLER.sub(" ", text))
    return frozenset(stem(word.casefold()) for word in found)
