"""A session's summary: what whoever takes up its work must know. It follows from the session's episodes alone."""

import re
from collections.abc import Mapping, Sequence

from atlaso.forgetting import mentions
from atlaso.language import commands, prompts, requests, sentences, standing, terms
from atlaso.language.prompts import without_folders
from atlaso.records import SHORT_ID, Record, episodes

MOST_EPISODES = 200
BECAUSE = " → "  # between a command and its error
GOAL, FINISHED = "Goal: ", "Finished: "  # how a summary begins, unless its session only carried on from another

_MARKS = {"done": "[x] ", "dropped": "[-] "}
_OPEN = "[ ] "
_CUT_OFF = "Stopped: in the middle of a turn"
_REQUEST, _OUTCOME, _REPLY, _DIAGNOSIS = 260, 200, 600, 1_200  # characters

_STILL_TO_DO = r"(?:still to do|left to do|to ?do|remaining(?: work| steps| tasks)?|what'?s left|not done(?: yet)?)"
_ABOUT_TO = r"(?i)(?:(?:now|first|next),? )?(?:i['’]ll|i will|let me(?! know)|let['’]s|i['’]m \w+ing|i need to)\b"
_ON_THE_WAY = rf"{_ABOUT_TO}|.*\bin progress\b"
_CHEER = r"(?i)(?:good|great|perfect|excellent)\W+"
_REPORTS_DONE = (
    r"(?i)^\W*(?:\w+\W+){0,5}?(?:done|fixed|implemented|added|updated|removed|renamed|created|committed|pushed|merged"
    r"|resolved|reverted|completed?|pass(?:es|ed)?|successfully|i['’]ve (?!reviewed|looked|checked|analy)\w+ed)\b"
)
_NAMES_A_CAUSE = r"(?i)\b(?:root cause|the (?:real )?(?:cause|problem|issue|bug|reason)|caused by|fails? because)\b"
_AN_ID, _BESIDE_AN_ID = r"\b[\da-f]{8}(?:-[\da-f]{4}){3}-", 3  # words, as in a host's report of a failed request
_ALL_PASS = r"(?i)\b(?:all|everything)\b[^.\n]{0,40}\b(?:pass(?:es|ed|ing)?|green)\b"


def failure(command: str, error: str) -> str:
    """Gives an entry of an episode's `failures`."""
    return f"{command[:130]}{BECAUSE}{error}"


def task(text: str, status: str) -> str:
    """Gives an entry of an episode's `todo`."""
    return _MARKS.get(status, _OPEN) + " ".join(text.split())


def title(summary: str) -> str:
    """Gives the words of a summary that name its work."""
    return summary.partition("\n")[0].removeprefix(GOAL).removeprefix(FINISHED).partition(BECAUSE)[0]


def shows_open_work(summary: str) -> bool:
    """Says whether the work was seen to be open, as against a model's or a reply's word for it."""
    return any(line.startswith((_CUT_OFF, "Still failing: ", "To do: ")) for line in summary.splitlines())


