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
FINISH = "touch finished"
UNSHARE = ["unshare", "-n" if os.getuid() == 0 else "-rn"]


def add_settings(file, settings):
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | settings))


class Driver:
    """`program` is a pattern under the host's npm prefix."""

    tool: str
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
            "ATLASO_ATTENDED": "yes",  # the hosts run headless here, and stand for a person's chats
            "ATLASO_EMBEDDING_MODEL": "none",
        }

    @classmethod
    def executable(cls):
        return min(INSTALLS.glob(cls.program), default=None)

    @classmethod
    def version(cls):
        pins = json.loads(
            (ROOT / "tests/real_hosts/versions" / cls.program.partition("/")[0] / "package.json").read_bytes()
        )
        return min((pins.get("dependencies") or pins["optionalDependencies"]).values())

    def prepare(self):
        """What a user does once, after `atlaso setup`."""

    def subagent(self, task):
        """The steps that hand a task to a subagent, where the host has those. Its last act is `FINISH`."""
        return []

    def say(self, prompt, *steps, reply="Done.", options=()):
        """Runs one turn, and returns the agent's own requests as JSON text, without those for a title."""
        with tempfile.NamedTemporaryFile("r") as log:
            script = [{"for": prompt[:60]} | step for step in (*steps, {"text": reply})]
            command = self._command([*self.arguments(prompt), *options], script, log.name)
            # Not a pipe: a process that the host leaves running would hold it open.
            with tempfile.TemporaryFile("w+") as output:
                code = subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
                output.seek(0)
                self.output = output.read()
            assert code == 0, self.output
            return [request for request in log.read().splitlines() if json.loads(request).get("tools")]

    def as_program(self, path, steps, log):
        """Writes a program that stands for the host's own, with the scripted model behind it."""
        command = shlex.join(self._command([], steps, str(log), cwd=None, inherit=True))
        path.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(ROOT))} exec {command} "$@"\n')
        path.chmod(0o700)

    def _command(self, arguments, steps=(), log=os.devnull, **changes):
        argv = [str(self.executable()), *arguments]
        job = {"argv": argv, "env": self.env, "cwd": str(self.project), "steps": steps, "log": log}
        return [*UNSHARE, sys.executable, "-m", "tests.real_hosts.offline", json.dumps(job | changes)]


