"""A session's summary: what whoever takes up its work must know. It follows from the session's episodes alone."""

import re
from collections.abc import Mapping, Sequence

from atlaso.domain import commands, episodes, terms
from atlaso.domain.records import Record
from atlaso.domain.tools import TOOLS

MOST_EPISODES = 200
BECAUSE = " → "  # between a command and its error
GOAL = "Goal: "  # how a summary begins, unless its session only carried on from another

_MARKS = {"done": "[x] ", "dropped": "[-] "}
_OPEN = "[ ] "
_LARGE_REQUEST = 6  # words that are not stop words
_PREAMBLE = (
    r"(?:(?:ok(?:ay)?|now|next|then|so|actually|great|good|thanks|please|pls|(?:can|could|would) you|let'?s)\b\W*)*"
)
_TASK = (
    r"(?:add|build|change|convert|create|debug|delete|design|document|edit|extract|find|fix|get|help|implement|improve"
    r"|integrate|investigate|make|mend|migrate|move|optimi[sz]e|port|publish|refactor|remove|rename|replace|rewrite"
    r"|set ?up|speed|split|support|switch|update|upgrade|write|modify"
    r"|(?:i|we) (?:want|need|would like)|i'd like|need to)\b"
)
_FOLLOW_UP = (
    r"(?:no|nope|yes|yeah|still|also|and|but|again|same|it|it'?s|that|that'?s|try|continue|keep going|carry on|go on"
    r"|undo|revert|\w+ (?:it|that|them|those))\b"
)
_CHORE = (
    r"(?:(?:re-?)?run|commit|push|pull|rebase|lint|format|stage|show|list"
    r"|(?:open|create|make) (?:a|the) (?:pr|pull|commit))\b"
    r"|fix (?:the |that |those |any )?(?:failing |remaining )?(?:tests?|lint|types?|build)(?: errors?| failures?)?\W*$"
)
_ABANDON = r"\b(?:forget|scrap|drop|leave|park|skip) (?:about )?(?:that|it|this)\b|\bnever ?mind\b|\bchange of plans?\b"
_SWITCH = rf"{_ABANDON}|\b(?:(?:new|next|different|another) (?:task|topic|thing)|moving on|something else|unrelated)\b"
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
_LEFT = (
    r"(?:still to do|left to do|to ?do|remaining(?: work| steps| tasks)?|next steps?|what'?s left|not done(?: yet)?)"
)
_AHEAD = (
    r"(?i)(?:(?:now|first|next),? )?"
    r"(?:i'll|i will|let me|let's|i['’]m \w+ing|i need|i can see|would you|do you|want me)\b"
)
_GIVEN_UP = (
    r"\b(?:reverted|rolled back|backed out|abandoned|ruled out|gave up|dead end"
    r"|(?:did ?n[o']t|does ?n[o']t) (?:help|pan out)"
    r"|did ?n[o']t work|tried\b.{3,120}\b(?:but|and still))\b"
)


def failure(command: str, error: str) -> str:
    """An entry of an episode's `failures`."""
    return f"{command[:130]}{BECAUSE}{error}"


def task(text: str, status: str) -> str:
    """An entry of an episode's `todo`."""
    return _MARKS.get(status, _OPEN) + " ".join(text.split())


def asks_to_carry_on(prompt: str) -> bool:
    """Whether it asks to go on with work that it does not spell out."""
    said = " ".join(prompt[:400].lower().replace("’", "'").split())
    return len(said) < 300 and bool(re.search(_CARRY_ON, said))


def summarise(session: Sequence[Record]) -> str:
    """From a session's episodes, oldest first. Empty if the chat came to nothing."""
    return SessionDigest(session).text()


