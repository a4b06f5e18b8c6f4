"""Every setting, as one table from which `atlaso config`, the `ATLASO_*` variables and the docs derive.

The environment beats a tool's section of config.toml, then the rest of that file, then the default.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any, Generic, Literal, Self, TypeVar, get_args, overload

from atlaso.errors import BadInput
from atlaso.records import TOOLS
from atlaso.settings import parsers
from atlaso.system import files, paths

CONFIG_VERSION = 1
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
WriterChoice = Literal[
    "off", "own", "claude", "codex", "cline", "copilot", "droid", "gemini", "kilo", "opencode", "pi", "qwen", "llm"
]
WRITER_PROGRAMS = tuple(name for name in get_args(WriterChoice) if name not in ("off", "own", "llm"))
# What these keep out of the memory, or apart in it, cannot be guessed from a slip, so a slip stops capture and recall.
_PRIVACY = ("disabled", "auto_capture", "auto_recall", "observations", "episodes", "scrub_patterns", "bank", "project")
T = TypeVar("T")


class Setting(Generic[T]):
    def __init__(self, default: T, parse: Callable[[object], T], meaning: str, *, secret: bool = False) -> None:
        self.default, self.parse, self.meaning, self.secret = default, parse, meaning, secret

    def __set_name__(self, _: type, key: str) -> None:
        self.key, self.variable = key, f"ATLASO_{key.upper()}"

    @overload
    def __get__(self, settings: None, _: type) -> Self: ...
    @overload
    def __get__(self, settings: "Settings", _: type) -> T: ...
    def __get__(self, settings: "Settings | None", _: type) -> Any:
        return self if settings is None else settings.values.get(self.key, self.default)


class Settings:
    server = Setting("", parsers.server, "The brain's URL, saved by `atlaso connect`; else the embedded brain.")
    token = Setting("", parsers.text, "An unattended machine's token, from `atlaso admin issue-token`.", secret=True)
    no_connect = Setting(False, parsers.switch, "Never start a sign-in from a hook. `CI` has the same effect.")
    no_browser = Setting(False, parsers.switch, "Never open a browser.")
    keyring = Setting("auto", parsers.keyring_mode, "Use the OS keyring: `auto`, `1` (required) or `0` (files).")
    debug = Setting(False, parsers.switch, "Log each hook's event and timing under `logs/` in the data folder.")
    disabled = Setting(False, parsers.switch, "Hooks do nothing.")
    auto_recall = Setting(True, parsers.switch, "Put notes before the model.")
    auto_capture = Setting(True, parsers.switch, "Store what matters from each turn.")
    capture = Setting("notes", parsers.choice("notes", "full"), "`notes`, or `full` to keep every turn whole.")
    attended = Setting(
        "auto",
        parsers.choice("auto", "yes", "no"),
        "Whether a person types the prompts, and not a [script](tools/README.md#scripts): `auto`, `yes` or `no`.",
    )
    agent_notes = Setting(True, parsers.switch, "Tell the agent when to save a note with MCP's `remember`.")
    observations = Setting(True, parsers.switch, "Record the agent's commands, edits and MCP calls.")
    observation_days = Setting(90, parsers.number(0, 36_500), "Days to keep observations; 0 keeps them for good.")
    episodes = Setting(True, parsers.switch, "Keep each exchange that has substance, as evidence and for recall.")
    episode_days = Setting(
        90, parsers.number(0, 36_500), "Days to keep an episode that no note cites and no prompt needed; 0 is for good."
    )
    scrub_patterns = Setting[tuple[str, ...]](
        (), parsers.patterns, "More regular expressions to scrub: a list, or one a line."
    )
    show_activity = Setting(True, parsers.switch, "Show you a line on what was recalled or saved, where the tool can.")
    recall_limit = Setting(2, parsers.number(1, 50), "The most entries given with one prompt.")
    recall_max_tokens = Setting(1250, parsers.number(50, 2_200), "The size of a block of notes, at 4 bytes a token.")
    recall_budget = Setting("mid", parsers.choice("low", "mid", "high"), "Recall effort: `low`, `mid` or `high`.")
    recall_timeout_ms = Setting(400, parsers.number(10, 500), "How long a hook waits for the brain.")
    lock_timeout_ms = Setting(2000, parsers.number(0, 60_000), "How long minting waits for a tool's lock.")
    project = Setting("", parsers.name, "The project key, in place of the one found from the workspace.")
    bank = Setting("", parsers.bank, "A separate memory. It may hold `{tool}`, `{project}` and `{session}`.")
    tags = Setting[tuple[str, ...]]((), parsers.tags, "Tags for every capture, separated by commas.")
    cursor_rules_file = Setting(False, parsers.switch, "Write the briefing to `.cursor/rules` at each session start.")
    embedding_model = Setting(DEFAULT_MODEL, parsers.text, "An ONNX model on Hugging Face, a folder, or `none`.")
    writer = Setting(
        "off",
        parsers.choice(*get_args(WriterChoice)),
        "The [writer's model](writer.md): `off`, `own` (each tool's program), one such as `claude`, or `llm`.",
    )
    writer_model = Setting("", parsers.text, "The model that the writer's program asks, in place of its cheapest.")
    writer_daily_calls = Setting(200, parsers.number(0, 100_000), "The most calls that the writer makes in a day.")
    writer_daily_tokens = Setting(
        600_000, parsers.number(0, 10**9), "The most tokens, sent and received, that the writer spends in a day."
    )
    writer_timeout_seconds = Setting(300, parsers.number(1, 7_200), "How long the writer waits for one answer.")
    llm_url = Setting("", parsers.optional_url, "An OpenAI-compatible base URL, for the writer and `reflect`.")
    llm_context = Setting(
        4_096, parsers.number(3_072, 2_000_000), "The tokens of context that `llm_model` is run with."
    )
    llm_model = Setting("", parsers.text, "The model to ask at `llm_url`.")
    llm_key = Setting("", parsers.text, "The key for `llm_url`.", secret=True)
    idle_seconds = Setting(1800, parsers.number(1, 604_800), "The daemon exits after this long with nothing to do.")

    def __init__(self, env: Mapping[str, str], tool: str | None = None, folder: str | None = None) -> None:
        self.env = env
        self.folder = folder or data_folder(env)
        self.values: dict[str, object] = {}
        self.sources: dict[str, str] = {}
        self.warnings: list[str] = []
        self.privacy_fault = ""  # why the user's wishes are not known
        for source, entries in self._file_layers(tool):
            for key, raw in entries.items():
                self._take(key, raw, source, f"{key} in {source}")
        for row in TABLE.values():
            if env.get(row.variable, "").strip():
                self._take(row.key, env[row.variable], "environment", row.variable)
        if self.privacy_fault:
            self.values |= {"auto_capture": False, "auto_recall": False}
            self.sources |= dict.fromkeys(("auto_capture", "auto_recall"), "a fault in the settings")

    def require_privacy(self) -> None:
        """Must be called by whatever is about to store or send the user's text."""
        if self.privacy_fault:
            raise BadInput(self.privacy_fault)

    @property
    def may_start_sign_in(self) -> bool:
        return not self.no_connect and self.env.get("CI", "").lower() in ("", "0", "false")

    def is_scripted(self, by_the_host: bool | None) -> bool:
        return bool(by_the_host) if self.attended == "auto" else self.attended == "no"

    def bank_for(self, tool: str | None, project: str | None, session: str | None) -> str | None:
        return self.bank.format(tool=tool or "none", project=project or "none", session=session or "none") or None

    def _take(self, key: str, raw: object, source: str, where: str) -> None:
        if key not in TABLE:
            if _may_mean_privacy(key, raw):
                self._fail_closed(f"{where} is not a setting or a tool (`atlaso config get` lists the settings)")
            else:
                self.warnings.append(f"{where} is not a setting and is ignored; `atlaso config get` lists them")
            return
        try:
            self.values[key], self.sources[key] = TABLE[key].parse(raw), source
        except ValueError as error:
            if key in _PRIVACY:
                self._fail_closed(f"{where} {error}")
                return
            self.values.pop(key, None)
            self.sources.pop(key, None)
            self.warnings.append(f"{where} {error}; the default is used")

    def _fail_closed(self, cause: str) -> None:
        self.privacy_fault = f"{cause}; nothing is captured or recalled until that is mended"
        self.warnings.append(self.privacy_fault)

    def _file_layers(self, tool: str | None) -> list[tuple[str, dict[str, object]]]:
        path = os.path.join(self.folder, "config.toml")
        try:
            general = _read_config(path)
        except FileNotFoundError:
            return []
        except (OSError, ValueError) as error:
            self._fail_closed(f"{path} cannot be read: {error}")
            return []
        if is_newer(general.pop("version", None)):
            self.warnings.append(f"{path} is from a newer atlaso, so some of it may be ignored; upgrade atlaso")
        sections = {name: general.pop(config_key(name), None) for name in TOOLS}
        own = sections.get(tool or "")
        own_entries = {config_key(key): raw for key, raw in own.items()} if isinstance(own, dict) else {}
        return [("config.toml", general), (f"config.toml [{tool}]", own_entries)]