class ClaudeCode(Driver):
    tool = "claude-code"
    program = "claude/node_modules/@anthropic-ai/claude-code-*/claude"

    def prepare(self):
        quiet = ("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
        self.env |= {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "dummy", **dict.fromkeys(quiet, "1")}

    def arguments(self, prompt):
        return ["-p", prompt, "--permission-mode", "acceptEdits", "--allowedTools", "Bash,Write,Agent"]

    def shell(self, line):
        return {"tool": "Bash", "input": {"command": line}}

    def read(self, path):
        return {"tool": "Read", "input": {"file_path": str(path)}}

    def write(self, path, content):
        return {"tool": "Write", "input": {"file_path": str(path), "content": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"mcp__atlaso__{tool}", "input": arguments}

    def subagent(self, task):
        given = {"description": "Look", "prompt": task, "subagent_type": "general-purpose", "run_in_background": False}
        return [{"tool": "Agent", "input": given}]


class Codex(Driver):
    tool = "codex"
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
        self.trust_hooks()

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

    def read(self, path):
        return self.shell(f"sed -n 1,20p {path.name}")

    def write(self, path, content):
        return {
            "tool": "apply_patch",
            "raw": f"*** Begin Patch\n*** Add File: {os.path.relpath(path, self.project)}\n+{content}\n*** End Patch\n",
        }

    def mcp(self, tool, **arguments):
        return {"tool": tool, "namespace": "mcp__atlaso", "input": arguments}

    def subagent(self, task):
        spawn = {"tool": "spawn_agent", "namespace": "multi_agent_v1", "input": {"message": task}}
        return [
            spawn,
            self.shell("for _ in $(seq 90); do [ -e finished ] || sleep 0.1; done"),
        ]  # it runs beside its parent


class Cline(Driver):
    tool = "cline"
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

    def read(self, path):
        return {"tool": "read_files", "input": {"files": [{"path": str(path)}]}}

    def write(self, path, content):
        return {"tool": "editor", "input": {"path": str(path), "new_text": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"atlaso__{tool}", "input": arguments}

    def subagent(self, task):
        return [{"tool": "spawn_agent", "input": {"systemPrompt": "You look.", "task": task}}]


class Gemini(Driver):
    tool = "gemini"
    program = "gemini/node_modules/.bin/gemini"

    def prepare(self):
        offline = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        add_settings(self.home / ".gemini/settings.json", offline)
        self.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": URL}
        self.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def arguments(self, prompt):
        return ["-m", "gemini-2.5-pro", "--yolo", "-p", prompt]

    def shell(self, line):
        return {"tool": "run_shell_command", "input": {"command": line}}

    def read(self, path):
        return {"tool": "read_file", "input": {"file_path": str(path)}}

    def write(self, path, content):
        return {"tool": "write_file", "input": {"file_path": str(path), "content": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"mcp_atlaso_{tool}", "input": arguments}

    def subagent(self, task):
        return [{"tool": "invoke_agent", "input": {"agent_name": "generalist", "prompt": task}}]


class OpenCode(Driver):
    tool = "opencode"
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

    def read(self, path):
        return {"tool": "read", "input": {"filePath": str(path)}}

    def write(self, path, content):
        return {"tool": "write", "input": {"filePath": str(path), "content": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"atlaso_{tool}", "input": arguments}

    def subagent(self, task):
        given = {"description": "Look", "prompt": task, "subagent_type": "general"}
        return [{"tool": "task", "input": given}]


class OpenCode2(OpenCode):
    program = "opencode2/node_modules/@opencode/cli-*/bin/opencode"

    def arguments(self, prompt):
        return ["run", "--standalone", prompt]

    def shell(self, line):
        return {"tool": "shell", "input": {"command": line}}

    def read(self, path):
        return {"tool": "read", "input": {"path": str(path)}}

    def write(self, path, content):
        return {"tool": "write", "input": {"path": str(path), "content": content}}

    def mcp(self, tool, **arguments):
        return {"tool": "execute", "input": {"code": f"return await tools.atlaso.{tool}({json.dumps(arguments)})"}}

    def subagent(self, task):
        return [{"tool": "subagent", "input": {"description": "Look", "prompt": task, "agent": "general"}}]


class Kilo(OpenCode):
    tool = "kilo"
    program = "kilo/node_modules/@kilocode/cli-*/bin/kilo"

    def prepare(self):
        super().prepare()
        self.env = {name.replace("OPENCODE", "KILO"): value for name, value in self.env.items()}

    def arguments(self, prompt):
        return ["run", "--auto", prompt]


class Copilot(Driver):
    tool = "copilot"
    program = "copilot/node_modules/@github/copilot-*/copilot"

    def prepare(self):
        self.env |= {"COPILOT_PROVIDER_BASE_URL": f"{URL}/v1", "COPILOT_PROVIDER_API_KEY": "dummy"}
        self.env |= {"COPILOT_MODEL": "mock", "COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}

    def arguments(self, prompt):
        return ["-p", prompt, "--allow-all"]

    def shell(self, line):
        return {"tool": "bash", "input": {"command": line, "description": "Run it"}}

    def read(self, path):
        return {"tool": "view", "input": {"path": str(path)}}

    def write(self, path, content):
        return {"tool": "create", "input": {"path": str(path), "file_text": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"atlaso-{tool}", "input": arguments}

    def subagent(self, task):
        given = {"description": "Look", "prompt": task, "agent_type": "explore", "name": "look", "mode": "sync"}
        return [{"tool": "task", "input": given}]


class Qwen(Gemini):
    tool = "qwen"
    program = "qwen/node_modules/.bin/qwen"

    def prepare(self):
        offline = {"security": {"auth": {"selectedType": "openai"}}, "privacy": {"usageStatisticsEnabled": False}}
        add_settings(self.home / ".qwen/settings.json", offline)
        self.env |= {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": "mock"}

    def arguments(self, prompt):
        return ["--yolo", "-p", prompt]

    def mcp(self, tool, **arguments):
        return {"tool": f"mcp__atlaso__{tool}", "input": arguments}

    def subagent(self, task):
        given = {"description": "Look", "prompt": task, "subagent_type": "general-purpose", "run_in_background": False}
        return [{"tool": "agent", "input": given}]


class Pi(Driver):
    tool = "pi"
    program = "pi/node_modules/.bin/pi"

    def prepare(self):
        provider = {"baseUrl": f"{URL}/v1", "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "mock"}]}
        add_settings(self.home / ".pi/agent/models.json", {"providers": {"mock": provider}})
        self.env["PI_OFFLINE"] = "1"

    def arguments(self, prompt):
        return ["--model", "mock/mock", "-p", prompt]

    def shell(self, line):
        return {"tool": "bash", "input": {"command": line}}

    def read(self, path):
        return {"tool": "read", "input": {"path": str(path)}}

    def write(self, path, content):
        return {"tool": "write", "input": {"path": str(path), "content": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"mcp__atlaso__{tool}", "input": arguments}


class Droid(Driver):
    tool = "droid"
    program = "droid/node_modules/@factory/cli-*/bin/droid"

    def prepare(self):
        model = {"model": "mock", "baseUrl": f"{URL}/v1", "apiKey": "dummy", "provider": "generic-chat-completion-api"}
        add_settings(self.home / ".factory/settings.json", {"customModels": [model | {"displayName": "mock"}]})
        self.env |= {"FACTORY_AIRGAP_ENABLED": "1", "FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"}

    def arguments(self, prompt):
        return ["exec", "-m", "custom:mock-0", "--auto", "high", prompt]

    def shell(self, line):
        given = {"command": line, "summary": "Run it", "riskLevel": "low", "riskLevelReason": "It only prints"}
        return {"tool": "Execute", "input": given}

    def read(self, path):
        return {"tool": "Read", "input": {"file_path": str(path)}}

    def write(self, path, content):
        return {"tool": "Create", "input": {"file_path": str(path), "content": content}}

    def mcp(self, tool, **arguments):
        return {"tool": f"atlaso___{tool}", "input": arguments}

    def subagent(self, task):
        given = {"description": "Look", "prompt": task, "subagent_type": "worker", "await": True}
        return [{"tool": "Task", "input": given}]


DRIVERS = {
    **{driver.tool: driver for driver in (ClaudeCode, Codex, Cline, Gemini, OpenCode, Kilo, Copilot, Qwen, Droid, Pi)},
    "opencode2": OpenCode2,  # after version 1, whose database it takes over
}
