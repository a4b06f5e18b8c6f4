"""What the wording of a prompt says of its place in the work: new work, a step of the work in hand, or a chore.

The wordings are English. In another language, a prompt of some length counts as new work.
"""

import re

from atlaso.language import sentences, terms, wording
from atlaso.records import TOOLS

_PLAIN_QUESTION = 200  # characters
_SELF_CONTAINED, _EVEN_IF_IT_POINTS_BACK = 5, 12  # words that are not stop words

_PREAMBLE = (
    r"(?:(?:ok(?:ay)?|now|next|then|so|actually|great|good|thanks|please|pls|(?:can|could|would) you|let'?s)\b\W*)*"
)
_TASK = (
    r"(?:add|build|change|convert|create|debug|delete|design|document|edit|extract|find|fix|get|help|implement|improve"
    r"|integrate|investigate|make|mend|migrate|move|optimi[sz]e|port|publish|refactor|remove|rename|replace|rewrite"
    r"|set ?up|speed|split|support|switch|update|upgrade|write|modify|review"
    r"|install|suggest|save|verify|check|look|take|file|open|put|read|give|tell|send|try|test|explain|clean|address|consider|adjust|increase"
    r"|(?:i|we) (?:want|need|would like)|i'd like|need to)\b"
)
_FOLLOW_UP = (
    r"(?:no|nope|yes|yeah|yep|yup|still|also|and|but|again|same|it|it'?s|that|that'?s|try|continue|keep going|go ahead"
    r"|hm+|ah|oh|wait|well|undo|revert|re|1[.)]|\w+ (?:it|that|them|those|these))(?!\w)"
)
_CHORE = (
    r"(?:(?:re-?)?run|commit|push|pull|rebase|lint|format|stage|show|list"
    r"|(?:open|create|make) (?:a|the) (?:pr|pull|commit))\b"
    r"|fix (?:the |that |those |any )?(?:failing |remaining )?(?:tests?|lint|types?|build)(?: errors?| failures?)?\W*$"
)
_TOOL = f"(?:{'|'.join(tool.partition('-')[0] for tool in TOOLS)})"
_GO_ON = r"(?:continue|carry on|go on|keep going|resume|pick (?:\w+ )?up|take (?:it )?over|finish)"
_CARRY_ON = (
    rf"^\W*{_PREAMBLE}{_GO_ON}(?: please| (?:the|that|our|my) (?:work|task|job))?\W*$"
    rf"|\b{_GO_ON}\b.{{0,40}}\b(?:where|what|work)\b"
    rf".{{0,40}}\b(?:left off|stopped|got to|started|doing|working on|were)\b"
    rf"|\b{_GO_ON}\b.{{0,40}}\b(?:from|of|for|in|with) (?:the |my |our )?"
    rf"(?:(?:last|other|previous|earlier) (?:chat|session|agent|tool)|yesterday|{_TOOL})\b"
    rf"|\b(?:{_TOOL}|agent|chat|session|it|i)\b.{{0,20}}"
    rf"\b(?:ran out|out of|hit|reached|used up|crashed|died|cut off|rate.limited)\b.{{0,80}}\b{_GO_ON}\b"
    rf"|\bwhere (?:did|were|was|had) (?:we|i|it|{_TOOL})(?: (?:leave off|left off|stop|get to)\b|\W*$)"
    rf"|\bwhat (?:were we|was (?:i|{_TOOL})) (?:doing|working on)"
    rf"|\b{_GO_ON} {_TOOL}'s\b"
)
_ASSENT = r"(?i)\W*(?:yes|yep|yup|yeah|sure|ok|okay|go ahead|do it|let['’]?s (?:do|go|try))\b"
_SAYS_NO = r"(?i)\A\W*(?:(?:no|nope|nah|not|nein|non|não|нет|ні|nie|wait|wrong|but|actually|rather)\b|不|いいえ)"
_OBJECTS = (
    r"(?i)\A[^.?!\n]*(?:\b(?:still|instead|cannot|too|\w+n['’]t|[dw]ont|cant|same (?:error|issue|problem)"
    r"|sigue|ainda|toujours|immer noch|вс[её] ещ[её]|опять|не)\b|还是|まだ)"
)
_ORDINALS = (
    "1 a first primer erste premi перв 第一",
    "2 b second segund zweite deuxi втор 第二",
    "3 c third tercer terceir dritte troisi трет 第三",
    "4 d fourth cuart quart vierte quatri четв 第四",
)
_LISTED = r"(?im)^[#* ]*(?:(?:option|approach) )?([1-4a-d])[.):]\W+(.+)"
_QUESTION = (
    r"(?i)\W*(?:what['’]?s?|which|where|when|who|why|how"
    r"|(?:is|are|do|does|did|can|could|should|would) (?:we|i|you|it|the))\b"
)
_ASKS_A_FACT = (
    r"(?:(?:in|on|for|with|at) )?"
    r"(?:what|which|where|when|who|how (?:do|does|did|is|are|many|much|long|often)|why (?:did|do) we|did we)(?:'?s)?\b"
)
_TEXTBOOK = r"(?i)\bdifferences? between\b|\bwhat(?:'?s| is| are) an? |\bwhat does .{1,40} (?:do|mean)\b|\bhow do i\b"
_IN_VIEW = r"(?i)\b(?:th(?:is|ese|at)(?! (?:repo|project|site|app|service))|it|you|here|now|next|going on|line \d+)\b"
_EARLIER_WORK = (
    r"(?i)\b(?:last time|the other day|yesterday|last (?:week|month)|remind me|as before|the usual"
    r"|we (?:discussed|decided|agreed|talked about|settled on)|(?:earlier|previous|other) (?:chat|session))\b"
)
_CORRECTS = (
    r"(?i)\b(?:instead|rather than|hold on|corrections?|(?:absolutely|exactly|that'?s) (?:not|what)"
    r"|(?:we|i) (?:already )?tried|wrong|can['’]?t|cannot|do ?n['’]?t|do not|never|must|always)\b"
    r"|\b(?:right|fine|close|good|ok)\W+but\b"
)
_CHANGES = (
    r"(?i)\b(?:switch(?:ed|ing)?|(?:moved?|moving|migrated?) (?:\w+ ){0,4}(?:to|off)|no longer|any ?more|from now on"
    r"|changed? (?:of plans?|my mind|(?:\w+ ){0,4}to)|(?:go(?:ing)?|went) back to|we\S* (?:dropp|replac)\w+|is now)\b"
)
_STILL_FAILS = (
    r"(?i)\b(?:still (?:\w+ing|\w+s|not|the same)|same (?:error|issue|problem)|not work|n['’]t work|errors?)\b"
)


