"""Reading a decision record, as adr-tools, MADR, log4brains and their kin write it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from atlaso.language.sentences import join, shorten, split
from atlaso.notes import markdown

LONGEST_DECISION, LONGEST_REASON = 750, 400  # characters

# The headings or labels of each part, the best first.
_PARTS = {
    "decision": ("decision(?: outcome| made)?|the decision", "decisions|(?:chosen|preferred) (?:option|solution)",
                 "propos(?:al|ed (?:solution|changes?))|solution|what"),
    "reason": ("rationale|reason(?:s|ing)?|justification|why",
               "(?:context|problem)(?: (?:and|&) .*| statement)?|background|motivation"),
    "status": ("(?:decision |current )?status|state",),
    "date": ("(?:decision )?date|(?:decided|accepted)(?: on)?", "created|(?:last )?updated|changelog"),
    "successor": ("(?:super[sc]eded|replaced)[ _-]by",),
    "other": (r"(?:\w+ )?consequences|confirmation|title|decision drivers|deciders|authors?|tags|super[sc]edes",
              "(?:considered |pros and cons of the )?(?:alternatives|options)(?: considered)?",
              "replaces|links|references|more information"),
}  # fmt: skip
_ANY_PART = "|".join(pattern for patterns in _PARTS.values() for pattern in patterns)
_LABEL = 7  # the depth of a label such as "Status:", whose part ends at any heading
_LABELLED = r"(?:[-*+|] *)?[*_]*([A-Za-z][A-Za-z _-]{2,24}?)(?:[*_ ]*[:|])+[*_ ]*(.*?)[ |]*"
_RECORDS_NAME = r"(?i)(?:^|\badr\D{0,16})\d{3}"
_NUMBERED = r"(?i)(?:[a-z]+-)*?(?:adr|madr|decision)?[-_ #]*(?:[a-z]+-(?=\d{3}))?(\d+)\b"
_TITLE_PREFIX = (
    r"(?i)^(?:(?:architecture )?decision(?: record)?(?= ?[:\d])|adr\b)?[-_ #]*(?:\d+(?=[.:]| [-–—]))?[-–—.: ]*"
)

_ENDED = "super[sc]ee?ded|replaced|deprecated|obsoleted?|reverted|retired"
_REFUSED = "rejected|declined|withdrawn|abandoned|cancell?ed"
_STANDING = "accepted|approved|adopted|agreed|decided|implemented|active|done|final|completed?|amended"
_IN_PART = r"(?i)\b(?:part(?:s|ly|ial|ially)?|some|aspects?|portions?|sections?)\b"
_SUPERSEDES = r"""(?imx)
    (?: ^\W*(?:status\W+)?(?:accepted\W+)? | \bthis\ (?:adr|decision|record)\  )
    (?:super[sc]edes|replaces|obsoletes)\b [*:|\s]*
    ( (?:\[[^\]]*\]|(?!\.\s|\bbut\b).)*  # to the end of the clause
      (?:\n\ *[-*]\ \[?(?:adr|\d).*)* )  # and a list of records below it
