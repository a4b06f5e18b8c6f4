"""Cline: the VS Code extension through hook files, and the CLI through a plugin, because its files get no prompt."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from atlaso.hosts import Payload
from atlaso.hosts.base import actions, output, transcripts
from atlaso.hosts.base.events import Action, Event, PastTurn
from atlaso.hosts.base.payload import at, decoded, folder, items, joined, spoken, text

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

TITLE = "Cline"
PROGRAMS = ("cline",)
AFTER_SETUP = "Start a new task. In VS Code, hooks must be on: Cline's Settings > Features > Hooks."
SAMPLE = "UserPromptSubmit", {"taskId": "sample", "userPromptSubmit": {"prompt": "Is memory working?"}}
TURN_IDS_IN_TRANSCRIPT = True

_HOOK_FILES = ("TaskStart", "UserPromptSubmit", "PostToolUse", "TaskComplete", "TaskCancel")
_EDITORS = ("editor", "write_to_file", "replace_in_file")


def parse(event_name: str, payload: Payload) -> Event | None:
    """Events in lower camel case are the plugin's. The CLI runs the hook files too, and adds `sessionContext`."""
    cli_session = text(payload, "sessionContext", "rootSessionId")
    if not (session := cli_session or text(payload, "taskId")):
        return None
    event = Event("start", "cline", session, folder(payload, "workspaceRoots", 0), text(payload, "turnId") or None)
    subagent = bool(payload.get("parent_agent_id"))
    match event_name:
        case "PostToolUse" | "afterTool":
            # The extension drops the context of a start and a prompt in some releases, but never this one.
            carries = event_name == "PostToolUse" and not cli_session and not subagent
            done, call = _actions(payload), text(payload, "tool_result", "id") or None
            return event._replace(kind="action", actions=done, action_id=call, delivery="sure" if carries else "none")
        case _ if subagent:
            return None
        case "setup":
            return event._replace(delivery="sure")
        case "beforeRun":
            return event._replace(kind="prompt", prompt=spoken(payload.get("prompt")), delivery="sure")
        case "afterRun":
            return event._replace(kind="reply", reply=spoken(payload.get("reply")))
        case "TaskStart" if not cli_session:  # on every turn, so the context is not fresh
            return event._replace(delivery="unsure")
        case "UserPromptSubmit" if not cli_session:
            prompt = spoken(at(payload, "userPromptSubmit", "prompt"))
            return event._replace(kind="prompt", prompt=prompt, delivery="unsure")
        case "TaskComplete":
            reply = text(payload, "turn", "outputText") or text(payload, "taskComplete", "taskMetadata", "result")
            return event._replace(kind="reply", reply=spoken(reply))
        case "TaskCancel":
            return event._replace(kind="reply")
    return None


def _actions(payload: Payload) -> actions.Actions:
    """The CLI gives `tool_result`. The extension gives only `postToolUse`, with every value cast to a string."""
    call, cast = payload.get("tool_result"), payload.get("postToolUse")
    name = text(call, "name") or text(cast, "toolName")
    given = at(call, "input") or at(cast, "parameters")
    result = at(call, "output") or decoded(at(cast, "result"))
    failed = False in (at(cast, "success"), at(result, "success")) or at(result, "isError") is True
    if name in ("run_commands", "execute_command"):
        lines = decoded(at(given, "commands"))
        outcomes = {text(outcome, "query"): outcome for outcome in items(result)}
        done: list[Action] = []
        for line in map(text, lines if isinstance(lines, list) else [lines or at(given, "command")]):
            outcome = outcomes.get(line)
            printed = text(outcome, "result") or text(outcome, "error")
            done += actions.command(line, failed or at(outcome, "success") is False, printed)
        return tuple(done)
    if name in _EDITORS:
        return actions.edit(text(given, "path"), failed)
    if name == "apply_patch":
        return actions.patch(text(given, "input") or text(given), failed)
    if name == "use_mcp_tool":
        return actions.mcp(text(given, "server_name"), text(given, "tool_name"), failed)
    server, _, tool = name.partition("__")
    return actions.mcp(server, tool, failed, joined(at(result, "content")))


def respond(event_name: str, context: str, notice: str) -> str:
    if not context + notice or not (shows_notice(event_name) or event_name == "PostToolUse"):
        return ""
    return output.dumps({"cancel": False, "contextModification": output.with_notice(context, notice)})


def shows_notice(event_name: str) -> bool:
    return event_name in ("setup", "beforeRun", "TaskStart", "UserPromptSubmit")


def read_transcript(path: str, start: int = 0) -> Iterator[PastTurn]:
    return transcripts.turns(_said(path))


def _said(path: str) -> Iterator[PastTurn | str]:
    meta = transcripts.head(path)
    if meta.get("agent", "lead") != "lead":
        return
    session, workspace = text(meta, "sessionId") or transcripts.stem(path), _workspace(path)
    for message in transcripts.messages(path):
        content = at(message, "content")
        if at(message, "metadata", "displayRole") == "system" or not (said := spoken(content)):
            continue
        if at(message, "role") == "assistant":
            yield said
        elif at(message, "role") == "user":
            turn, moment = text(message, "id") or None, transcripts.seconds(at(message, "ts"))
            yield PastTurn(session, said, "", turn, workspace, moment)


def _workspace(transcript: str) -> str | None:
    try:
        with open(transcript.removesuffix(".messages.json") + ".json", "rb") as file:
            manifest = json.loads(file.read(transcripts.MAX_ROW))
    except (OSError, ValueError):
        return None
    return folder(manifest, "workspace_root") or folder(manifest, "cwd")


def find_transcripts(env: Mapping[str, str]) -> Iterator[str]:
    return transcripts.find(_data_folder(env), "sessions/*/*.messages.json")


def _folder(env: Mapping[str, str]) -> str:
    return env.get("CLINE_DIR") or f"{transcripts.home(env)}/.cline"


def _data_folder(env: Mapping[str, str]) -> str:
    return env.get("CLINE_DATA_DIR") or f"{_folder(env)}/data"


def traces(site: "InstallTarget") -> list[str]:
    extension = "extensions/saoudrizwan.claude-dev-*"
    editors = (".vscode", ".vscode-server", ".vscode-insiders", ".vscode-oss")
    return [_folder(site.env), f"{site.home}/Documents/Cline", *(f"{site.home}/{name}/{extension}" for name in editors)]


def config(site: "InstallTarget") -> list["ConfigEntry"]:
    if site.project:
        root, hook_folders = f"{site.project}/.cline", [f"{site.project}/.clinerules/hooks"]
    else:
        # The extension asks xdg-user-dir, which on WSL answers with the home folder itself. The CLI does not ask.
        documents = dict.fromkeys(map(os.path.realpath, (f"{site.home}/Documents", site.documents())))
        root, hook_folders = _folder(site.env), [f"{place}/Cline/Hooks" for place in documents]
    # Cline has no MCP settings for one project.
    servers = [] if site.project else [f"{_data_folder(site.env)}/settings/cline_mcp_settings.json"]
    return [
        *(site.hook_script(f"{place}/{event}", event) for place in hook_folders for event in _HOOK_FILES),
        site.asset(f"{root}/plugins/atlaso.js", "cline-plugin.js"),
        *(site.mcp_server(file, "mcpServers", site.mcp_command) for file in servers),
        site.skill(f"{root}/skills"),
    ]


def obstacles(site: "InstallTarget") -> Iterator[str]:
    file = f"{_data_folder(site.env)}/globalState.json"
    if at(site.read(file), "hooksEnabled") is False:
        yield "hooks are switched off in the Cline extension; switch them on under Settings > Features > Hooks"