class SessionDigest:
    """Where a session's work stands after each of its episodes in turn."""

    def __init__(self, session: Sequence[Record], by_model: Mapping[str, str] = {}) -> None:
        """`by_model` has a model's `goal`, `done`, `dropped` and `next`. What was observed stays beside them."""
        self._by_model = by_model
        self.request = self.branch = self._proposal = ""
        self._has_substance = self._is_cut_off = self._tasks_are_from_a_reply = False
        self._start("")
        for episode in session[-MOST_EPISODES:]:
            self._add(mentions.givable(episode))
        if by_model.get("goal"):
            self.goal = by_model["goal"]
            self._has_substance |= bool(self.reply)

    def _start(self, goal: str) -> None:
        self.goal = goal
        self.reply = ""  # the last that says more than what the agent is about to do
        self._outcome = ""  # what the agent reported as done, unless more has been started since
        self._plan = self._approved = self._diagnosis = ""
        self.failing: dict[str, str] = {}
        self.files: list[str] = []
        self._commits: list[str] = []
        self._dropped: list[str] = []
        self._tasks: list[str] = []

    @property
    def is_unfinished(self) -> bool:
        return bool(self._tasks_marked(_OPEN) or self.failing or self._is_cut_off or self._by_model.get("next"))

    def text(self) -> str:
        """Gives one line for finished work, and nothing for a chat that came to nothing."""
        if not self._has_substance:
            return ""
        is_reported_done = self._outcome or (self._by_model.get("done") and self.files)
        if self.goal and is_reported_done and not self.is_unfinished:
            return f"{FINISHED}{shortened(self.goal, _OUTCOME)}{BECAUSE}{self._by_model.get('done') or self._outcome}"
        failing = [
            f"`{shortened(ran, 80)}` ({shortened(why, 160)})" if why else f"`{shortened(ran, 80)}`"
            for ran, why in reversed(self.failing.items())
        ]
        done = [*self._tasks_marked(_MARKS["done"]), *(f"commit {commit}" for commit in self._commits)]
        dropped = [*self._dropped, *self._tasks_marked(_MARKS["dropped"])]
        parts = {
            "Goal": self.goal,
            "Plan": self._plan,
            "Branch": self.branch,
            "To do": _listed(self._tasks_marked(_OPEN), 500),
            "Next": self._by_model.get("next"),
            "Still failing": _listed(failing, 300),
            "Done": _listed(done[::-1], 200) or self._by_model.get("done"),
            "Changed": _listed(self.files[::-1], 180, ", "),
            "Tried and dropped": self._by_model.get("dropped") or _listed(dropped[::-1], 200),
            "Diagnosis": self._diagnosis,
            "Approved": self._approved,
            "Last request": self.request if self.request != self.goal else "",
            "Last reply": self._last_reply(),
        }
        lines = [f"{name}: {text}" for name, text in parts.items() if text]
        if self._is_cut_off:
            lines.append(_CUT_OFF)
        return "\n".join(f"{line}." if line[-1].isalnum() else line for line in lines)

    def _last_reply(self) -> str:
        said = [sentence for sentence in _prose(self.reply) if sentence not in self._diagnosis]
        said = [sentence for sentence in said if not re.fullmatch(_CHEER, sentence)] or said
        # Some tools give all that the agent said on the way. What counts comes after the last step that it announced.
        steps = [place for place, sentence in enumerate(said[:-1]) if re.match(_ON_THE_WAY, sentence)]
        if steps and sum(map(len, said[steps[-1] + 1 :])) >= _OUTCOME:
            said = said[steps[-1] + 1 :]
        said = [*(sentence for sentence in said[:-1] if not re.match(_ABOUT_TO, sentence)), *said[-1:]]
        return " ".join(episodes.cut(" ".join(said), _REPLY).split())

    def _add(self, episode: Record) -> None:
        user, agent = episodes.split(episode["text"])
        files = episode.get("files", [])
        worked = bool(files or episode.get("commits") or episode.get("todo") or episode.get("failures"))
        is_order = self._add_request(user, episode)
        self.branch = episode.get("branch", self.branch)
        self._commits += episode.get("commits", [])
        self._add_commands(episode, agent)
        self._add_tasks(episode, episodes.typed(user), agent)
        self.files = [*(file for file in self.files if file not in files), *files]
        self._add_reply(agent, changed=bool(files or episode.get("commits")))
        has_no_reply = not agent and not episode.keys() & {"edited_at", "mentions"}  # a forget may have taken it
        self._is_cut_off = has_no_reply and (worked or is_order or bool(episode.get("commands")))
        self._has_substance |= len(agent) > _DIAGNOSIS and prompts.is_go_ahead(user)  # not every tool reports its edits
        least_reply = 300 if "?" in user else 20
        self._has_substance |= worked or is_order or (bool(self.goal) and len(agent) > least_reply)

    def _add_request(self, user: str, episode: Record) -> bool:
        """The goal is the latest request that turned to new work. Returns whether this one asks for work."""
        typed = shortened(without_folders(episodes.typed(user)), _REQUEST)
        if episodes.PLAN in user:
            self._add_plan(user, typed, episode)
            return True
        self._approved = self._approved_by(typed) or self._approved
        if prompts.is_go_ahead(typed) and (self.goal or not typed.startswith("/")):
            return False
        is_only_an_id = bool(re.search(_AN_ID, typed)) and len(typed.split()) <= _BESIDE_AN_ID
        if requests.is_chore(typed) or is_only_an_id or not terms.query_terms(typed):
            return False
        if "files" not in episode and standing.is_statement(typed):  # it is a note, and no work
            return False
        is_order = requests.is_order(typed)
        if not self.goal and not self.files:
            self.goal = typed
        elif requests.stands_alone(typed) and not self._goes_on_with_open_work(episode, is_order):
            self._start(typed)
        self.request = typed
        return is_order

    def _add_plan(self, user: str, typed: str, episode: Record) -> None:
        lines = [line.lstrip("> ") for line in user.partition(episodes.PLAN)[2].splitlines() if line.strip("> ")]
        heading = re.sub(r"(?i)^#+ *(?:(?:implementation )?plan\W+)?", "", "".join(lines[:1]))
        self._start(shortened(heading, _REQUEST) if len(heading.split()) > 1 or not typed else typed)
        self.request = typed
        ids = episode.get("plan") or [episode["id"]]
        self._plan = f"atlaso's `get` has it whole: {' '.join(f'[{id_[:SHORT_ID]}]' for id_ in ids)}"

    def _goes_on_with_open_work(self, episode: Record, is_order: bool) -> bool:
        """While work is open, only an order that leads to other files or another list turns away from it."""
        if not (self._tasks_marked(_OPEN) or self.failing):
            return False
        if "todo" in episode:
            return bool({entry[4:] for entry in episode["todo"]} & {entry[4:] for entry in self._tasks})
        return not is_order or not set(episode.get("files", ())).isdisjoint(self.files)

    def _approved_by(self, typed: str) -> str:
        if option := requests.picked(typed, self._proposal):
            return shortened(option, _REQUEST)
        questions = [sentence for sentence in _prose(self._proposal)[-3:] if sentence.endswith("?")]
        return f'"{shortened(questions[0], _REQUEST)}"' if questions and requests.is_assent(typed) else ""

    def _add_reply(self, agent: str, *, changed: bool) -> None:
        said = _prose(agent)
        self._proposal = agent
        if not said or re.match(_ABOUT_TO, said[-1]):
            self._outcome = ""
        elif changed or re.match(_REPORTS_DONE, agent):
            told = [sentence for sentence in said if " " in sentence and not re.match(_ABOUT_TO, sentence)]
            whole = [sentence for sentence in told if not sentence.endswith((":", "?"))]
            self._outcome = _whole_sentences(whole or told or said, _OUTCOME)
        elif len(agent) > _OUTCOME or episodes.asks(agent):  # after a chore or a short answer, it is still finished
            self._outcome = ""
        if not self.reply or any(not re.match(_ABOUT_TO, sentence) for sentence in said):
            self.reply = agent
        cause = next((place for place, sentence in enumerate(said) if re.search(_NAMES_A_CAUSE, sentence)), None)
        if cause is not None:
            self._diagnosis = _whole_sentences(said[cause : cause + 5], _DIAGNOSIS)

    def _add_commands(self, episode: Record, agent: str) -> None:
        # A one-off command that failed matters only until the work goes on.
        if episode.get("commands") or episode.get("files"):
            self.failing = {ran: why for ran, why in self.failing.items() if commands.purpose(ran)}
        for passed in episode.get("commands", []):
            self.failing = {ran: why for ran, why in self.failing.items() if not commands.covers(passed, ran)}
            if re.match(r"git (?:revert|reset --hard|restore (?!--staged)|checkout (?:\S+ )?-- )", passed):
                self._dropped.append(f"`{passed}`")
        if episode.get("commits"):
            self.failing = {}
        for entry in episode.get("failures", []):
            ran, _, why = entry.partition(BECAUSE.rstrip())
            if commands.purpose(ran) or not agent:
                self.failing[ran] = why.strip()
        # No list of commands knows every check that covers another, but the agent saw them run.
        if episode.get("commands") and re.search(_ALL_PASS, agent) and not re.search(r"(?i)\bstill fail", agent):
            self.failing = {}

    def _add_tasks(self, episode: Record, typed: str, agent: str) -> None:
        """Takes the agent's own list, or else what its reply says is left. Work that leaves a list alone ends it."""
        if own := episode.get("todo"):
            self._tasks, self._tasks_are_from_a_reply = own, False
            return
        if left := _left_to_do(agent):
            self._tasks, self._tasks_are_from_a_reply = [task(text, "open") for text in left], True
            return
        if not self._tasks:
            return
        files = set(episode.get("files", ()))
        is_a_side_job = requests.is_order(typed) and files.isdisjoint(self.files)
        has_worked_on = agent and (episode.get("commits") or (files and not is_a_side_job))
        # Not every tool reports its edits, so a report that follows a go-ahead counts too.
        is_go_ahead = prompts.is_go_ahead(typed) or requests.is_assent(typed)
        reports_them_done = is_go_ahead and any(re.match(_REPORTS_DONE, line) for line in agent.splitlines())
        if has_worked_on or (self._tasks_are_from_a_reply and reports_them_done):
            self._tasks = []

    def _tasks_marked(self, mark: str) -> list[str]:
        return [entry.removeprefix(mark) for entry in self._tasks if entry.startswith(mark)]


