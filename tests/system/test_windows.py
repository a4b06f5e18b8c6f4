"""The installed program on Windows, or under wine, with each hook started through the shell that its host uses."""

import ctypes
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import threading
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from atlaso.credentials.vault import OsKeyring, Vault
from atlaso.settings.table import DEFAULT_MODEL
from atlaso.system import files, ipc, paths, processes, shell
from atlaso.workspace.project import project_key
from tests.support.sandbox import Chat, Sandbox, eventually, notes

CAFE = "We decided that this repo always uses Typst for rendering the café's invoices."
PNPM = "We decided that this repo always uses pnpm for installs."
POWERSHELL = [shutil.which("pwsh") or "powershell", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"]
GIT_BASH = shutil.which("bash", path=rf"{os.environ['PROGRAMFILES']}\Git\bin") or shutil.which("bash")


class Desktop(Sandbox):
    def project(self, name="acme/shop"):
        folder = self.root / "Mÿ Work" / name
        files.write(str(folder / ".git/HEAD"), "ref: refs/heads/main\r\n")
        files.write(str(folder / ".git/config"), f'[remote "origin"]\r\n\turl = git@git.example.test:{name}.git\r\n')
        return folder

    def handler(self, file, event):
        [entry] = json.loads((self.home / file).read_bytes())["hooks"][event]
        return entry.get("hooks", [entry])[0]

    def start(self, command, stdin=b""):
        """As an editor starts a hook. Gives its JSON."""
        options = {"env": self.env, "capture_output": True, "creationflags": subprocess.CREATE_NO_WINDOW}
        done = subprocess.run(command, input=stdin, timeout=60, shell=isinstance(command, str), **options)
        assert done.returncode == 0, done.stderr
        assert done.stdout.isascii()
        return json.loads(done.stdout or "{}")


@pytest.fixture(scope="module")
def desktop(tmp_path_factory):
    ctypes.windll.user32.GetDesktopWindow()  # else wine starts its desktop from a command, whose pipes it holds open
    with Desktop(tmp_path_factory.mktemp("pc"), ATLASO_EMBEDDING_MODEL=DEFAULT_MODEL) as box:
        box.run("setup", "--yes", "--tool", "cursor,claude-code,codex,cline,gemini")
        eventually(lambda: box.json("status")["embedding"]["state"] == "ready", 120)
        yield box


def test_a_decision_made_in_cursor_comes_back_in_claude_code_codex_and_cline(desktop):
    project = desktop.project()
    cursor, root = Chat(desktop, "cursor", project, {}), f"/{project.drive.lower()}{project.as_posix()[2:]}"
    payload = json.loads(cursor.payload("beforeSubmitPrompt", prompt=CAFE, workspace_roots=[root]))
    command = desktop.handler(".cursor/hooks.json", "beforeSubmitPrompt")["command"]
    desktop.start([*POWERSHELL, "-Command", command], ("\ufeff" * 2 + json.dumps(payload, ensure_ascii=False)).encode())
    cursor.reply("Done.")
    assert [(note["text"], note["project"]) for note in notes(desktop.memories())] == [
        (CAFE, "git.example.test/acme/shop")
    ]
    eventually(lambda: not desktop.json("status")["unindexed"])
    assert "Typst" in desktop.run("recall", "how do we print bills", cwd=project).stdout, "by meaning"

    def question():
        chat = Chat(desktop, "claude-code", project, {})
        return chat.payload("UserPromptSubmit", prompt="What do we use for rendering invoices?")

    claude = desktop.handler(".claude/settings.json", "UserPromptSubmit")
    through = [*POWERSHELL, "-Command"] if claude.get("shell") == "powershell" else [GIT_BASH, "-c"]
    assert CAFE in desktop.start([*through, claude["command"]], question())["hookSpecificOutput"]["additionalContext"]

    codex = desktop.handler(".codex/hooks.json", "UserPromptSubmit")["command"]
    through = [*POWERSHELL, "-Command", codex] if shell.needs_powershell(codex) else codex  # a string goes to cmd
    assert CAFE in desktop.start(through, question())["hookSpecificOutput"]["additionalContext"]

    script = desktop.home / "Documents/Cline/Hooks/TaskStart.ps1"
    started = {"taskId": str(uuid.uuid4()), "hookName": "TaskStart", "workspaceRoots": [str(project)]}
    assert CAFE in desktop.start([*POWERSHELL, "-File", script], json.dumps(started).encode())["contextModification"]


def test_powershell_reads_our_quotes_and_a_missing_launcher_blocks_no_prompt(desktop):
    odd = desktop.root / "O'Neil’s $HOME & (co)" / "atlaso.exe"
    files.write(str(odd), (desktop.data / "bin/atlaso.exe").read_bytes())
    commands = [shell.join([str(program), "stats", "--json"]) for program in (odd, odd.with_name("gone.exe"))]
    assert "total" in desktop.start([*POWERSHELL, "-Command", "; ".join(commands) + shell.NEVER_FAIL])


def test_the_mcp_server_answers_in_utf8_and_its_launcher_is_replaced_while_it_runs(desktop):
    entry = json.loads((desktop.home / ".cursor/mcp.json").read_bytes())["mcpServers"]["atlaso"]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    remember = {"name": "remember", "arguments": {"text": "The order module is called 注文."}}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    project = desktop.project("acme/orders")
    with subprocess.Popen([entry["command"], *entry["args"]], env=desktop.env, cwd=project, **streams) as server:
        for number, (method, params) in enumerate([("initialize", hello), ("tools/call", remember)]):
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            server.stdin.write(json.dumps(message, ensure_ascii=False).encode() + b"\n")
            server.stdin.flush()
            assert not json.loads(server.stdout.readline())["result"].get("isError")
        files.write(entry["command"], Path(entry["command"]).read_bytes(), 0o700, keep_mode=True)
    assert "注文" in desktop.run("recent", cwd=project).stdout


def test_the_daemon_answers_no_stranger_and_a_hook_tells_an_impostor_nothing(desktop, tmp_path):
    port, pid, secrets = (desktop.data / ipc.native.FILE).read_text().split()
    with socket.create_connection(("127.0.0.1", int(port)), 20) as stranger:
        stranger.sendall(b"0" * 32)
        assert ipc.read_reply(stranger) == b""

    def pose():
        with impostor.accept()[0] as link:
            link.sendall(b"0" * 32)
            heard.append(link.makefile("rb").read())

    heard = []
    with socket.create_server(("127.0.0.1", 0)) as impostor:
        (tmp_path / ipc.native.FILE).write_text(f"{impostor.getsockname()[1]} {pid} {secrets}")
        (thread := threading.Thread(target=pose)).start()
        with pytest.raises(ConnectionRefusedError):
            ipc.connect(str(tmp_path), 20)
        thread.join()
    assert heard == [secrets[:32].encode()]


def test_a_private_file_is_open_to_no_group(tmp_path):
    def rules(path):
        descriptor, text, security = ctypes.create_string_buffer(4096), ctypes.c_wchar_p(), ctypes.windll.advapi32
        assert security.GetFileSecurityW(str(path), 4, descriptor, 4096, ctypes.byref(ctypes.c_ulong()))
        security.ConvertSecurityDescriptorToStringSecurityDescriptorW(descriptor, 1, 4, ctypes.byref(text), None)
        return {rule.rpartition(";")[2] for rule in text.value.rstrip(")").split(")")}

    files.write(str(tmp_path / "data/auth.json"), "{}")
    for path in (tmp_path / "data", tmp_path / "data/auth.json"):
        assert len(rules(path) - {"SY"}) == 1
        assert not rules(path) & {"WD", "BU", "AU"}


def test_a_token_goes_to_the_credential_manager():
    token, vault = uuid.uuid4().hex, Vault()
    fields = vault.keep(token, "auto")
    try:
        assert ("token" in fields, Vault().read(fields)) == (False, token)
    finally:
        vault.discard(fields)
    assert OsKeyring("").get(fields["fingerprint"]) is None


def test_each_spelling_of_a_folder_is_one_project_and_wsl_agrees(tmp_path):
    (folder := tmp_path / "Zoë Shop").mkdir()
    drive, rest = folder.drive[0].lower(), folder.as_posix()[2:]
    spellings = (str(folder), str(folder).swapcase(), f"/{drive}:{rest}", f"/{drive}{rest}/")
    assert len({project_key(paths.native(spelling)) for spelling in spellings}) == 1
    assert paths.as_in_wsl(r"C:\Work\Shop") == "/mnt/c/Work/Shop"
    assert paths.as_in_wsl(r"\\wsl.localhost\Ubuntu\home\zoe\shop") == "/home/zoe/shop"


def test_without_the_daemon_and_with_the_outbox_locked_the_turn_still_arrives(desktop):
    assert processes.end_daemon(str(desktop.data), force=True)
    chat = Chat(desktop, "claude-code", desktop.project("acme/web"), {})
    with closing(sqlite3.connect(desktop.data / "outbox.db", isolation_level=None, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        chat.ask(PNPM)
    [note] = notes(desktop.memories(), "pnpm")
    desktop.run("forget", note["id"], "--yes", cwd=chat.project)
    desktop.run("stop")
    assert desktop.files_holding("pnpm") == []


def test_doctor_finds_every_hook_working_and_uninstall_leaves_only_the_memories(desktop):
    desktop.run("start")  # under wine, a daemon that is loading its libraries may seem stuck
    eventually(lambda: desktop.json("status")["embedding"]["state"] == "ready", 120)
    report = json.loads(desktop.run("doctor", "--json", check=False).stdout)
    problems = [problem for tool in report["tools"].values() for problem in tool["problems"]]
    assert [problem for problem in report["problems"] + problems if "trust them" not in problem] == []
    desktop.run("uninstall", "--yes")
    assert [path.name for path in desktop.home.iterdir()] == [".atlaso"]
    assert "was not running" in desktop.run("stop").stdout