class SessionDigest:
    """Where a session's work stands after each of its episodes in turn."""

    def __init__(self, session: Sequence[Record]) -> None:
        self.goal = self.request = self.outcome = self.branch = ""
        self.earlier_goals: list[str] = []
        self.files: list[str] = []
        self.commits: list[str] = []
        self.dropped: list[str] = []
        self.tasks: list[str] = []
        self.failing: dict[str, str] = {}
        self._topic: set[str] = set()
        self._goal_is_task = self._has_substance = self._cut_off = self._tasks_are_prose = False
        for episode in session[-MOST_EPISODES:]:
            self._add(episode)

    @property
    def is_unfinished(self) -> bool:
        return bool(self._tasks_marked(_OPEN) or self.failing or self._cut_off)

    def improve(self, by_model: Mapping[str, str]) -> None:
        """Takes a model's `goal`, `done`, `dropped` and `next`. The agent's own list and what was observed stay."""
        if goal := by_model.get("goal"):
            self.goal = goal
        if dropped := by_model.get("dropped"):
            self.dropped = [dropped]
        if (by_model.get("done") or by_model.get("next")) and (self._tasks_are_prose or not self.tasks):
            self.tasks = [task(by_model[name], name) for name in ("done", "next") if by_model.get(name)]

    def text(self) -> str:
        if not self._has_substance:
            return ""
        failing = [
            f"`{shortened(ran, 80)}`" + f" ({shortened(why, 110)})" * bool(why) for ran, why in self.failing.items()
        ]
        parts = {
            "Goal": self.goal,
            "Branch": self.branch,
            "To do": listed(self._tasks_marked(_OPEN), 260),
            "Still failing": listed(failing[::-1], 240),
            "Done": listed([*self._tasks_marked(_MARKS["done"]), *(f"commit {c}" for c in self.commits)][::-1], 200),
            "Changed": listed(self.files[::-1], 180, ", "),
            "Tried and dropped": listed([*self.dropped, *self._tasks_marked(_MARKS["dropped"])][::-1], 200),
            "Last request": self.request if self.request != self.goal else "",
            "Last reply": self.outcome,
            "Stopped": "in the middle of a turn" if self._cut_off else "",
            "Earlier": listed(self.earlier_goals[::-1], 140),
        }
        return "\n".join(f"{name}: {text}" + "." * text[-1].isalnum() for name, text in parts.items() if text)

    def _add(self, episode: Record) -> None:
        user, agent = episodes.split(episode["text"])
        files = episode.get("files", [])
        worked = bool(files or episode.get("commits") or episode.get("todo") or episode.get("failures"))
        is_task = self._add_request(user, episode)
        self.branch = episode.get("branch", self.branch)
        self.files = [*(file for file in self.files if file not in files), *files]
        self.commits += episode.get("commits", [])
        self._add_commands(episode)
        self._add_tasks(episode, agent)
        self.dropped += [said for said in sentences(agent) if re.search(_GIVEN_UP, said, re.I)][:2]
        if self.outcome and re.search(rf"^\W*(?:undo|revert|roll back)\b|\b(?:that|it) {_GIVEN_UP}", user[:200], re.I):
            self.dropped.append(self.outcome)
        self.outcome = _conclusion(agent) or self.outcome
        self._cut_off = not agent and (worked or is_task or bool(episode.get("commands")))
        self._has_substance |= worked or is_task or (bool(self.goal) and len(agent) > (300 if _asks(user) else 20))

    def _add_request(self, user: str, episode: Record) -> bool:
        """The goal is the latest request that turned to new work. Returns whether this one asks for work."""
        typed = " ".join(re.sub(r"(?m)^> .*", "", user[:1_200]).split())
        openings = [re.sub(rf"^\W*{_PREAMBLE}", "", said) for said in re.split(r"[.!?,;:] ", typed.lower())]
        openings = list(filter(None, openings))[:4]
        words = set(terms.query_terms(" ".join(openings)))
        is_chore = all(re.match(_CHORE, said) for said in openings)
        if len(words) < 2 or is_chore or asks_to_carry_on(typed):
            return False
        self.request = shortened(typed, 200)
        turns_away = bool(re.search(_SWITCH, typed[:120].lower()))
        if re.match(_FOLLOW_UP, openings[0]) and (self.goal or self.files) and not turns_away:
            return False
        is_order = any(re.match(_TASK, said) for said in openings)
        is_task = is_order or "files" in episode
        if is_task and self._goal_is_task:
            if not (turns_away or self._is_new_work(words, is_order, episode)):
                return True
            (self.dropped if re.search(_ABANDON, typed[:120].lower()) else self.earlier_goals).append(self.goal)
            self.dropped = [entry for entry in self.dropped if entry == self.goal]
            self.files, self.tasks, self.outcome = [], [], ""
        if is_task or not self.goal:
            self.goal, self._goal_is_task, self._topic = self.request, is_task, words
        return is_task

    def _is_new_work(self, words: set[str], is_order: bool, episode: Record) -> bool:
        """As opposed to a step of the work in hand, or a small thing asked on the way."""
        if len(words) < 3 or len(words & self._topic) > len(words) / 2:
            return False
        is_large = is_order and len(words) >= _LARGE_REQUEST
        elsewhere = not set(episode.get("files", ())) & set(self.files)
        if not (self._tasks_marked(_OPEN) or self.failing):
            return is_large or elsewhere
        if "todo" in episode:
            return not {entry[4:] for entry in episode["todo"]} & {entry[4:] for entry in self.tasks}
        return is_order and elsewhere and (is_large or not self._tasks_marked(_OPEN))

    def _add_commands(self, episode: Record) -> None:
        # A one-off command that failed matters only until the work goes on.
        if episode.get("commands") or episode.get("files"):
            self.failing = {ran: why for ran, why in self.failing.items() if commands.purpose(ran)}
        for passed in episode.get("commands", []):
            self.failing = {ran: why for ran, why in self.failing.items() if not commands.covers(passed, ran)}
            if re.match(r"git (?:revert|reset --hard|restore (?!--staged)|checkout (?:\S+ )?-- )", passed):
                self.dropped.append(f"`{passed}`")
        for entry in episode.get("failures", []):
            ran, _, why = entry.partition(BECAUSE.rstrip())
            if commands.purpose(ran) or not episodes.split(episode["text"]).agent:
                self.failing[ran] = why.strip()

    def _add_tasks(self, episode: Record, agent: str) -> None:
        """The agent's own list, or else what its reply says is left."""
        if own := episode.get("todo"):
            self.tasks, self._tasks_are_prose = own, False
        elif left := _left_to_do(agent):
            self.tasks, self._tasks_are_prose = [task(text, "open") for text in left], True
        elif self._tasks_are_prose and agent and episode.get("files"):
            self.tasks = []

    def _tasks_marked(self, mark: str) -> list[str]:
        return [entry.removeprefix(mark) for entry in self.tasks if entry.startswith(mark)]


