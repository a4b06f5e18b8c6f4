"""The reasons for which a sentence of the user's plainly lasts. Each is one function, and gives the note its type."""

import re
from collections.abc import Callable

from atlaso.domain.records import NoteType
from atlaso.extractors.rules.said import Said

_FROM_TO = r"(?i)\b(?:chang|switch|swap|replac|updat|upgrad|migrat|moved)\w* (?:.{0,80} )?from .{1,80} (?:to|with|for) "
_X_NOT_Y = r"(?i)(?:,| and) not |(?<!is)(?<!does)(?<!do)(?<!are)(?<!'s) not \S+$"
_PRAISE = r"(?i)\b(?:like|love|hate|prefer) (?:the|this|that|these|those|your|what|where|how|it|not to)\b(?! when)"


def _preferred(said: Said) -> bool:
    if not said.has("prefer") or said.points or re.search(_PRAISE, said.text) or said.has("symptom", "was"):
        return False
    if said.has("filler") and not said.has("style", "manner"):
        return False
    return len(said.reading.words) > 3 or said.has("style", "manner") or said.names or said.text.endswith(":")


def _how_to_code(said: Said) -> bool:
    """ "Keep it DRY" """
    return _follows(said, "keep", "quality", within=2)


def _how_to_answer(said: Said) -> bool:
    if said.is_report or (said.has("process", "this") and not said.has("always", "never", "when")):
        return False
    if (
        said.has("show") and (said.opens_with("always", "never") or (said.has("always", "never") and said.alone))
    ) or said.has("asking"):
        return not said.has("symptom")
    if not said.has("manner"):
        return False
    is_terse = len(said.reading.words) <= 4 and said.opens_with("not", "is", "wrong")
    is_habit = (
        said.has("always", "never", "forbid", "show") and said.alone and not said.is_request and not said.has("system")
    )
    return is_terse or is_habit or (said.has("wording") and len(said.reading.words) <= 12)


def _decided(said: Said) -> bool:
    if (
        not said.has("decided")
        or said.points
        or said.opens_with("when", "task", "show")
        or (_follows(said, "decided", "this", "task") and said.has("please"))
        or (said.has("ask") and said.has("show"))
    ):
        return False
    return said.names or len(said.reading.words) > 5 or (said.has("we") and said.alone)


def _undecided(said: Said) -> bool:
    return (said.has("open") and (said.has("we") or said.alone) and not said.has("i")) or said.opens_with("todo")


def _changed(said: Said) -> bool:
    if not said.has("changed") or said.has("symptom", "fine", "will", "should") or said.opens_with("this", "when"):
        return False
    names_value = said.names or said.has("system", "unit", "<number>")
    if said.has("we", "here"):
        return names_value or said.alone
    return names_value and not said.has("trouble", "error", "passed", "i", "you", "screen", "ensure", "when")


def _is_so_now(said: Said) -> bool:
    """ "The limit is 250 MB now" """
    return said.alone and any(
        clause.has("present")
        and clause.has("is", "state", "use")
        and (clause.names or clause.has("<number>"))
        and _is_about_things(clause)
        for clause in said.clauses
    )


def _sets_an_amount(said: Said) -> bool:
    """ "Legal wants them held longer, make it 400 days" """
    if not said.alone or said.has("screen", "spot", "slight") or len(said.reading.words) < 6:
        return False
    return any(
        c.has("sets") and c.has("<number>") and c.has("unit", "system") and not c.is_report for c in said.clauses
    )


def _is_about_things(clause: Said) -> bool:
    return not (
        clause.is_report
        or clause.is_request
        or clause.has("i", "iam", "you", "this", "passed", "fine", "screen", "<-ing>")
    )


def _from_now_on(said: Said) -> bool:
    if said.opens_with("please") and said.has("this"):
        return False
    if said.has("future"):
        return said.opens_with("future") and not said.has("wish", "will")
    if said.has("onward"):
        return not said.has("symptom")
    return (
        said.has("everywhere")
        and not said.opens_with("task")
        and (said.has("should") or not (said.is_report or said.has("screen")))
    )


