"""A secret told in a sentence: "the staging password is ...", "密码是 ...", "use ... as the token"."""

from collections.abc import Iterator

from atlaso.capture.detectors import Span, regex, words
from atlaso.capture.detectors.mentions import ABOUT_SECRETS, MAYBE, PASSWORD, SECRET, Mention
from atlaso.capture.detectors.values import is_password, is_random, is_stand_in, is_strong_password, is_words

_REACH = 70
_LINKS = words(
    """
    is was be to now it's its as use try still just ist lautet war auf est c'est sera es era a por é e è para blir är er
    on op naar jest je na adalah là это на - — – -> => → है هي هو คือ
    """
)
_LINKING_ENDINGS = tuple(":=：是为為成用はをがにへ는은을를가로")
_SENTENCE_END = r"[.!?;]\s|[。！？；]|(?<![:：\n`])\n"
_NOT_SECRETS = ABOUT_SECRETS - words("user username email host store manager mode at prompt message error env var")
_SKIPPED = "\"'`“”‘’「」«»* \t\r\n("
_AS_THE = (
    r"[\"'`]?[ ](?:as|is|for|als|ist|comme|est|como|es|come)[ ](?:[\w']{1,12}[ ]){0,3}$|[ ]?(?:作为|是|を|が).{0,8}$"
)


def find(text: str, lowered: str, mentions: list[Mention]) -> Iterator[Span]:
    if not mentions:
        return
    nearest = 0
    for word in _candidates(text, mentions):
        start, end = word
        while nearest < len(mentions) and mentions[nearest][1] <= start:
            nearest += 1
        earlier = mentions[max(0, nearest - 2) : nearest]
        later = next((mention for mention in mentions[nearest : nearest + 2] if mention[0] > end), None)
        if any(_is_told(text, lowered, mention, word) for mention in earlier) or (
            later and _is_named_after(text, lowered, word, later)
        ):
            yield word


def _candidates(text: str, mentions: list[Mention]) -> Iterator[Span]:
    """Each run of visible ASCII near a mention, without the punctuation around it. Plain words only in quotes."""
    position = 0
    for start, end, _ in mentions:
        position = max(position, start - _REACH)
        while position < end + _REACH and (run := regex(r"[!#-&(-_a-~]{4,}+").search(text, position)):
            if run.start() > end + _REACH:
                position = run.start()
                break
            position = run.end()
            word = run[0].removeprefix("**").lstrip("(:,")
            first = position - len(word)
            word = word.rstrip(".,;:?)\\").removesuffix("**")
            plain = word.isalpha() and word[1:].islower() and len(word) < 16
            if len(word) >= 4 and (not plain or _is_quoted(text, (first, first + len(word)))):
                yield first, first + len(word)


def _is_quoted(text: str, word: Span) -> bool:
    return text[word[0] - 1 : word[0]] + text[word[1] : word[1] + 1] in ('""', "''", "“”", "「」", "«»")


def _is_told(text: str, lowered: str, mention: Mention, word: Span) -> bool:
    _, mention_end, strength = mention
    if word[0] - mention_end > _REACH:
        return False
    gap, value = lowered[mention_end : word[0]], text[word[0] : word[1]]
    if gap[:1] in tuple("\"'(/=[") or regex(_SENTENCE_END).search(gap):
        return False  # code is for the assignments to judge
    between = gap.strip(_SKIPPED).split()
    if not _NOT_SECRETS.isdisjoint(part.strip(":,") for part in between) or "=" in value.rstrip("="):
        return False
    linked = bool(between) and (between[-1] in _LINKS or between[-1].endswith(_LINKING_ENDINGS))
    if is_random(value):
        return linked or not between or not _may_be_an_id(value)
    if strength == MAYBE:
        return lowered[mention[0] : mention_end] == "login" and is_strong_password(value)
    if is_strong_password(value):
        return True
    if not linked and between:
        return False
    if is_password(value):
        return (strength == PASSWORD or len(value) >= 10) and (linked or len(value) >= 7) and not _is_commit(value, gap)
    return strength == PASSWORD and linked and len(between) <= 4 and _is_weak_password(text, word, between[-1])


def _may_be_an_id(value: str) -> bool:
    """Commits, UUIDs and object ids are often named in the same sentence as a token."""
    return len(value) < 20 or value.islower() or value.isupper() or regex(r"[a-z]{2,8}[_-]").match(value) is not None


def _is_commit(value: str, gap: str) -> bool:
    return len(gap.split()) > 1 and regex("[0-9a-f]{7,12}").fullmatch(value) is not None


def _is_weak_password(text: str, word: Span, link: str) -> bool:
    """Digits or plain words, which count only when nothing else can be meant."""
    value = text[word[0] : word[1]]
    if is_stand_in(value) or (link in ("to", "on", "a", "as", "use", "-") and not _is_quoted(text, word)):
        return False
    if value.isdigit():
        return not regex(r" ?(?:char|bit|byte|iter|round|sec|ms|day|time|[位个文])").match(text, word[1])
    if _is_quoted(text, word):
        return is_words(value) and not value.isupper()
    return regex(r"[A-Za-z]{3,}(?:-[A-Za-z]{3,}){3,}|[A-Za-z]{3,}(?:-[A-Za-z]{3,})+-?\d+").fullmatch(value) is not None


def _is_named_after(text: str, lowered: str, word: Span, mention: Mention) -> bool:
    if mention[0] - word[1] > _REACH or not regex(_AS_THE).match(lowered[word[1] : mention[0]]):
        return False
    value = text[word[0] : word[1]]
    if regex(r" (?!for|to|and|in|on|when|if|of|pour|para|für)[a-z]").match(lowered, mention[1]):
        return False  # "... is the password reset commit"
    return is_random(value) or (mention[2] >= SECRET and is_password(value) and "=" not in value)