def _asks(request: str) -> bool:
    return bool(re.match(r"(?is)\W*(?:what|which|where|when|who|why|how|is|are|does)\b|.*\?\s*$", request))


def _left_to_do(reply: str) -> list[str]:
    found = re.search(rf"(?im)^\W{{0,6}}{_LEFT}(?:\**:\**|\**$)(.*)((?:\n+ *(?:[-*•]|\d+[.)]) .*)*)", reply)
    if not found:
        return re.findall(r"(?m)^ *[-*] \[ \] (.+)", reply)
    lines = [found[1], *re.findall(r"(?m)^ ?(?:[-*•]|\d+[.)]) (?:\[ \] )?(.+)", found[2])]
    return [
        text for line in lines if (text := line.replace("**", "").strip()) and not re.match(r"(?i)no(ne|thing)", text)
    ]


def sentences(text: str) -> list[str]:
    prose = re.sub(r"(?s)```.*?```|\*\*|\[…\]", "", text)
    return [said.strip(" -*#") for said in re.split(r"(?<=[.!?]) +|\n+", prose) if any(map(str.isalpha, said))]


def _conclusion(reply: str) -> str:
    """A reply leads with its result, unless it begins by saying what the agent is about to do."""
    reply = re.split(rf"(?im)^\W{{0,6}}{_LEFT}\b", reply)[0]
    reply = re.sub(r"(?m)^(?:#+ .*|\*\*[^*]+\*\*)$", "", reply)  # headings
    told = [said for said in sentences(reply) if not re.match(_AHEAD, said) and said[-1] not in "?:"]
    told = [said for said in told if " " in said or not said.isascii()]
    return shortened(" ".join(said + "." * said[-1].isalnum() for said in told[:3]), 220)


def listed(entries: Sequence[str], room: int, between: str = "; ") -> str:
    named: list[str] = []
    entries = list(dict.fromkeys(entries))
    for entry in entries:
        text = shortened(entry, max(room, 60) if named else room).rstrip(".")
        if named and len(text) > room:
            break
        named.append(text)
        room -= len(text) + 2
    return between.join(named) + f" and {len(entries) - len(named)} more" * (len(entries) > len(named))


def shortened(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[:limit].rsplit(" ", 1)[0] + " …"