def is_chore(typed: str) -> bool:
    """Says whether it only asks to run, commit or show something, or to go on."""
    return all(re.match(_CHORE, opening) for opening in _openings(typed)) or asks_to_carry_on(typed)


def is_order(typed: str) -> bool:
    return any(re.match(_TASK, opening) for opening in _openings(typed))


def stands_alone(typed: str) -> bool:
    """Says whether it makes sense without the turns before it."""
    openings = _openings(typed)
    words = len(terms.query_terms(re.sub(r"\w+://\S+", "link", " ".join(openings))))
    points_back = bool(openings and re.match(_FOLLOW_UP, openings[0]))
    return words >= (_EVEN_IF_IT_POINTS_BACK if points_back else _SELF_CONTAINED)


def asks_to_carry_on(prompt: str) -> bool:
    """Says whether it asks to go on with work that it does not spell out."""
    said = " ".join(prompt[:400].lower().replace("’", "'").split())
    return len(said) < 300 and bool(re.search(_CARRY_ON, said))


def is_question(typed: str) -> bool:
    """People often leave out the question mark, and the order of words still gives a question away."""
    return typed.rstrip().endswith(("?", "？")) or bool(re.match(_QUESTION, typed))


def asks_about_the_past(typed: str) -> bool:
    """Says whether it is a plain question that an earlier chat may answer, or points to earlier work."""
    if len(typed) > _PLAIN_QUESTION:
        return False
    asks_a_fact = any(re.match(_ASKS_A_FACT, opening) for opening in _openings(typed))
    asks_for_work = is_order(typed) or any(re.match(_CHORE, opening) for opening in _openings(typed))
    is_plain = asks_a_fact and not (asks_for_work or re.search(_TEXTBOOK, typed) or re.search(_IN_VIEW, typed))
    is_in_another_language = not typed.isascii() and is_question(typed) and len(terms.query_terms(typed)) > 3
    return is_plain or bool(re.search(_EARLIER_WORK, typed)) or is_in_another_language


def overrules(typed: str) -> bool:
    """Says whether it turns a proposal down for another way, as against reporting that something still fails."""
    opening = " ".join(typed[:300].split())
    is_against = says_no(opening) or re.search(_CORRECTS, opening)
    return bool(is_against) and not re.search(_STILL_FAILS, opening)


def changes_mind(typed: str) -> bool:
    """Says whether it gives up something that held before."""
    said = sentences.split(typed[:600])
    return bool(re.search(_CHANGES, typed[:600])) or any(wording.has(one, "decision", "correction") for one in said)


def is_assent(typed: str) -> bool:
    return bool(re.match(_ASSENT, typed))


def says_no(typed: str) -> bool:
    return bool(re.search(_SAYS_NO, typed))


def objects(typed: str) -> bool:
    return bool(re.search(_OBJECTS, typed))


def picked(prompt: str, reply: str) -> str:
    """Gives the entry of the reply's list that a prompt such as "yes, the second one" names, or ""."""
    words = re.findall(r"第.|\w+", prompt.lower())
    if len(words) > 8 or says_no(prompt) or objects(prompt) or "?" in prompt or {"all", "both"} & set(words):
        return ""
    named = {place for place, names in enumerate(_ORDINALS) for word in words if _is_one_of(word, names, words[-1])}
    listed = {label.lower(): text for label, text in re.findall(_LISTED, reply)}
    if len(named) != 1 or len(listed) < 2:
        return ""
    number, letter, *_ = _ORDINALS[named.pop()].split()
    return str(listed.get(letter) or listed.get(number, "")).replace("**", "")


def _is_one_of(word: str, names: str, last_word: str) -> bool:
    number, letter, *openings = names.split()
    return word == number or word == letter == last_word or word.startswith(tuple(openings))


def _openings(typed: str) -> list[str]:
    clauses = re.split(r"(?<!\d)[.!?,;:] ", " ".join(typed[:1_200].lower().split()))
    openings = (re.sub(rf"^\W*{_PREAMBLE}", "", clause) for clause in clauses)
    return [opening for opening in openings if opening][:4]
