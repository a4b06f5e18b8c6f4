"""One model call through a host's own program, on its stored login, as that host's `Headless` row describes it."""

import getpass
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from atlaso import hosts
from atlaso.errors import Unavailable
from atlaso.hosts.base import headless
from atlaso.hosts.base.payload import Env
from atlaso.notes.writer.calls import BadAnswer, ModelCall, Reply
from atlaso.records import one_line
from atlaso.settings import Settings
from atlaso.system import files, processes

MOST_PRINTED = 16_000_000  # bytes; some programs print an event for each token
MOST_ANSWER = 200_000  # characters
_GRACE_SECONDS, _TIDY_SECONDS = 3, 30
# A program reads the file that `@path` names before any model is asked, so it is sent the small form of that sign.
_SMALL_FORMS = {"@": "\N{SMALL COMMERCIAL AT}", "$": "\N{SMALL DOLLAR SIGN}"}
_running: set[subprocess.Popen[bytes]] = set()
_folders_in_use: set[str] = set()


class _Output(NamedTuple):
    status: int
    printed: str
    log: str


class _FailedRun(Unavailable):
    """The program ran, and reported a failure before it had spent anything."""


def rows() -> dict[str, headless.Headless]:
    """Gives the rows of all hosts that have one, by the name of the program."""
    return {host.HEADLESS.PROGRAM: host.HEADLESS for host in hosts.every() if host.HEADLESS}


def path_setting(name: str) -> str:
    return f"{name}_program"


def locate(name: str, settings: Settings) -> str:
    """Gives the program's path. Raises `Unavailable`, with the reason, if it cannot be used now."""
    wanted: str = getattr(settings, path_setting(name))
    if not (path := shutil.which(os.path.expanduser(wanted))):
        remedy = f"install it, or give its path with `atlaso config set {path_setting(name)} PATH`"
        raise Unavailable(f"{wanted} was not found; {remedy}")
    if obstacle := rows()[name].obstacle(processes.machine_variables()):
        raise Unavailable(obstacle)
    return os.path.abspath(path)


def models(name: str, settings: Settings) -> Sequence[str]:
    """Gives the models to ask, in order. An empty name leaves the choice to the program."""
    if settings.writer_model:
        return [settings.writer_model]
    if not (found := rows()[name].models(processes.machine_variables())):
        raise Unavailable(f"{name} names no model in its settings; set one there, or `atlaso config set writer_model`")
    return found


def ask(name: str, settings: Settings, call: ModelCall) -> Reply:
    """All that this runs, a second model included, shares one `writer_timeout_seconds`."""
    program = _Program(name, settings)
    *cheaper, last = models(name, settings)
    for model in cheaper:
        try:
            return program.ask(model, call)
        except _FailedRun as refusal:
            if not _lacks_model(str(refusal).lower(), model.lower()):
                raise
    return program.ask(last, call)


def end_all() -> None:
    """Ends every call before the process exits. Each gets a moment to remove the chat that its program saved."""
    for process in _running.copy():
        _end(process)
    deadline = time.monotonic() + _GRACE_SECONDS
    while _folders_in_use and time.monotonic() < deadline:
        time.sleep(0.02)
    for process in _running.copy():
        processes.end_tree(process.pid, force=True)
    for folder in _folders_in_use.copy():
        shutil.rmtree(folder, ignore_errors=True)


