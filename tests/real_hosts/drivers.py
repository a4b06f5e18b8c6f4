"""How each real host is started headless, with a dummy key, and how its model asks for a tool."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.real_hosts.offline import URL

ROOT = Path(__file__).parent.parent.parent
INSTALLS = ROOT / ".tools/hosts"
UNSHARE = ["unshare", "-n" if os.getuid() == 0 else "-rn"]


class Driver:
    """`program` is a pattern under the host's npm prefix."""

    program: str

    def __init__(self, home, project):
        self.home, self.project = home, project
        (home / "tmp").mkdir(exist_ok=True)
        self.env = {
            "PATH": f"{INSTALLS}/node/bin:/usr/bin:/bin",
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PWD": str(project),
            "HF_HOME": os.environ["HF_HOME"],
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
        }

    @classmethod
    def executable(cls):
        return min(INSTALLS.glob(cls.program), default=None)

    def prepare(self):
        """What a user does once, after `atlaso setup`."""

    def say(self, prompt, *steps):
        """Runs one turn, and returns the requests that reached the model, as JSON text."""
        with tempfile.NamedTemporaryFile("r") as log:
            command = self._command(self.arguments(prompt), [*steps, {"text": "Done."}], log.name)
            # Not a pipe: a process that the host leaves running would hold it open.
            with tempfile.TemporaryFile("w+") as output:
                code = subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
                output.seek(0)
                self.output = output.read()
            assert code == 0, self.output
            return log.read().splitlines()

    def as_program(self, path, steps, log):
        """Writes a program that stands for the host's own, with the scripted model behind it."""
        command = shlex.join(self._command([], steps, str(log), cwd=None))
        path.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(ROOT))} exec {command} "$@"\n')
        path.chmod(0o700)

    def _command(self, arguments, steps=(), log=os.devnull, **changes):
        argv = [str(self.executable()), *arguments]
        job = {"argv": argv, "env": self.env, "cwd": str(self.project), "steps": steps, "log": log}
        return [*UNSHARE, sys.executable, "-m", "tests.real_hosts.offline", json.dumps(job | changes)]


class ClaudeCode(Driver):
    program = "claude/node_modules/@anthropic-ai/claude-code-*/claude"

    def prepare(self):
        quiet = ("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
        self.env |= {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "dummy", **dict.fromkeys(quiet, "1")}

    def arguments(self, prompt):
        return ["-p", prompt, "--permission-mode", "acceptEdits", "--allowedTools", "Bash,Write,Agent,mcp__atlaso"]

    def shell(self, line):
        return {"tool": "Bash", "input": {"command": line}}

    def write(self, path, content):
        return {"tool": "Write", "input": {"file_path": str(path), "content": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"mcp__atlaso__{tool}", "input": arguments}

    def subagent(self, task):
        given = {"description": "Look", "prompt": task, "subagent_type": "general-purpose", "run_in_background": False}
        return [{"tool": "Agent", "input": given}, {"text": "Looked."}]


class Codex(Driver):
    program = "codex/node_modules/@openai/codex-*/vendor/*/bin/codex"
    PROFILE = f"""
        model = "gpt-5.5"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        # Codex asks the model without a server that is still starting, and ours calls it in its first answer.
        mcp_optional_startup_grace_ms = 60000
        model_providers.scripted = {{ name = "scripted", base_url = "{URL}/v1", env_key = "MODEL_KEY" }}
    """

    def prepare(self):
        (self.home / ".codex/test.config.toml").write_text(self.PROFILE)
        self.env["MODEL_KEY"] = "dummy"

    def trust_hooks(self):
        """What the user does under /hooks."""
        with self._app_server() as call:
            call("initialize", clientInfo={"name": "test", "version": "1"})
            hooks = call("hooks/list", cwds=[str(self.project)])["data"][0]["hooks"]
            states = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
            call("config/batchWrite", edits=[{"keyPath": "hooks.state", "value": states, "mergeStrategy": "upsert"}])

    @contextmanager
    def _app_server(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(self._command(["app-server"]), cwd=ROOT, text=True, **pipes) as server:

            def call(method, **params):
                print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
                return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)["result"]

            yield call

    def arguments(self, prompt):
        return ["exec", "-p", "test", "--skip-git-repo-check", "-s", "workspace-write", prompt]

    def shell(self, line):
        return {"tool": "exec_command", "input": {"cmd": line}}

    def write(self, path, content):
        return {
            "tool": "apply_patch",
            "raw": f"*** Begin Patch\n*** Add File: {path.name}\n+{content}\n*** End Patch\n",
        }

    def mcp(self, tool, **arguments):
        return {"tool": tool, "namespace": "mcp__atlaso", "input": arguments}


class Cline(Driver):
    program = "cline/node_modules/@cline/cli-*/bin/cline"

    def prepare(self):
        self.env |= {
            "CLINE_NO_AUTO_UPDATE": "1",
            "CLINE_TELEMETRY_DISABLED": "1",
            "CLINE_SESSION_BACKEND_MODE": "local",
        }
        sign_in = self._command(["auth", "-p", "openai-compatible", "-k", "dummy", "-m", "mock", "-b", f"{URL}/v1"])
        subprocess.run(sign_in, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)

    def arguments(self, prompt):
        return ["--act", "--auto-approve", "true", prompt]

    def shell(self, line):
        return {"tool": "run_commands", "input": {"commands": [line]}}

    def write(self, path, content):
        return {"tool": "editor", "input": {"path": str(path), "new_text": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"atlaso__{tool}", "input": arguments}

    def subagent(self, task):
        return [{"tool": "spawn_agent", "input": {"systemPrompt": "You look.", "task": task}}, {"text": "Looked."}]


class Gemini(Driver):
    program = "gemini/node_modules/.bin/gemini"

    def prepare(self):
        file = self.home / ".gemini/settings.json"
        offline = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        file.write_text(json.dumps(json.loads(file.read_text()) | offline))
        self.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": URL}
        self.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def arguments(self, prompt):
        return ["-m", "gemini-2.5-pro", "--yolo", "-p", prompt]

    def shell(self, line):
        return {"tool": "run_shell_command", "input": {"command": line}}

    def write(self, path, content):
        return {"tool": "write_file", "input": {"file_path": str(path), "content": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"mcp_atlaso_{tool}", "input": arguments}


class OpenCode(Driver):
    program = "opencode/node_modules/opencode-*-*/bin/opencode"

    def prepare(self):
        options = {"baseURL": f"{URL}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {"name": "mock"}}}
        config = {"model": "mock/mock", "share": "disabled", "provider": {"mock": provider}}
        switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        self.env |= {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
        self.env |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "npm_config_offline": "true"}

    def arguments(self, prompt):
        return ["run", prompt]

    def shell(self, line):
        return {"tool": "bash", "input": {"command": line, "description": "Run it"}}

    def write(self, path, content):
        return {"tool": "write", "input": {"filePath": str(path), "content": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"atlaso_{tool}", "input": arguments}

    def subagent(self, task):
        given = {"description": "Look", "prompt": task, "subagent_type": "general"}
        return [{"tool": "task", "input": given}, {"text": "Looked."}]


DRIVERS = {"claude-code": ClaudeCode, "codex": Codex, "cline": Cline, "gemini": Gemini, "opencode": OpenCode}
