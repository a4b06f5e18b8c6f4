"""Real chats, played in order through the hooks' handler and an embedded brain, all in this process with no deadline.

Usage: python -m benchmarks.real_chats CLONES [PROJECT...] [--cache FOLDER] [--runs FOLDER] [--local-copy]

CLONES holds a clone of each repository of the manifest, named OWNER+NAME. A text holds a fact if it has the words of
all the fact's keys, or most words of the label's own sentence.

  precision  of the standing notes, the share that hold a fact which had been said by then
  notes      of the facts, the share that a standing note holds
  kept       the same, in a record of any kind
  briefed    of the preferences, conventions and constraints said before the last session, the share in its briefing
  hit        of the prompts that need an earlier fact, the share whose session has been given it
  silent     of the prompts that need nothing, the share that get nothing
"""

import argparse
import json
import os
import re
import tempfile
import time
from bisect import bisect_right
from collections import defaultdict
from contextlib import nullcontext
from datetime import datetime
from functools import cache
from pathlib import Path
from statistics import mean

from atlaso.brain.download import fetch_model
from atlaso.capture.close import close_due
from atlaso.context.questions import Answers
from atlaso.daemon import hook_recall
from atlaso.daemon.brains import Brains
from atlaso.hooks.handler import Call, Hook
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.sync.round import Round
from benchmarks.recall import read_rows
from benchmarks.retrieval_rig import cached_embeddings
from benchmarks.specstory import Turn, convert

DATA = Path(__file__).parent / "data/real"
GIST_SHARE = 0.7
STANDING = ("preference", "convention", "constraint")


class Device:
    """A data folder with its daemon's parts, and Claude Code as the only tool."""

    def __init__(self, folder: str, variables: dict[str, str], local_copy: bool = False) -> None:
        self.env = {"HOME": folder, "ATLASO_HOME": folder, "ATLASO_KEYRING": "0", **variables}
        self.workspace, self._local_copy = os.path.join(folder, "work"), local_copy
        os.mkdir(self.workspace)
        fetch_model(Settings(self.env, folder=folder).embedding_model, os.path.join(folder, "models"))
        self.store = Store(folder)
        self.brains = Brains(self.store, self.env)
        self.connection = self.brains.connection()
        self.connection.api("claude-code").health()  # fetches the tool's token, which a hook would not wait for

    def close(self) -> None:
        self.brains.close()
        self.store.__exit__()

    def hook(self, event: str, session: str, **fields) -> str:
        """What the model is given."""
        payload = {"session_id": session, "cwd": self.workspace, "hook_event_name": event, **fields}
        call = Call("claude-code", event, self.env, payload)
        parsed = call.event()
        if not parsed:
            return ""
        hook = Hook(call, parsed, self.store)
        wanted = hook.store_event()
        questions = wanted.questions if wanted and not self._local_copy else []
        found = {question: hook_recall.ask(self.connection, wanted, question, 60) for question in questions}
        output = hook.respond(Answers(found), float("inf")).output
        return json.loads(output or "{}").get("hookSpecificOutput", {}).get("additionalContext") or ""

    def play(self, turn: Turn, is_first: bool) -> dict:
        began, ids = time.time(), {"session": turn.session, "prompt_id": turn.id}
        briefing = self.hook("SessionStart", turn.session, source="startup") if is_first else None
        injection = self.hook("UserPromptSubmit", prompt=turn.prompt, **ids)
        edit = {"tool_name": "Edit", "tool_response": {}, **ids}
        during = [
            self.hook("PostToolUse", tool_input={"file_path": os.path.join(self.workspace, name)}, **edit)
            for name in turn.files[:5]
        ]
        self.hook("Stop", last_assistant_message=turn.reply, **ids)
        close_due(self.store)
        given = {"briefing": briefing, "injection": injection, "during": "\n\n".join(filter(None, during))}
        return {"id": turn.id, "session": turn.session, "began": began, "prompt": turn.prompt, **given}

    def sync(self) -> None:
        close_due(self.store, everything=True)
        self._drain()
        while self.brains.busy:
            time.sleep(0.005)
        self._drain()

    def _drain(self) -> None:
        while Round(self.store, self.connection, lambda _: None).run():
            pass

    def records(self) -> list[dict]:
        return list(self.store.local_copy(self.connection.account).records())


def replay(turns: list[Turn], variables: dict[str, str], local_copy: bool = False) -> dict:
    played: list[dict] = []
    with tempfile.TemporaryDirectory() as folder:
        device = Device(folder, {"ATLASO_PROJECT": "chats", **variables}, local_copy)
        try:
            for turn in turns:
                if played and turn.session != played[-1]["session"]:
                    device.sync()
                played.append(device.play(turn, all(earlier["session"] != turn.session for earlier in played)))
            device.sync()
            records = device.records()
        finally:
            device.close()
    starts = [turn["began"] for turn in played]
    for record in records:
        stated = datetime.fromisoformat(record["stated_at"]).timestamp() + 0.001  # it was rounded
        record["turn"] = played[max(bisect_right(starts, stated) - 1, 0)]["id"]
    return {"turns": played, "records": records}