def _always_or_never(said: Said) -> bool:
    if not said.has("always", "never") or said.has("ask") or said.opens_with("you", "this", "below"):
        return False
    if (
        said.has("must", "should", "here")
        or (said.opens_with("always", "never") and not said.has("filler", "passed"))
        or _follows(said, "we", "always", "never")
    ):
        return True
    if said.alone and _follows(said, "is", "always", "never") and not said.has("symptom", "screen", "this", "trouble"):
        return True
    if said.is_report or said.opens_with("task"):
        return False
    return said.has("wish", "rule") or (said.alone and not said.has("did", "screen", "filler"))


def _holds_for_all(said: Said) -> bool:
    """ "All amounts must be in cents", "every route goes through the gateway" """
    is_general = _follows(said, "every", "must", "requires", "should", "state", "need", within=6) and not said.is_report
    return (
        is_general
        and not said.opens_with("task", "please", "when", "offer")
        and not said.has("you", "iam")
        and not _follows(said, "every", "this")
    )


def _about_the_user(said: Said) -> bool:
    if said.has("trait"):
        return True
    first = said.clauses[0] if said.clauses else said
    if first.is_report or first.opens_with("task", "please", "when"):
        return False
    if first.has("using"):
        return first.has("desk", "self", "mine")
    return (first.has("iam", "mine") and first.has("role", "desk") and not first.has("wish", "<-ing>")) or (
        first.has("self") and (said.names or said.has("desk", "role") or (said.alone and not first.has("mine")))
    )


def _told_to_remember(said: Said) -> bool:
    is_told = (
        any(clause.opens_with("remember") for clause in [said, *said.clauses]) or "remember that" in said.text.lower()
    )
    is_errand = "remember to" in said.text.lower()
    return (is_told or said.has("intent")) and len(said.reading.words) > 4 and not is_errand and not said.has("was")


def _is_a_rule(said: Said) -> bool:
    if said.is_request or said.is_report:
        return False
    if said.has("default"):
        return said.has("should", "must", "ours", "is") and (said.brief or said.has("versus", "ours"))
    return said.has("rule") and said.has("is", "we", "here", "must")


def _forbidden(said: Said) -> bool:
    first = said.clauses[0] if said.clauses else said
    if not first.opens_with("forbid") or first.has("process", "this", "i") or len(first.reading.words) < 3:
        return False
    return said.has("unless", "because", "here") or (said.alone and not said.after_task and not said.has("i"))


def _swapped(said: Said) -> bool:
    """ "Use X instead of Y", "replace X with Y", "change it from X to Y" """
    if said.has("versus") and said.has("present") and said.names and said.alone and not said.has("trouble", "symptom"):
        return True
    if said.has("trouble", "symptom", "error", "was") or len(said.reading.words) < 4:
        return False
    if said.has("swap") and (
        re.search(_FROM_TO, said.text)
        or said.has("anywhere")
        or "support" in said.text
        or (said.has("every") and said.has("use"))
    ):
        return (said.names or said.has("anywhere", "here")) and "move" not in said.reading.words
    if said.alone and said.has("versus") and said.has("<number>") and said.has("unit"):
        return True
    return _contrasts(said) and said.has("use") and not said.has("this", "here", "spot") and (said.names or said.alone)


def _wanted(said: Said) -> bool:
    """ "We don't want X", or what "we will" do in every case."""
    if said.is_report or len(said.reading.words) < 6 or said.points or said.opens_with("teach", "task"):
        return False
    if said.has("ours"):
        return said.has("every", "versus", "only") or (said.has("refusal") and not said.has("this"))
    return (
        said.has("will")
        and not said.has("when")
        and (said.names or said.has("default") or _follows(said, "every", "will", within=6))
        and not said.has("this")
    )


def _required(said: Said) -> bool:
    """ "The loader requires a connection", but not "I have to go" or "you must fix it"."""
    subject = said.reading.places("must", "requires")[:1]
    if (
        not subject
        or subject == [0]
        or said.is_report
        or said.is_request
        or said.has("i", "you", "wanting", "did", "screen")
    ):
        return False
    return not said.opens_with("this") and (said.names or said.has("system", "every", "when"))


def _chosen_over(said: Said) -> bool:
    """A wish is a task, unless it rules something out: "I want it to only check our fork"."""
    if (
        not said.has("wish")
        or said.has("screen", "spot")
        or said.is_report
        or said.points
        or len(said.reading.words) < 8
    ):
        return False
    return _contrasts(said) or said.has("only", "default") or bool(re.search(_FROM_TO, said.text))


