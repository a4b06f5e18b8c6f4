"""`atlaso config`."""

import difflib
import os
import sys
from contextlib import suppress
from typing import Annotated, Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from typer import Argument, Option, Typer

from atlaso.cli.common import TOOL_NAMES, Json, at_terminal, daemon, emit_json, prompt, say, settings, tool_named, warn
from atlaso.client import daemon_calls
from atlaso.errors import BadInput
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.settings import Settings
from atlaso.settings.table import CONFIG_VERSION, TABLE, Setting, config_key, is_newer
from atlaso.store.account import saved_account
from atlaso.system import files, processes

app = Typer(help="Read and change settings.", no_args_is_help=True)
Key = Annotated[str, Argument(help="A setting's name.")]
Tool = Annotated[str | None, Option(help=f"One of {TOOL_NAMES}. Default: all.")]

_ELSEWHERE = {"server": "run `atlaso connect --server URL`", "token": "set ATLASO_TOKEN and run `atlaso connect`"}


@app.command()
def get(
    key: Annotated[str | None, Argument(help="Default: all.")] = None, tool: Tool = None, as_json: Json = False
) -> None:
    """Show the settings and their sources, with secrets hidden."""
    settings()  # for its warnings
    loaded = Settings(os.environ, tool and tool_named(tool))
    rows = [_state(row, loaded) for row in ([_row(key)] if key else TABLE.values())]
    if as_json:
        emit_json(rows[0] if key else rows)
    elif key:
        say(_as_text(rows[0]["value"]))
    else:
        width = max(map(len, TABLE))
        for row in rows:
            say(f"{row['key']:{width}} {_as_text(row['value']):26} {row['source']}")


@app.command("set")
def set_(
    key: Key,
    value: Annotated[str | None, Argument(help="Without it, llm_key is read from stdin.")] = None,
    tool: Tool = None,
) -> None:
    """Save a setting in config.toml, keeping your comments."""
    row = _row(key)
    if row.key in _ELSEWHERE:
        raise BadInput(f"{row.key} is not set here; {_ELSEWHERE[row.key]}")
    if value is None and row.secret:
        value = prompt(row.key, hide_input=True) if at_terminal() else sys.stdin.read()
    if value is None:
        raise BadInput(f"{row.key} needs a value; `atlaso config unset {row.key}` restores the default")
    try:
        parsed = row.parse(valid_unicode(value))
    except ValueError as error:
        raise BadInput(f"{row.key} {error}") from None
    if row is Settings.embedding_model:
        parsed = os.path.abspath(parsed) if os.path.isdir(parsed) else parsed
        fetch_model(parsed)
    _save(row, list(parsed) if isinstance(parsed, tuple) else parsed, tool)
    say(f"{row.key} = {'(hidden)' if row.secret else _as_text(parsed)}")
    if os.environ.get(row.variable):
        warn(f"{row.variable} is set in this shell, and wins over the saved value")


@app.command()
def unset(key: Key, tool: Tool = None) -> None:
    """Remove a saved setting."""
    row = _row(key)
    _save(row, None, tool)
    say(f"{row.key} is no longer saved.")


def _save(row: Setting[Any], value: Any, tool: str | None) -> None:
    tool = tool and tool_named(tool)
    if row is Settings.llm_key:
        from atlaso.credentials import llm_key
        from atlaso.credentials.vault import Vault

        vault = Vault()
        vault.follow(settings())
        llm_key.save(settings(), vault, value or "")
    else:
        edit_file(row.key, value, tool)
    if daemon_calls.is_running(settings().folder):
        daemon().warm_up()


def edit_file(key: str, value: Any, tool: str | None = None) -> None:
    """Saves a value in config.toml, in the tool's section if one is named. None removes it."""
    path, text = os.path.join(settings().folder, "config.toml"), f"version = {CONFIG_VERSION}\n"
    try:
        with suppress(FileNotFoundError), open(path, "rb") as file:
            text = files.decode(file.read())
        document = tomlkit.parse(text)
    except (TOMLKitError, UnicodeDecodeError) as error:
        raise BadInput(f"{path} is not valid TOML and was left alone: {error}; mend it first") from None
    if is_newer(document.get("version")):
        raise BadInput(f"{path} is from a newer atlaso and was left alone; upgrade atlaso")
    table = document.setdefault(_as_spelled(document, tool), tomlkit.table()) if tool else document
    if not isinstance(table, dict):
        raise BadInput(f"{tool} in {path} must be a section; mend it first")
    if value is None:
        table.pop(_as_spelled(table, key), None)
    else:
        table[_as_spelled(table, key)] = value
    files.write(path, tomlkit.dumps(document))


def _as_spelled(table: dict[str, Any], key: str) -> str:
    """Gives a key as the user has spelled it in the file."""
    return next((name for name in table if config_key(name) == config_key(key)), key)


def _row(key: str) -> Setting[Any]:
    if config_key(key) not in TABLE:
        close = difflib.get_close_matches(config_key(key), TABLE, 1)
        remedy = f"did you mean {close[0]}?" if close else "`atlaso config get` lists them"
        raise BadInput(f"{key!r} is not a setting; {remedy}")
    return TABLE[config_key(key)]


def _state(row: Setting[Any], loaded: Settings) -> dict[str, Any]:
    value, source = loaded.values.get(row.key, row.default), loaded.sources.get(row.key, "default")
    if row is Settings.llm_key and not value and os.path.exists(os.path.join(loaded.folder, "llm.json")):
        value, source = True, "llm.json"
    if row is Settings.server and not value and (account := saved_account(loaded.folder)):
        value, source = account.server, "auth.json"
    return {"key": row.key, "value": "(hidden)" if row.secret and value else value, "source": source}


def _as_text(value: object) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def fetch_model(name: str) -> None:
    from atlaso.brain import download

    folder = os.path.join(settings().folder, "models")
    condition = download.condition(name, folder)
    if condition == "unsupported":
        warn(f"{download.NO_RUNTIME}, so recall works by keyword only")
    elif condition == "missing":
        say(f"Fetching the embedding model {name}…")
    elif condition == "damaged":
        say(f"Fetching the embedding model {name} again, as it is damaged…")
        processes.stop_daemon(settings().folder)  # it may have loaded the damaged one
    if condition in ("missing", "damaged"):
        download.fetch_model(name, folder, progress=True)
