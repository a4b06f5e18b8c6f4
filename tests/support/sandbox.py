"""A throwaway home with the installed program in it, driven as a user and the hosts drive it."""

import json
import os
import shlex
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from atlaso.system import launchers, processes, shell

PROGRAM = str(Path(sys.executable).with_name(f"atlaso{launchers.SUFFIX}"))
PAYLOADS = Path(__file__).parent.parent / "payloads"
PASSED_ON = ("HF_", "SSL_CERT_", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "OPENBLAS_")


def notes(records, word=""):
    return [record for record in records if record["kind"] in ("note", "rule") and word in record["text"]]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Sandbox:
    """Recall is by keyword unless ATLASO_EMBEDDING_MODEL is given: loading the model takes a while."""

    def __init__(self, root, **settings):
        self.root, self.home = Path(root), Path(root) / "Zoë Dev"
        self.home.mkdir(parents=True)
        self.data = self.home / ".atlaso"
        self.env = {
            **{name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)},
            **shell.bare_environment(str(self.home), os.environ),
            "LANG": "C.UTF-8",
            "ATLASO_NO_BROWSER": "1",
            "ATLASO_EMBEDDING_MODEL": "none",
            **settings,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        processes.stop_daemon(str(self.data))

    def run(self, *args, cwd=None, stdin="", check=True, timeout=900, **env):
        done = subprocess.run(
            [PROGRAM, *map(str, args)],
            cwd=cwd or self.home,
            env=self.env | env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert not (check and done.returncode), f"atlaso {shlex.join(map(str, args))}\n{done.stdout}{done.stderr}"
        return done

    def answer(self, typed, *args, cwd=None, **env):
        """Runs a command with `typed` at its terminal and its output piped."""
        keyboard, terminal = os.openpty()
        with open(keyboard, "w") as keys, open(terminal) as stdin:
            print(typed, file=keys, flush=True)
            options = {"cwd": cwd or self.home, "env": self.env | env, "capture_output": True, "encoding": "utf-8"}
            return subprocess.run([PROGRAM, *map(str, args)], stdin=stdin, timeout=60, **options)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def setup(self, *tools):
        self.run("setup", "--yes", *(word for tool in tools for word in ("--tool", tool)))
        return self

    def memories(self):
        self.run("sync")
        return [json.loads(line) for line in self.run("export").stdout.split("\n") if line]

    def project(self, name="acme/shop"):
        """A repository whose project key is git.example.test/<name>."""
        folder = self.root / "work" / name
        if not folder.exists():
            folder.mkdir(parents=True)
            for command in (["init", "-q"], ["remote", "add", "origin", f"git@git.example.test:{name}.git"]):
                subprocess.run(["git", *command], cwd=folder, env=self.env, check=True, capture_output=True)
        return folder

    def chat(self, tool="claude-code", project=None, **env):
        return Chat(self, tool, project or self.project(), env)

    def hook_command(self, tool, event):
        return [launchers.path(str(self.data), "hook"), tool, event]

    def fire(self, tool, event, stdin, **env):
        done = subprocess.run(
            self.hook_command(tool, event),
            env=self.env | env,
            cwd=self.home,
            input=stdin,
            capture_output=True,
            timeout=30,
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout) if done.stdout.strip() else {}

    def files_holding(self, text):
        """In either case, since a search index folds it."""
        found = []
        for path in self.root.rglob("*"):
            with suppress(FileNotFoundError):
                if path.is_file() and text.encode().lower() in path.read_bytes().lower():
                    found.append(path)
        return found


class Chat:
    """One conversation in Cursor or Claude Code, played with recorded payloads. Methods return the injected text."""

    def __init__(self, box, tool, project, env):
        self.box, self.tool, self.project, self.env = box, tool, project, env
        self.session, self.turn_id = str(uuid.uuid4()), str(uuid.uuid4())
        self.output = {}
        self.shown = ""  # all that the hooks had the host show to the user

    def start(self, **fields):
        return self.send("sessionStart" if self.tool == "cursor" else "SessionStart", **fields)

    def ask(self, prompt, **fields):
        self.turn_id = str(uuid.uuid4())
        return self.send("beforeSubmitPrompt" if self.tool == "cursor" else "UserPromptSubmit", prompt=prompt, **fields)

    def reply(self, text):
        if self.tool == "cursor":
            self.send("afterAgentResponse", text=text)
            self.send("stop")
        else:
            assert not self.send("Stop", last_assistant_message=text)

    def turn(self, prompt, reply="Done."):
        context = self.ask(prompt)
        self.reply(reply)
        return context

    def ran(self, command, output="", code=0, **fields):
        """This and the next two have Claude Code's shapes."""
        fields["tool_input"] = {"command": command}
        if code:
            return self.send("PostToolUseFailure", error=f"Exit code {code}\n{output}", **fields)
        return self.send("PostToolUse.shell", tool_response={"stdout": output, "stderr": ""}, **fields)

    def read(self, name, **fields):
        return self.send("PostToolUse.read", tool_input={"file_path": str(self.project / name)}, **fields)

    def edited(self, name):
        given = {"file_path": str(self.project / name), "old_string": "quokka", "new_string": "wombat"}
        return self.send("PostToolUse.edit", tool_input=given)

    def payload(self, event, **fields):
        """`event` names a recorded payload, such as "PostToolUse.shell"."""
        recorded = json.loads((PAYLOADS / self.tool / f"{event}.json").read_bytes())
        ours = {"cwd": str(self.project), "workspace_roots": [str(self.project)], "tool_use_id": str(uuid.uuid4())}
        ours |= dict.fromkeys(("session_id", "conversation_id"), self.session)
        ours |= dict.fromkeys(("prompt_id", "generation_id"), self.turn_id)
        return json.dumps({name: ours.get(name, value) for name, value in recorded.items()} | fields).encode()

    def send(self, event, **fields):
        self.output = self.box.fire(self.tool, event.partition(".")[0], self.payload(event, **fields), **self.env)
        self.shown += self.output.get("systemMessage", "")
        nested = self.output.get("hookSpecificOutput", {})
        return self.output.get("additional_context") or nested.get("additionalContext") or ""


@pytest.fixture
def box(tmp_path):
    """Nothing is set up in it yet."""
    with Sandbox(tmp_path / "box") as sandbox:
        yield sandbox