@cache
def stems(text: str) -> frozenset[str]:
    """Words cut to six letters after losing a common ending. Numbers stay whole."""
    words = re.findall(r"\d+(?:\.\d+)*|[^\W\d_]+", re.sub("n['’]t", " not", text.lower()))
    return frozenset(w if w[0].isdigit() else re.sub(r"(?<=\w{3})(ing|ed|es|s|e)$", "", w)[:6] for w in words)


FILLER = stems(
    "a an the is are was be been it its s in on at to of for with by from as and or so that this which than since "
    "has have must should can may user users"
)


def holds(text: str, fact: dict) -> bool:
    has, gist = stems(text), stems(fact["fact"]) - FILLER
    return stems(" ".join(fact["keys"])) <= has or len(gist & has) >= max(3, GIST_SHARE * len(gist))


def entries(block: str | None) -> list[str]:
    """Apart, so that keys from two entries do not add up to a fact."""
    return [entry for entry in re.split(r"\n(?=[-*] )|\n\n", block or "") if entry.strip()]


def score(run: dict, facts: list[dict], needs: dict[str, list[str]], samples: dict[str, list[float]]) -> None:
    session = {turn["id"]: turn["session"] for turn in run["turns"]}

    def by_then(earlier: str, later: str) -> bool:
        return earlier <= later or session[earlier] == session[later]

    standing = [r for r in run["records"] if r["kind"] in ("note", "rule") and not r["replaced_by"]]
    for note in standing:
        samples["precision"].append(any(by_then(f["turn"], note["turn"]) and holds(note["text"], f) for f in facts))
        samples["characters a note"].append(len(note["text"]))
    for fact in facts:
        for figure, records in (("notes", standing), ("kept", run["records"])):
            samples[figure].append(any(by_then(r["turn"], fact["turn"]) and holds(r["text"], fact) for r in records))

    contexts: dict[str, list[str]] = defaultdict(list)
    for turn in run["turns"]:
        context = contexts[turn["session"]]
        context += entries(turn["briefing"]) + entries(turn["injection"])
        samples["characters a prompt"].append(len(turn["injection"] + turn["during"]))
        if needed := [fact for fact in facts if fact["turn"] in needs.get(turn["id"], [])]:
            samples["hit"].append(any(holds(text, fact) for text in context for fact in needed))
        elif turn["id"] in needs:
            samples["silent"].append(not turn["injection"])
        context += entries(turn["during"])

    briefed = [turn for turn in run["turns"] if turn["briefing"] is not None]
    samples["characters a briefing"] += [len(turn["briefing"]) for turn in briefed]
    for fact in facts:
        if fact["kind"] in STANDING and fact["turn"] < briefed[-1]["id"]:
            samples["briefed"].append(any(holds(text, fact) for text in entries(briefed[-1]["briefing"])))


def turns_of(project: dict, clones: Path, cache_folder: Path | None) -> list[Turn]:
    saved = cache_folder and cache_folder / "{commit}-{since}-{turns}-{session_turns}.json".format(**project)
    if saved and saved.exists():
        return [Turn(**fields) for fields in json.loads(saved.read_text(encoding="utf-8"))]
    turns = convert(project, clones)
    if saved:
        saved.write_text(json.dumps(list(map(vars, turns))), encoding="utf-8")
    return turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("projects", nargs="*")
    parser.add_argument("--data", type=Path, default=DATA, help="a folder with another manifest and its labels")
    parser.add_argument("--cache", type=Path, help="keep the turns and their embeddings here, for the next run")
    parser.add_argument("--runs", type=Path, help="write each project's records, and what each turn was given, here")
    parser.add_argument("--local-copy", action="store_true", help="recall as while the brain is away")
    parser.add_argument("--set", action="append", default=[], metavar="ATLASO_NAME=VALUE")
    options = parser.parse_args()
    for folder in filter(None, (options.cache, options.runs)):
        folder.mkdir(parents=True, exist_ok=True)
    labels, needs = read_rows(options.data / "labels.jsonl"), read_rows(options.data / "needs.jsonl")
    samples: dict[str, list[float]] = defaultdict(list)
    with cached_embeddings(options.cache) if options.cache else nullcontext():
        for name, project in json.loads((options.data / "manifest.json").read_text(encoding="utf-8")).items():
            if options.projects and name not in options.projects:
                continue
            if not (options.clones / project["repo"].replace("/", "+")).is_dir():
                parser.error(f"{options.clones} has no clone named {project['repo'].replace('/', '+')}")
            variables = dict(pair.split("=", 1) for pair in options.set)
            run = replay(turns_of(project, options.clones, options.cache), variables, options.local_copy)
            if options.runs:
                (options.runs / f"{name}.json").write_text(json.dumps(run, ensure_ascii=False, indent=1), "utf-8")
            wanted = {row["turn"]: row["needs"] for row in needs if row["project"] == name}
            score(run, [fact for fact in labels if fact["project"] == name], wanted, samples)
    for figure, values in samples.items():
        print(f"{figure}: {round(mean(values), 0 if 'characters' in figure else 2):g} (of {len(values)})")


if __name__ == "__main__":
    main()
