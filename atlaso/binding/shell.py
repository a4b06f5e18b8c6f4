"""Reads a script as a POSIX shell would, far enough to tell the commands that it runs from the text that it quotes."""

import re
from typing import NamedTuple

DEEPEST = 20  # substitutions and shells within each other
MOST_STEPS = 100_000  # about 20,000 words; a quoted text or a here-document is one step

_BLANKS = re.compile(r"(?:[ \t\r]|\\\r?\n)*+(?:#[^\n]*+)?")
_REDIRECTION = re.compile(r"\d*+(?:<<<|<<-?|[<>]&|>>|>\||<>|[<>](?!\())|&>>?")
_UNQUOTED = re.compile(r"""[^\s;&|()<>'"`$\\]++""")
_IN_QUOTES = re.compile(r"""[^"`$\\]++""")
_WINDOWS_PATH = re.compile(r"""(?:[A-Za-z]:|\.\.?)\\[^\s;&|()<>'"`$]*+""")
_VARIABLE = re.compile(r"\$(?:\{([^}]{0,200})\}|([A-Za-z_]\w*+))")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)\+?=(.*)", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`?", re.DOTALL)
_ESCAPED_QUOTES = re.compile(r"\$'((?:[^'\\]|\\.)*+)'?", re.DOTALL)
_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "!", "{", "}")
_LONGEST_VALUE = 2_000  # of a variable, so that one which doubles itself cannot grow without end
UNKNOWN = "\0"  # stands for what only running the script would tell


class TooComplex(Exception):
    """The script nests more than `DEEPEST` levels, or takes more than `MOST_STEPS` to read."""


class Command(NamedTuple):
    words: list[str]  # without quotes, leading variables and redirections
    input: list[str]  # its here-documents and here-strings


def commands(script: str, depth: int = 0) -> list[Command]:
    """Gives each simple command, those inside substitutions too. A script with a mistake is read as far as it goes."""
    reader = _Reader(script, [], {}, depth)
    reader.read_list(until_bracket=False)
    return [command for command in reader.found if command.words]


class _Reader:
    def __init__(self, script: str, found: list[Command], variables: dict[str, str], depth: int) -> None:
        self._script, self._depth = script, depth
        self._at = self._steps = 0
        self.found, self._variables = found, variables
        self._awaited: list[tuple[str, bool, Command]] = []  # here-documents: the last line, and whether it is quoted

    def read_list(self, *, until_bracket: bool) -> None:
        self._depth += 1
        if self._depth > DEEPEST:
            raise TooComplex
        command, brackets = Command([], []), 0
        while True:
            self._take(_BLANKS)
            sign = self._script[self._at : self._at + 1]
            redirection = self._take(_REDIRECTION)
            if redirection:
                self._redirect(redirection[0], command)
            elif sign and sign not in ";&|()\n":
                command.words.extend(self._word())
            elif sign == "(" and command.words and command.words[-1].endswith("="):
                self._skip_array()
            else:
                self._finish(command, is_a_definition=self._script.startswith("()", self._at))
                command = Command([], [])
                self._at += 1
                if sign == "\n":
                    self._read_here_documents()
                if not sign or (sign == ")" and until_bracket and not brackets):
                    break
                if sign in "()":
                    brackets = max(0, brackets + (1 if sign == "(" else -1))
        self._depth -= 1

    def _finish(self, command: Command, *, is_a_definition: bool) -> None:
        words, assigned = command.words, {}
        first = 0
        for word in words:
            assignment = _ASSIGNMENT.fullmatch(word)
            if assignment:
                assigned[assignment[1]] = assignment[2][:_LONGEST_VALUE]
            elif word not in (*_KEYWORDS, "export", "local", "readonly"):
                break
            first += 1
        del words[:first]
        if not words:  # before a command, they would hold for it alone, and not yet for its words
            self._variables.update(assigned)
        if not is_a_definition:
            self.found.append(command)

    def _redirect(self, operator: str, command: Command) -> None:
        self._take(_BLANKS)
        began = self._at
        target = " ".join(self._word())
        if operator.endswith("<<<"):
            command.input.append(target)
        elif "<<" in operator:
            self._awaited.append((target, self._script[began : self._at] != target, command))

    def _read_here_documents(self) -> None:
        for last_line, is_quoted, command in self._awaited:
            lines = []
            while self._at < len(self._script):
                line = self._up_to("\n")
                if line.strip() == last_line:
                    break
                lines.append(line)
            body = "\n".join(lines)
            command.input.append(body)
            if not is_quoted:
                _Reader(body, self.found, self._variables, self._depth)._expanded_text(until="")
        self._awaited = []

    def _skip_array(self) -> None:
        self._at += 1
        while self._at < len(self._script) and self._script[self._at] != ")":
            if not self._word():
                self._at += 1
        self._at += 1

    def _word(self) -> list[str]:
        """Gives several if it is a variable with spaces in it."""
        script, began, parts = self._script, self._at, []
        path = self._take(_WINDOWS_PATH)
        if path:
            parts.append(path[0])
        while self._at < len(script):
            sign, plain = script[self._at], self._take(_UNQUOTED)
            if plain:
                parts.append(plain[0])
            elif sign == "'":
                self._at += 1
                parts.append(self._up_to("'"))
            elif sign == '"':
                self._at += 1
                parts.append(self._expanded_text(until='"'))
            elif sign == "\\":
                parts.append(script[self._at + 1 : self._at + 2].strip("\n"))
                self._at += 2
            elif script.startswith("$'", self._at):
                quoted = self._take(_ESCAPED_QUOTES)
                parts.append(quoted[1].replace("\\n", "\n") if quoted else "")
            elif sign in "$`" or script.startswith(("<(", ">("), self._at):
                parts.append(self._expansion())
            elif sign.isspace() and sign not in " \t\r\n":
                parts.append(sign)
                self._at += 1
            else:
                break
        if _VARIABLE.fullmatch(script, began, self._at):
            return "".join(parts).split()
        return ["".join(parts)] if parts else []

    def _expanded_text(self, until: str) -> str:
        """Reads what is between double quotes, or a here-document."""
        script, parts = self._script, []
        while self._at < len(script):
            sign, plain = script[self._at], self._take(_IN_QUOTES)
            if plain:
                parts.append(plain[0])
            elif sign == "\\":
                escaped = script[self._at + 1 : self._at + 2]
                parts.append(escaped.strip("\n") if escaped in '"`$\\\n' else sign + escaped)
                self._at += 2
            elif sign == '"':
                self._at += 1
                if until:
                    break
            else:
                parts.append(self._expansion())
        return "".join(parts)

    def _expansion(self) -> str:
        if self._script.startswith("$((", self._at):  # arithmetic, in which << is no here-document
            self._up_to("))")
            return UNKNOWN
        if self._script.startswith(("$(", "<(", ">("), self._at):
            self._at += 2
            self.read_list(until_bracket=True)
            return UNKNOWN
        backticks = self._take(_BACKTICKS)
        if backticks:
            _Reader(backticks[1], self.found, self._variables, self._depth).read_list(until_bracket=False)
            return UNKNOWN
        variable = self._take(_VARIABLE)
        if variable:
            return self._variables.get(variable[1] or variable[2], UNKNOWN)
        self._at += 1
        return "$"

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise TooComplex
        found = pattern.match(self._script, self._at)
        if found:
            self._at = found.end()
        return found

    def _up_to(self, end: str) -> str:
        place = self._script.find(end, self._at)
        if place < 0:
            place = len(self._script)
        text, self._at = self._script[self._at : place], place + len(end)
        return text