class _Program:
    def __init__(self, name: str, settings: Settings) -> None:
        self._row, self._path, self._seconds = rows()[name], locate(name, settings), settings.writer_timeout_seconds
        self._deadline = time.monotonic() + self._seconds
        self._parent = Path(settings.folder, "writer")
        self.env = processes.machine_variables() | {"ATLASO_DISABLED": "1"}
        # Its own folder comes first, since an npm launcher needs the `node` beside it.
        self.env["PATH"] = os.pathsep.join([os.path.dirname(self._path), self.env.get("PATH", os.defpath)])
        with suppress(KeyError, OSError):  # a container's user may have no name
            self.env.setdefault("USER", getpass.getuser())  # Claude Code finds its login in the Keychain by it
        if bus := settings.env.get("DBUS_SESSION_BUS_ADDRESS"):  # the way to a login in the keyring
            self.env["DBUS_SESSION_BUS_ADDRESS"] = bus

    def ask(self, model: str, call: ModelCall) -> Reply:
        output, answer = self._run_model(model, call)
        if output.status or answer.error:
            failure = _failure(output, answer.error)
            has_spent_quota = answer.tokens or output.status in self._row.BAD_ANSWER_CODES
            raise BadAnswer(failure) if has_spent_quota else _FailedRun(failure)
        text = answer.text
        if not text.strip():
            raise BadAnswer("its answer held no text")
        if len(text) > MOST_ANSWER:
            raise BadAnswer(f"its answer has more than {MOST_ANSWER:,} characters")
        for sign in self._row.MENTION_SIGNS:  # as it is, or escaped as in JSON
            text = re.sub(rf"(?i){_SMALL_FORMS[sign]}|\\u{ord(_SMALL_FORMS[sign]):04x}", sign, text)
        return Reply(text, answer.tokens or call.tokens(text))

    def _run_model(self, model: str, call: ModelCall) -> tuple[_Output, headless.ProgramAnswer]:
        prompt = f"The data:\n{call.data}"  # which never comes first, where a `/` or a `!` would make it a command
        if not self._row.READS_INSTRUCTIONS:
            prompt = f"{call.instructions}\n\n{prompt}"
        for sign in self._row.MENTION_SIGNS:
            prompt = prompt.replace(sign, _SMALL_FORMS[sign])
        schema = json.dumps(call.schema)
        with self._scratch_folder() as folder:
            asked = headless.ProgramRequest(model, schema, folder, self.env, lambda words: self._query(words, folder))
            command = self._row.command(asked)
            contents = {headless.INSTRUCTIONS_FILE: call.instructions, headless.SCHEMA_FILE: schema, **command.files}
            for name, content in contents.items():
                files.write(os.path.join(folder, name), content)
            try:
                output = self._run(command.arguments, folder, command.env, self._deadline, prompt)
            finally:
                if command.afterwards:  # it has time of its own, since the call may have run out of it
                    with suppress(Unavailable):  # the call may have failed before it saved anything
                        self._run(command.afterwards, folder, command.env, time.monotonic() + _TIDY_SECONDS)
                if command.leftovers:
                    parent, pattern = command.leftovers
                    for saved in Path(parent).glob(pattern):
                        shutil.rmtree(saved, ignore_errors=True)
            return output, self._row.answer(output.printed, folder)

    @contextmanager
    def _scratch_folder(self) -> Iterator[str]:
        """The program runs here, so that no project's settings apply. What a killed daemon left is removed too."""
        files.make_folder(str(self._parent))
        for old in self._parent.glob(f"{headless.SCRATCH_PREFIX}*"):
            with suppress(FileNotFoundError):
                if old.stat().st_mtime < time.time() - self._seconds - 2 * _TIDY_SECONDS:
                    shutil.rmtree(old, ignore_errors=True)
        folder = str(self._parent / f"{headless.SCRATCH_PREFIX}{os.urandom(6).hex()}")
        files.make_folder(folder)
        _folders_in_use.add(folder)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            _folders_in_use.discard(folder)

    def _query(self, arguments: Sequence[str], folder: str) -> str:
        """Gives what a run that asks no model prints."""
        try:
            output = self._run(arguments, folder, {}, self._deadline)
        except BadAnswer as failure:
            raise Unavailable(str(failure)) from None
        if output.status:
            raise Unavailable(_failure(output))
        return output.printed

    def _run(self, arguments: Sequence[str], folder: str, env: Env, deadline: float, stdin: str = "") -> _Output:
        with (
            tempfile.TemporaryFile(dir=folder) as source,  # not pipes, which a child that it leaves would hold open
            tempfile.TemporaryFile(dir=folder) as output,
            tempfile.TemporaryFile(dir=folder) as errors,
        ):
            source.write(stdin.encode(errors="replace"))
            source.seek(0)
            try:
                process = subprocess.Popen(
                    [self._path, *arguments],
                    stdin=source,
                    stdout=output,
                    stderr=errors,
                    cwd=folder,
                    env={**self.env, "PWD": folder, **env},
                    start_new_session=True,
                    creationflags=processes.NO_WINDOW,
                )
            except OSError as error:
                raise Unavailable(f"{self._path} cannot be run: {error.strerror}") from None
            _running.add(process)
            try:
                self._wait(process, (output, errors), deadline)
            finally:
                _end(process)
                _running.discard(process)
            return _Output(process.returncode, _text_of(output), _text_of(errors))

    def _wait(self, process: subprocess.Popen[bytes], streams: Sequence[IO[bytes]], deadline: float) -> None:
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
            if sum(os.fstat(stream.fileno()).st_size for stream in streams) > MOST_PRINTED:
                raise BadAnswer(f"it printed more than {MOST_PRINTED:,} bytes")
            if process.returncode is not None:
                return
            if time.monotonic() > deadline:
                raise BadAnswer(f"it gave no answer in {self._seconds} seconds")


def _lacks_model(refusal: str, model: str) -> bool:
    """Says whether the user's provider or plan lacks it. A passing fault is no reason to ask a dearer one."""
    is_named = model in refusal or re.search(r"model|deployment|\b404\b", refusal)
    return bool(is_named) and not re.search(r"limit|quota|overloaded|capacity|\b(?:429|5\d\d)\b", refusal)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Asks the program first, so that it can end what it started elsewhere. What it left running is killed."""
    if process.poll() is None:
        processes.end_tree(process.pid, force=False)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
    processes.end_tree(process.pid, force=True)
    process.wait()


def _text_of(stream: IO[bytes]) -> str:
    stream.seek(0)
    return stream.read(MOST_PRINTED).decode(errors="replace").strip()


def _failure(output: _Output, reported: str = "") -> str:
    """Names the cause: what the program reported as one, or else the likeliest line of what it printed."""
    text = output.log or output.printed
    messages = re.findall(r'"message": ?"((?:[^"\\]|\\.)+)', text)
    lines = text.splitlines()
    errors = [line for line in lines if line.lower().startswith(("error", "invalid"))]
    cause = reported or (messages or errors or lines or [f"exit code {output.status}"])[-1]
    return f"it failed: {one_line(cause)[:300]}"