"""
_DATE_LAYOUTS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %m %Y", "%m %d %Y", "%b %Y")


class DecisionRecord(NamedTuple):
    title: str
    decision: str
    reason: str
    status: str  # "" if it states none
    at: float | None
    names: frozenset[str]  # by which another record may name it: its file and its number
    supersedes: frozenset[str]

    @property
    def stands(self) -> bool:
        return not self.status or bool(re.fullmatch(f"{_STANDING}|partly superseded", self.status))

    @property
    def was_accepted(self) -> bool:
        return self.stands or bool(re.fullmatch(_ENDED, self.status))

    @property
    def text(self) -> str:
        status = self.status if self.stands else f"{self.status}, not in force"
        head = f"{self.title} ({status})." if status else f"{self.title}."
        return join([part for part in (head, self.decision, self.reason and f"Why: {self.reason}") if part])


def split_records(document: str, file_name: str) -> tuple[list[DecisionRecord], str]:
    """Gives the one record that a document is, or those of a log with a heading for each, and the rest of it."""
    fields = "".join(f"{name}: {value}\n" for name, value in markdown.front_matter(document).items())
    # Code goes on one line, so that a record which is quoted in it does not pass for this one.
    body = re.sub(r"(?ms)^ *(```|~~~).*?^ *\1", _on_one_line, markdown.body(document))
    body = re.sub(r"(?s)<!--.*?-->|~~[^~\n]+~~", "", body)
    body = re.sub(r"(?m)^(\w.*)\n(?:(=)=+|--+) *$", lambda found: f"{'#' if found[2] else '##'} {found[1]}", body)
    body = re.sub(r"(?im)^(\|.*\b(?:status)\b.*)\n[-|: ]+\n(\|.*)(?!.|\n\|)", _row_as_labels, body)
    for level in () if re.search(_RECORDS_NAME, file_name) else (1, 2, 3):
        chapters = {chapter: _record(chapter, "") for chapter in re.split(f"(?m)^(?=#{{1,{level}}} )", body)}
        records = [record for record in chapters.values() if record]
        if len(records) > 1:
            return records, "".join(chapter for chapter, record in chapters.items() if not record)
    record = _record(f"{fields}\n{body}", file_name)
    return ([record], "") if record else ([], document)


def _on_one_line(code: re.Match[str]) -> str:
    return "".join(markdown.paragraphs(code[0].strip())) if len(code[0]) <= LONGEST_REASON else ""


def _row_as_labels(table: re.Match[str]) -> str:
    """Turns a table of one row, with its labels above it, into a line for each."""
    cells = zip(table[1].split("|"), table[2].split("|"), strict=False)
    return "\n".join(f"{label.strip()}: {value}" for label, value in cells if label.strip())


def _record(body: str, file_name: str) -> DecisionRecord | None:
    headings = re.findall(r"(?m)^(#+) +(.+)", body)
    heading = headings[0][1] if headings and not _is_part(headings[0][1]) else ""
    sections = _sections(body.replace(f"# {heading}\n", "# \n", 1))
    decision, reason, status, date, successor = (
        _part(sections, name) for name in ("decision", "reason", "status", "date", "successor")
    )
    is_named_so = re.search(_RECORDS_NAME, file_name) or re.search(r"(?i)\badr\W*\d|decision record:", heading)
    has_decision = any(re.fullmatch(_PARTS["decision"][0], label) for label in sections)
    if sum(map(bool, (decision, reason, status, is_named_so))) < (2 if has_decision or (status and is_named_so) else 3):
        return None
    chapters = [name.partition(":")[0] for level, name in headings[1:] if len(level) <= len(headings[0][0]) + 1]
    if not is_named_so and (2 * sum(map(_is_part, chapters)) < len(chapters) or body.lower().count("decision:") > 2):
        return None  # a document on many things, which mentions a decision
    heading = join(markdown.paragraphs("# " + (sections.get("title", "").partition("\n")[0] or heading)))
    numbered = re.match(_NUMBERED, file_name.replace("_", "-")) or re.match(_NUMBERED, heading)
    title = re.sub(_TITLE_PREFIX, "", re.sub(r"(?i)^adr[-_ #]*\d+", "", heading)).rstrip(".")
    if not title or re.search(r"(?i)(?:record|adr) template$", title):  # copied, and never filled in
        title = re.sub(r"^\D*\d+|\.\w+$|[-_]", " ", file_name).strip() or "A decision"
    if re.search(r"\d|\]\(", successor):
        status += f"\nsuperseded by {successor}"
    return DecisionRecord(
        shorten(title, 200),
        _opening(decision or sections[""], LONGEST_DECISION),
        _opening(reason, LONGEST_REASON),
        _status(status),
        _date(date) or _date(status.partition("[")[0]) or _date(file_name[:10]),
        frozenset([file_name.lower(), numbered[1].lstrip("0") if numbered else ""]) - {""},
        frozenset(name for claim in re.findall(_SUPERSEDES, body) for name in _names_in(claim)),
    )


def _is_part(heading: str) -> bool:
    return bool(re.fullmatch(_ANY_PART, _label(heading)))


def _label(heading: str) -> str:
    return re.sub(r"^[\W\d_]+|[\W_]+$", "", heading.lower())


def _sections(body: str) -> dict[str, str]:
    """Gives the text under the first heading or label of each part's name, and all other text under the empty name."""
    lines: list[str] = []
    sections = {"": lines}
    depth = 0  # of the heading that opened the part
    for line in body.splitlines():
        heading = re.fullmatch(r"(#+) +([^:]*):?(.*)", line)
        labelled = re.fullmatch(_LABELLED, line) or re.fullmatch(r"\*\*([\w ]+)\*\*() *", line)
        label = _label(heading[2] if heading else labelled[1] if labelled else "")
        if re.fullmatch(_ANY_PART, label) and (heading or depth in (0, _LABEL)):
            lines, depth = [heading[3] if heading else labelled[2] if labelled else ""], _LABEL
            if heading:
                depth = len(heading[1])
            sections.setdefault(label, lines)
        elif heading and len(heading[1]) <= depth:
            lines, depth = sections[""], 0
        else:
            lines.append(line)
            if labelled and re.fullmatch(_PARTS["date"][0] + "|status", label):
                sections.setdefault(label, [labelled[2]])
    return {label: "\n".join(lines).strip() for label, lines in sections.items()}


