"""What a commit message is worth remembering for: the reason that it gives."""

import re

from atlaso.language.sentences import join, shorten, split
from atlaso.notes.pasted import is_machine_line

MAX_NOTE = 1_200
LONGEST_BODY = 4_000  # characters that are read
_SHORTEST_REASON = 25

_CHORE = r"""(?ix)
    (?:chore|docs?|style|tests?|release|deps|changelog|i18n|\w+\(deps[\w-]*\))(?:\([^)]*\))?!?:(?!\ pin\b)
  | (?:\[[^\]]*\]\ ?|[\w./()-]+:\ )?
    (?: bump|merged?|wip|release|prepare\ release|(?:re)?format|lint|tidy|clean\ ?up
      | update\ (?:dependenc|deps|changelog|readme|lock|snapshot|cop(?:y)right|translation)\w* )\b
  | (?:fixup|squash|amend)! | v?\d+\.\d+\S*$ | .*\b(?:typos?|spelling|whitespace|pre-commit\ autoupdate)\b
"""
_TRAILER = r"""(?ix)
    [a-z]+(?:-[a-z]+)+:\s | (?:bug|cc|see|refs?|link|issue|fixes|closes|resolves|changelog):\s
  | (?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|see|related\ to|part\ of|follow[-\ ]?up\ (?:to|of))\b[^.]{0,12}?
    (?:\#\d|https?:|[0-9a-f]{7,}\b)
  | \(cherry\ picked | this\ reverts\ commit | https?://\S+$ | .{0,4}generated\ (?:with|by) | -{3,}$
"""
_REVERTED = r"(?i)this reverts commit ([0-9a-f]{7,64})"
_QUOTED_SUBJECT = r'(?i)revert:? "?(.*?)"?(?: \(#\d+\))?$'
_REASON_IN_SUBJECT = r"\b(?:because|since|due to|so that) [^…]{15,}$"
_REASON = r"""(?ix)
    \b(?:because|since|due\ to|so|therefore|hence|otherwise|caus(?:e[sd]?|ing)|turn(?:s|ed)\ out|work\ ?around
      |the\ (?:reason|problem|issue|bug)|must|cannot|can't|(?:has|have)\ to|needs?|requires?|never|only\ works
      |(?:do|does)(?:n't|\ not)|previously|prevents?|avoids?|in\ order\ to|le(?:d|ads)\ to|result(?:ed|ing)\ in
      |would\ (?:fail|break)|broke|regression|porque|ya\ que|parce\ que|weil|потому\ что|из-за)\b | 因为|由于|ため
"""


def reverted_by(body: str) -> list[str]:
    return re.findall(_REVERTED, body)


def is_revert(subject: str) -> bool:
    return subject.lower().startswith(("revert ", "revert:"))


def note_of(subject: str, body: str, longest: int = MAX_NOTE) -> str:
    """The subject and the sentences that explain it. "" for a chore, or if the body only lists what changed."""
    reverts = re.match(_QUOTED_SUBJECT, subject) if is_revert(subject) else None
    if re.match(_CHORE, reverts[1] if reverts else subject) or (reverts and is_revert(reverts[1])):
        return ""
    paragraphs = _prose(body[:LONGEST_BODY]).splitlines()
    said = [sentence for line in paragraphs if not is_machine_line(line) for sentence in split(line)]
    # A sentence that ends in a colon announced code or a list, which has been left out.
    whole = [sentence for sentence in said if not sentence.endswith(":")]
    reasons = [one for one in said if re.search(_REASON, one) and len(one) >= _SHORTEST_REASON and one[-1] != "?"]
    if not (reasons or reverts or re.search(_REASON_IN_SUBJECT, subject)):
        return ""
    title = shorten(f"Tried and reverted: {reverts[1]}" if reverts else re.sub(r" \(#\d+\)$", "", subject), 200)
    room, kept = longest - len(title) - 2, set[str]()
    for sentence in dict.fromkeys([*reasons[:1], *whole[:1], *reasons, *whole]):
        if len(sentence) <= room or not kept:
            kept.add(sentence)
            room -= len(sentence) + 2
    explained = shorten(join([one for one in dict.fromkeys(said) if one in kept]), longest - len(title) - 2)
    return join([title.rstrip(".") + ".", explained]).strip() if explained else title


def _prose(body: str) -> str:
    """Its paragraphs unwrapped, without trailers, code, and lists of changes."""
    paragraphs = []
    for block in re.split(r"\n\s*\n", re.sub(r"(?s)```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)", "", body)):
        lines = [line for line in block.splitlines() if line.strip() and not re.match(_TRAILER, line.strip())]
        listed = next((at for at, line in enumerate(lines) if re.match(r" *(?:[-*+•]|\d+\.) |\t|    |#+ ", line)), None)
        paragraphs.append(" ".join(line.strip() for line in lines[:listed]))
    return "\n\n".join(filter(None, paragraphs))
