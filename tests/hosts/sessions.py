"""One short session in each host, replayed from its recorded payloads and transcript through the hooks' handler."""

import json
import sqlite3
from contextlib import closing
from typing import NamedTuple

from tests.support.payloads import PAYLOADS

PROMPT, REPLY = "Fix the greeting in a.txt", "Changed the greeting."


class Script(NamedTuple):
    """Each step is the name of a payload, or an event's name and its payload."""

    transcript: str  # from the home folder
    start: object = "SessionStart"
    ask: object = "UserPromptSubmit"
    touch: object = "PostToolUse.read"  # opens or edits a.txt
    stop: tuple = ("Stop",)
    folder: str = ""


def through_plugin(name, event=None):
    payload = json.loads((PAYLOADS / "opencode" / f"{name}.json").read_text(encoding="utf-8"))
    return event or name, payload | {"directory": "/home/dev/project", "shows": False}


OPENCODE = Script(
    ".local/share/opencode/opencode.db",
    through_plugin("chat.message", "session.created"),
    through_plugin("chat.message"),
    through_plugin("tool.execute.after.read", "tool.execute.after"),
    (("session.idle", through_plugin("session.idle")[1] | {"reply": REPLY}),),
    "opencode",
)
INVOCATION = json.loads((PAYLOADS / "antigravity/PreInvocation.json").read_text(encoding="utf-8"))
SCRIPTS = {
    "amp": Script(".local/share/amp/threads/T-0193.json"),
    "antigravity": Script(
        INVOCATION["transcriptPath"].removeprefix("/home/dev/"),
        *(("SessionStart", INVOCATION), "PreInvocation", "PreInvocation", (("Stop", INVOCATION),)),
    ),
    "claude-code": Script(".claude/projects/-home-dev-project/221d9df3-1c2d-42be-926d-2d944b6d9e78.jsonl"),
    "cline": Script(
        ".cline/data/sessions/17/17.messages.json", "TaskStart", stop=("TaskComplete",), folder="cline-vscode"
    ),
    "codex": Script(".codex/sessions/2026/12/25/rollout-1.jsonl", touch="PostToolUse.edit"),
    "copilot": Script(".copilot/session-state/a7a84797-3815-4e9f-ae10-876735a8ad9c/events.jsonl"),
    "cursor": Script(
        ".cursor/projects/p/agent-transcripts/c/3f1c9a52-7b0e-4d6a-9c41-5e2d8a7b6c10.jsonl",
        "sessionStart",
        "beforeSubmitPrompt",
        "postToolUse.edit",
        ("afterAgentResponse", "stop"),
    ),
    "droid": Script(".factory/sessions/-home-dev-project/6d4cef05-96ae-4fb7-b948-69ec9978e541.jsonl"),
    "gemini": Script(
        ".gemini/tmp/project/chats/session-1.jsonl", "SessionStart", "BeforeAgent", "AfterTool.edit", ("AfterAgent",)
    ),
    "kilo": OPENCODE._replace(transcript=".local/share/kilo/kilo.db"),
    "opencode": OPENCODE,
    "pi": Script(".pi/agent/sessions/project/1.jsonl"),
    "qwen": Script(".qwen/projects/-home-dev-project/chats/1.jsonl"),
}


class Session:
    """Each method returns the hook's whole output, as JSON text."""

    def __init__(self, bench, tool, prompt, script=None, via=None):
        self.bench, self.tool, self.prompt, self.via = bench, tool, prompt, via or tool
        self.script, self.reply = script or SCRIPTS[tool], REPLY
        self.transcript = bench.home / self.script.transcript

    def start(self):
        self._write_transcript(rows=1)
        return self._send(self.script.start)

    def ask(self):
        self._write_transcript(rows=1)
        return self._send(self.script.ask)

    def touch(self):
        self._write_transcript(rows=3)
        return self._send(self.script.touch)

    def stop(self):
        self._write_transcript()
        return "".join(map(self._send, self.script.stop))

    def play(self):
        return self.start() + self.ask() + self.touch() + self.stop()

    def _moved(self, text):
        for old, new in (("/home/dev/project", self.bench.project()), ("/home/dev", self.bench.home)):
            text = text.replace(old, new.as_posix())
        return text.replace(PROMPT, self.prompt).replace(REPLY, self.reply)

    def _send(self, step):
        if isinstance(step, str):
            file = PAYLOADS / (self.script.folder or self.tool) / f"{step}.json"
            step = step.partition(".")[0], json.loads(file.read_text(encoding="utf-8"))
        output = self.bench.fire(self.via, step[0], self._moved(json.dumps(step[1])), ATLASO_AGENT_NOTES="0")
        return json.dumps(output) if output else ""

    def _write_transcript(self, rows=None):
        recorded = next((PAYLOADS / ("opencode" if self.tool == "kilo" else self.tool)).glob("transcript.json*"))
        text = self._moved(recorded.read_text(encoding="utf-8"))
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        if self.transcript.suffix == ".db":
            self.transcript.unlink(missing_ok=True)
            write_database(self.transcript, json.loads(text), self.bench.project())
        elif self.transcript.suffix == ".jsonl" or not rows:
            self.transcript.write_text("".join(text.splitlines(keepends=True)[:rows]), encoding="utf-8")


def write_database(path, tables, directory):
    """As OpenCode 1 does."""
    with closing(sqlite3.connect(path)) as database, database:
        for name in ("message", "part"):
            database.execute(f"CREATE TABLE {name} ({', '.join(tables[name][0])})")
            rows = [row | {"data": json.dumps(row["data"])} for row in tables[name]]
            database.executemany(f"INSERT INTO {name} VALUES ({', '.join(':' + key for key in rows[0])})", rows)
        session = tables["message"][0]["session_id"], str(directory)
        database.execute("CREATE TABLE session AS SELECT ? id, 0 time_created, NULL parent_id, ? directory", session)
