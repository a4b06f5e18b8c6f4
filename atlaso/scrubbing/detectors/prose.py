"""A secret told in a sentence: "the staging password is ...", "密码是 ...", "use ... as the token"."""

from collections.abc import Iterator

from atlaso.scrubbing.detectors import MARK, Span, regex, words
from atlaso.scrubbing.detectors.mentions import ABOUT_SECRETS, MAYBE, PASSWORD, SECRET, Mention
from atlaso.scrubbing.detectors.values import (
    is_likely_password,
    is_password,
    is_random,
    is_stand_in,
    is_strong_password,
    is_technical,
    is_words,
)

_REACH = 70
_CODE_AFTER_NAME = (*"\"'(/=[", " =")
_QUOTES = tuple("\"'`“「«")
_ALSO_VERBS = ("pass", "pin")
_LINKS = words(
    """
    is was be to now it's its as use try still just ist lautet war auf est c'est sera es era por é è para blir är
    naar jest adalah là это на - — – -> => → है هي هو คือ
    """
)
_LINKS_OUTSIDE_ENGLISH = words("a e er on op je na")
_ENGLISH = "pass(?!e|ord|wort)|pw|ps[wk]|pin|auth"
# What follows one of these is whose password it is, or where it is kept.
_FOR = words(
    "für von in pour de du dans para del do da en em per di voor van för til dla w pro pentru untuk для от в у"
)
_LINKING_ENDINGS = tuple(":=：是为為成了用はをがにへ는은을를가로")
_SENTENCE_END = r"[.!?;]\s|[。！？；]|(?<![:：\n`])\n"
_NOT_SECRETS = ABOUT_SECRETS - words("user username email host store manager mode at prompt message error env var")
# "The password is expired", "... optional", "... elsewhere"
_ENDINGS_OF_DESCRIPTIONS = tuple(
    words(
        """
        ed ing ble ple ale ile al ve y ous nt ic ful less en wn ct ure ate ere text que lid lete ard lar lem ger ter ker
        side case fe ine lex
        """
    )
)
_SKIPPED = "\"'`“”‘’「」«»* \t\r\n("
_AS_THE = (
    r"[\"'`]?[ ](?:as|is|for|als|ist|comme|est|como|es|come)[ ](?:[\w']{1,12}[ ]){0,3}$|[ ]?(?:作为|是|を|が).{0,8}$"
)


def find(text: str, lowered: str, mentions: list[Mention]) -> Iterator[Span]:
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
            yield _widened(text, word, earlier[-1][1] if earlier else start)


def _widened(text: str, word: Span, floor: int) -> Span:
    """One word of a quoted passphrase takes the others with it."""
    opening = max(text.rfind(quote, floor, word[0]) for quote in _QUOTES)
    phrase = _quotation(text, opening + 1) if opening > 0 and not text[opening - 1].isalnum() else None
    return phrase if phrase and phrase[1] >= word[1] else word


def _candidates(text: str, mentions: list[Mention]) -> Iterator[Span]:
    """Each run of visible ASCII near a mention, without the punctuation around it."""
    nearest = 0
    for run in regex(r"[!#-&(-_a-~]{4,}").finditer(text, max(0, mentions[0][0] - 2 * _REACH)):
        word = run[0].removeprefix("**").lstrip("(:,")
        start = run.end() - len(word)
        word = word.rstrip(".,;:?)\\").removesuffix("**")
        if not text[run.end() : run.end() + 1].isascii():
            word = word.removesuffix("(")  # it opens an ending or a remark in another script
        is_plain = word.isalpha() and (word[1:].islower() or word.isupper()) and len(word) < 16
        if len(word) < 4 or "://" in word or MARK in word or (is_plain and not _may_be_told(text, start, word)):
            continue
        while mentions[nearest][1] + _REACH < start:
            nearest += 1
            if nearest == len(mentions):
                return
        if mentions[nearest][0] - _REACH <= run.end():
            yield _quotation(text, start) or (start, start + len(word))


def _may_be_told(text: str, start: int, word: str) -> bool:
    """A plain word counts in quotes, or as the last word of "the password is ..."."""
    if text[start - 1 : start] in _QUOTES:
        return True
    following = text[start + len(word) : start + len(word) + 1]
    return len(word) >= 7 and text.endswith("word is ", 0, start) and following in ("", ".", "\n", "\r")


def _quotation(text: str, start: int) -> Span | None:
    """A passphrase of a few words, if they are all that is in the quotes."""
    if not start or text[start - 1] not in _QUOTES:
        return None
    phrase = regex(r"[\w!-]{1,20}(?: [\w!-]{1,20}){0,9}(?=[\"'`”」»])").match(text, start)
    return phrase.span() if phrase else None


def _is_quoted(text: str, word: Span) -> bool:
    return text[word[0] - 1 : word[0]] + text[word[1] : word[1] + 1] in ('""', "''", "``", "“”", "「」", "«»")