def _about_the_project(said: Said) -> bool:
    if not said.has("here") or not said.brief or said.has("below", "fine", "passed", "hedge") or said.is_report:
        return False
    if "here" in said.reading.words:  # it may be a place in the chat or in a file
        return said.alone and not (
            said.has("text", "spot", "screen", "i") or said.opens_with("here") or said.is_request
        )
    return not (said.is_request or said.opens_with("i", "you", "this"))


def _corrects(said: Said) -> bool:
    """ "No, it comes from the subdomain, not the token" """
    if not (said.opens_with("wrong") or said.after_objection) or said.points or said.has("symptom", "was", "did"):
        return False
    is_specific = _contrasts(said) or said.has("only", "because") or said.names
    return (
        is_specific and said.has("is", "state", "use", "should", "requires") and not said.opens_with("task", "i", "iam")
    )


def _plain_fact(said: Said) -> bool:
    """ "The metrics port is 9102": in the present tense, of nobody in the chat, and of nothing on the screen."""
    if not said.brief or said.amid_doubt or said.has("wish", "fine", "why", "should") or said.opens_with("i"):
        return False
    clauses = said.clauses
    if not clauses or clauses[0].points or (clauses[0].is_report and not said.has("must", "use")):
        return False
    if not said.alone:
        return clauses[0].has("must", "state") and not said.has("this", "slight") and _states(clauses[0])
    asides = [clause for clause in clauses[1:] if len(clause.reading.words) > 3 and clause.reading.words[0] != "and"]
    return any(map(_states, [clauses[0], *asides]))


def _plain_rule(said: Said) -> bool:
    return said.has("must", "use", "style", "every", "we") and _plain_fact(said)


def _states(clause: Said) -> bool:
    if clause.is_request or clause.is_report or clause.opens_with("this", "when", "because", "but", "must", "forbid"):
        return False
    if clause.has("i", "iam", "you", "ask", "ensure", "please", "wanting") and not clause.has("<code>"):
        return False
    if clause.has("slight") or (clause.has("screen") and not clause.has("must", "system", "limit", "<literal>")):
        return False
    firm = clause.has("state", "must", "requires", "unit", "limit")
    if clause.has("spot", "text", "this", "again", "should", "passed", "did", "will") and not firm:
        return clause.has("system") and not clause.has("this", "again", "passed", "did")
    subject = clause.has("system", "env", "unit", "style")
    specific = clause.names or clause.has("<number>", "every", "only")
    verb = clause.has("use", "need", "is", "we") or "<-s>" in clause.reading.tags[1:]
    return (
        (firm and len(clause.reading.words) > 2)
        or subject + specific + verb >= 2
        or (clause.opens_with("use") and specific)
    )


def _contrasts(said: Said) -> bool:
    return said.has("versus") or bool(re.search(_X_NOT_Y, said.text))


def _follows(said: Said, first: str, *second: str, within: int = 1) -> bool:
    later = said.reading.places(*second)
    return any(0 < after - before <= within for before in said.reading.places(first) for after in later)


# In falling order of certainty.
SURE_REASONS: list[tuple[Callable[[Said], bool], NoteType]] = [
    (_preferred, "preference"),
    (_how_to_code, "preference"),
    (_how_to_answer, "preference"),
    (_decided, "decision"),
    (_undecided, "decision"),
    (_changed, "decision"),
    (_is_so_now, "decision"),
    (_sets_an_amount, "decision"),
    (_from_now_on, "convention"),
    (_always_or_never, "convention"),
    (_about_the_user, "environment"),
    (_told_to_remember, "constraint"),
]
REASONS: list[tuple[Callable[[Said], bool], NoteType]] = [
    *SURE_REASONS,
    (_is_a_rule, "convention"),
    (_holds_for_all, "convention"),
    (_forbidden, "constraint"),
    (_swapped, "decision"),
    (_wanted, "decision"),
    (_required, "constraint"),
    (_chosen_over, "decision"),
    (_about_the_project, "convention"),
    (_corrects, "convention"),
    (_plain_rule, "convention"),
    (_plain_fact, "environment"),
]