for _name in WRITER_PROGRAMS:
    _row = Setting(_name, parsers.text, f"The path of `{_name}`, for the writer.")
    _row.__set_name__(Settings, f"{_name}_program")
    setattr(Settings, _row.key, _row)

TABLE: dict[str, Setting[Any]] = {key: row for key, row in vars(Settings).items() if isinstance(row, Setting)}


def data_folder(env: Mapping[str, str]) -> str:
    chosen = env.get("ATLASO_GLOBAL_PATH") or env.get("ATLASO_PATH") or "~/.atlaso"
    if chosen.startswith("~/"):
        chosen = paths.home(env) + chosen[1:]
    return os.path.abspath(os.path.expanduser(chosen))


def is_newer(config_version: object) -> bool:
    return str(config_version).isdecimal() and int(str(config_version)) > CONFIG_VERSION


def config_key(typed: str) -> str:
    """`Recall-Limit` and `ATLASO_RECALL_LIMIT` both name `recall_limit`."""
    return typed.strip().lower().replace("-", "_").removeprefix("atlaso_")


def _may_mean_privacy(key: str, raw: object) -> bool:
    """Says whether an unknown key is a misspelt privacy setting, or an unknown section that holds one."""
    from difflib import get_close_matches

    if isinstance(raw, dict):
        return "scrub" in key or any(_may_mean_privacy(config_key(name), entry) for name, entry in raw.items())
    return "scrub" in key or any(near in _PRIVACY for near in get_close_matches(key, TABLE, 1, 0.75))


def _read_config(path: str) -> dict[str, object]:
    with open(path, "rb") as file:
        text = files.decode(file.read())
    import tomllib  # only now: most people have no such file, and hooks would pay for the import

    return {config_key(key): raw for key, raw in tomllib.loads(text).items()}