def _is_told(text: str, lowered: str, mention: Mention, word: Span) -> bool:
    _, mention_end, strength = mention
    if word[0] - mention_end > _REACH:
        return False
    gap, value = lowered[mention_end : word[0]], text[word[0] : word[1]]
    gap = gap.replace("'s ", " is ")
    if gap.startswith(_CODE_AFTER_NAME) or regex(r", \w+: ['\"]$").search(gap) or regex(_SENTENCE_END).search(gap):
        return False  # code is for the assignments to judge
    between = gap.strip(_SKIPPED).split()
    if not _NOT_SECRETS.isdisjoint(part.strip(":,") for part in between) or regex(r"[\w.-]{3,}=[^=]").match(value):
        return False
    linked = 0 < len(between) < 12 and (between[-1] in _LINKS or between[-1].endswith(_LINKING_ENDINGS))
    if gap == ":":
        return False  # a field of an ARN or a cache key
    if between and between[-1] in _LINKS_OUTSIDE_ENGLISH:
        linked = not any(stem in lowered[mention[0] : mention_end] for stem in ("pass", "key", "token", "secret"))
    # Word order and links differ too much between languages to list, so outside English nearness has to do.
    is_near = len(between) <= 4 and (not between or between[-1] not in _FOR)
    is_foreign = not regex(_ENGLISH).search(lowered[mention[0] : mention_end])
    if is_random(value):
        if is_near and not gap.isascii() and regex("[0-9a-f]{32}").fullmatch(value):  # too short for a commit
            return True
        if lowered[mention[0] : mention_end].startswith(("session", "login", "sid")) and _may_be_an_id(value):
            return False
        return linked or not between or not _may_be_an_id(value)
    if strength == MAYBE:
        return lowered[mention[0] : mention_end] == "login" and is_strong_password(value)
    if is_strong_password(value):
        return True
    if strength == PASSWORD and is_foreign and is_near and is_likely_password(value) and not _is_commit(value, gap):
        return True
    is_verb = lowered[mention[0] : mention_end] in _ALSO_VERBS and text[mention[0] : mention_end] != "PIN"
    if (not linked and (between or is_verb or ("_" in value and value.islower()))) or (
        is_verb and between not in (["is"], ["ist"])
    ):
        return False
    if " " not in value and is_password(value):
        return (strength == PASSWORD or len(value) >= 10) and (linked or len(value) >= 7) and not _is_commit(value, gap)
    return strength == PASSWORD and linked and len(between) <= 5 and _is_weak_password(text, word, between)


def _may_be_an_id(value: str) -> bool:
    """Commits, UUIDs and object ids are often named in the same sentence as a token."""
    return len(value) < 20 or value.islower() or value.isupper() or regex(r"[a-z]{2,8}[_-]").match(value) is not None


def _is_commit(value: str, gap: str) -> bool:
    return len(gap.split()) > 1 and regex("[0-9a-f]{7,12}").fullmatch(value) is not None


def _is_weak_password(text: str, word: Span, between: list[str]) -> bool:
    """Digits or plain words, which count only when nothing else can be meant."""
    value, link = text[word[0] : word[1]], between[-1]
    if (
        between == [":"]
        or is_stand_in(value)
        or (is_technical(value) and not value.isdigit())
        or (link in ("to", "on", "a", "as", "use", "-") and not _is_quoted(text, word))
    ):
        return False
    if value.isdigit():
        return not regex(r" ?(?:char|bit|byte|iter|round|sec|ms|day|time|[位个文])").match(text, word[1])
    if _is_quoted(text, word):
        is_name = text[word[0] - 1] == "`" and not value.isalpha()
        return is_words(value) and value[1:].islower() and not is_name and "password" not in value.lower()
    if value.isalpha():
        return link == "is" and value.islower() and not value.endswith(_ENDINGS_OF_DESCRIPTIONS)
    return regex(r"[A-Za-z]{3,}(?:-[A-Za-z]{3,}){3,}|[A-Za-z]{3,}(?:-[A-Za-z]{3,})+-?\d+").fullmatch(value) is not None


def _is_named_after(text: str, lowered: str, word: Span, mention: Mention) -> bool:
    if mention[0] - word[1] > _REACH:
        return False
    gap, value = lowered[word[1] : mention[0]], text[word[0] : word[1]]
    if not regex(_AS_THE).match(gap):
        is_near = len(gap) < 20 and lowered.startswith("password", mention[0]) and not regex(_SENTENCE_END).search(gap)
        return (
            is_near
            and not value.isalnum()
            and "=" not in text[mention[1] : mention[1] + 2]
            and is_strong_password(value)
        )
    if regex(r" (?!for|to|and|in|on|when|if|of|pour|para|für)[a-z]").match(lowered, mention[1]):
        return False  # "... is the password reset commit"
    if mention[2] == MAYBE and not lowered.endswith(("key", "token"), 0, mention[1]):
        return False
    return is_random(value) or (mention[2] >= SECRET and is_password(value) and "=" not in value)