def _left_to_do(reply: str) -> list[str]:
    found = re.search(rf"(?im)^\W{{0,6}}{_STILL_TO_DO}(?:\**:\**|\**$)(.*)((?:\n+ *(?:[-*•]|\d+[.)]) .*)*)", reply)
    if not found:
        return []
    lines = [found[1], *re.findall(r"(?m)^ ?(?:[-*•]|\d+[.)]) (?:\[ \] )?(.+)", found[2])]
    texts = (line.replace("**", "").strip() for line in lines)
    return [text for text in texts if text and not re.match(r"(?i)no(ne|thing)", text)]


def _prose(reply: str) -> list[str]:
    """Gives a reply's sentences, without its tables, its marks, and what it lists as still to do."""
    reply = re.split(rf"(?im)^\W{{0,6}}{_STILL_TO_DO}\**:", reply)[0].replace(episodes.GAP, "")
    reply = re.sub(r"\[([^\[\]]{1,100})\]\([^()\s]{1,400}\)", r"\1", without_folders(reply))
    reply = re.sub(r"[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]|\*\*", "", reply)
    lines = (
        re.sub(r"^#+ *(.*?)[:!]? *$", r"\1:", line) for line in reply.splitlines() if not line.lstrip().startswith("|")
    )
    said = [sentence for line in lines for sentence in sentences.split(line)]
    return [f"{sentence}." if sentence[-1].isalnum() else sentence for sentence in said]


def _whole_sentences(said: Sequence[str], room: int) -> str:
    kept = [shortened(said[0], room)]
    for sentence in said[1:]:
        if re.match(_ABOUT_TO, sentence) or sum(map(len, kept)) + len(sentence) > room:
            break
        kept.append(sentence)
    while len(kept) > 1 and kept[-1].endswith(":"):
        kept.pop()
    return " ".join(kept)


def _listed(entries: Sequence[str], room: int, between: str = "; ") -> str:
    named: list[str] = []
    entries = list(dict.fromkeys(entries))
    for entry in entries:
        text = shortened(entry, max(room, 60) if named else room).rstrip(".")
        if named and len(text) > room:
            break
        named.append(text)
        room -= len(text) + 2
    left_out = len(entries) - len(named)
    return between.join(named) + (f" and {left_out} more" if left_out else "")


def shortened(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[:limit].rsplit(" ", 1)[0] + " …"