def _part(sections: dict[str, str], name: str) -> str:
    found = (text for pattern in _PARTS[name] for label, text in sections.items() if re.fullmatch(pattern, label))
    text = next(filter(None, found), "")
    return text.partition("\n")[0] if name == "successor" else text


def _opening(section: str, longest: int) -> str:
    """Gives as many whole sentences from its start as fit."""
    kept: list[str] = []
    for sentence in (
        sentence for paragraph in markdown.paragraphs(section) for sentence in split(paragraph.replace(".; ", ". "))
    ):
        if len(join(kept)) > longest // 2 and len(join([*kept, sentence])) > longest:
            return join(kept) + " …"
        kept.append(sentence)
    return shorten(join(kept), longest)


def _status(section: str) -> str:
    """A word counts where it opens a clause. What is not known to mean "accepted" is given back as it is written."""
    said = re.sub(r"(?m)^>.*\n(?=\s*[^>\s])|\]\([^)]*\)", "", section.lower()).strip()
    clauses = [_label(clause) for clause in re.split(r"[\n,;.:(→]| - |->|\b(?:and|but|then|now)\b", said)]
    for clause in clauses:
        is_in_part = re.search(_IN_PART, clause.partition("[")[0])
        ended = re.match(f"(?:{_ENDED}|{_REFUSED})\\b", clause)
        if is_in_part and re.search(_ENDED, clause):
            return "partly superseded"
        if ended:
            return ended[0]
    accepted = (found[0] for clause in clauses if (found := re.match(f"(?:{_STANDING})\\b", clause)))
    return next(accepted, "") or shorten(next(filter(None, clauses), ""), 30)


def _date(text: str) -> float | None:
    """Gives noon of the first date, in UTC. One such as 01/02/2024 could be either of two, and counts as none."""
    text = re.sub(r"\b(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3", text[:200].lower())
    text = re.sub(r"\b(\d\d?)\.(\d\d?)\.(\d{4})", r"\3-\2-\1", text)
    words = [word if word.isdigit() else word[:3] for word in re.findall(r"\d+|[a-z]{3,}", text)]
    for start in range(len(words)):
        days = set()
        for layout in _DATE_LAYOUTS:
            with suppress(ValueError):
                days.add(datetime.strptime(" ".join(words[start : start + layout.count("%")]), layout))
        if days:
            day = days.pop()
            return day.replace(hour=12, tzinfo=UTC).timestamp() if not days and day.year > 1970 else None
    return None


def _names_in(claim: str) -> list[str]:
    """Gives the files that it links to, or else the numbers of the records that it names."""
    if re.search(_IN_PART, re.sub(r"\[.*?\)", "", claim)):
        return []
    files = re.findall(r"([\w.-]+\.(?:md|markdown))\b", claim.lower())
    claim = re.sub(r"https?:\S+|\d{4}-\d\d-\d\d", "", claim)
    lists = re.findall(r"(?i)(?:\badrs?[-_ #]*|\b(?=0\d\d)|^\W*(?=\d+\W*$))(\d+(?:(?:,? and |, )\d+)*)", claim)
    return files or [number.lstrip("0") for number in re.findall(r"\d+", " ".join(lists))]
