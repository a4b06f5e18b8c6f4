"""What a shell command is for, judged by its words."""

import re
from typing import Literal

Purpose = Literal["test", "lint", "build", "install", "run"]

# What only leads up to the program: a change of folder, variables, and programs that start another.
_LEAD = (
    r"(?:(?:cd|source|\.|export|nvm use) [^&;|]+&& ?|\w+=\S* |(?:sudo|time|env|timeout \S+|npx|bunx|uvx) "
    r"|(?:uv|poetry|pdm|pipenv|hatch|pixi|conda) run(?: (?:--with|--group|--extra|--project|-[en]) \S+| -\S+)* "
    r"|docker[ -]compose (?:run|exec)(?: -\S+)* \S+ |nix develop (?:-c|--command) |(?:ba)?sh (?!-)"
    r"|(?:bundle|pnpm|npm) exec |\S*python[\d.]* -m )*"
)
_TASK_RUNNER = (
    r"(?:npm|pnpm|yarn|bun|deno|make|just|mise|task|rake|cargo|go|dotnet|mvnw?|gradlew?|mix|swift|flutter|dart|zig|sbt"
    r"|composer|bazel|turbo|nx|rails|(?:php )?artisan|(?:python[\d.]* )?manage\.py)"
    r"(?: (?:--filter|-C|-w|--prefix|--workspace)[ =]\S+| -\S+| run| task| clean)* "
)
_TASKS: dict[Purpose, str] = {
    "test": r"(?::\w+)*:?test(?:s|[A-Z]\w+)?|spec|e2e|nextest|verify",
    "lint": r"lint|check|clippy|vet|type-?check|analyze",
    "build": r"(?::\w+)*:?(?:build|assemble\w*)|compile|package",
    "install": r"(?:install|ci|bootstrap|deps)(?=(?: -\S+)*$)",
    "run": r"dev|start|serve|server|runserver|bootRun",
}
_PROGRAMS: dict[Purpose, str] = {
    "test": r"pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|playwright test|cypress run|node --test"
    r"|(?:run[-_])?tests?\.sh",
    "lint": r"ruff check|flake8|pylint|mypy|pyright|eslint|biome (?:check|lint)|rubocop|golangci-lint|tsc .*--noEmit"
    r"|pre-commit run",
    "build": r"tsc|(?:vite|next|astro|docker|docker[ -]compose) build|cmake --build|ninja|xcodebuild|make(?: -j\d*)?$"
    r"|build\.sh",
    "install": r"uv sync|(?:poetry|bundle) install|pip3? install -[re]",
    "run": r"uvicorn|flask run|(?:cargo|go|dotnet) run|docker[ -]compose up",
}
_ALL_CHECKS = rf"(?:{_TASK_RUNNER})?(?:check|ci|verify|validate)(?:[:_-]all|\.sh)?(?: -\S+)*"
_NOT_ALL_CHECKS = ("cargo check", "deno check", "npm ci")
_LOOKUP = (
    r"(?:ls|cat|head|tail|less|wc|find|fd|tree|pwd|cd|echo|printf|[ef]?grep|rg|ag|sed -n|awk|which|type|command -v|stat"
    r"|file|du|df|ps|pgrep|lsof|diff|cmp|test|\[|sleep|nl|jq|date|env|true"
    r"|git (?:status|log|diff|show|grep|blame|branch|remote|ls-files|rev-parse|add)|gh \w+ (?:view|list))(?: |$)"
)
# Arguments that pick some of the tests or files, and the options whose values only look like those.
_TARGET = (
    r""" (?:(?:-k|-t|-g|-run|--grep|--filter|--tests|--testNamePattern|-Dtest)[ =](?:"[^"]*"|'[^']*'|\S+)"""
    r"|(?!-|\./\.\.\.)\S*(?:/|::|\.[A-Za-z])\S*)"
)
_WITH_A_PATH = r" (?:-[cfpr]|--(?:config\S*|project|rootdir|manifest-path|settings|ignore|env-file|require|cov)) \S+"


def core(command: str) -> str:
    """Gives the command without the pipes and redirections by which an agent reads its output."""
    return re.sub(
        r"(?: [12&]?>|\s?\|\|? ?(?:tail|head|tee|e?grep|rg|cat|wc|sed|true|echo)\b| ?; ?echo\b).*", "", command
    )


def program(command: str) -> str:
    """Gives the command from the name of the program that does its work."""
    name, space, rest = re.sub(f"^{_LEAD}", "", command).partition(" ")
    return name.rpartition("/")[2] + space + rest


def purpose(command: str) -> Purpose | None:
    called = program(command)
    if re.search(r" (?:--help|--version|-h|--collect-only)\b", called):
        return None
    is_script = re.match(rf"{_LEAD}\S*(?:scripts?|bin)/", command)
    for name, tasks in _TASKS.items():
        runner = f"(?:{_TASK_RUNNER})?" if is_script else _TASK_RUNNER
        if re.match(rf"(?:{runner}(?:{tasks})|{_PROGRAMS[name]})(?![\w.])", called):
            return name
    return None


def is_lookup(command: str) -> bool:
    """Says whether it only reads, so that its success or failure says nothing of the work."""
    return all(re.match(_LOOKUP, program(step.strip())) for step in re.split(r"&&|;", core(command)) if step.strip())


def general(command: str) -> str:
    """Gives the command for all the tests or files, where this one picks some."""
    if purpose(command) not in ("test", "lint"):
        return command
    called = program(command)
    name = re.match(rf"(?:{_TASK_RUNNER})?\S+", called)
    start = len(command) - len(called) + (name.end() if name else 0)
    arguments = re.sub(r"^ \w+", "", command[start:]) if called.startswith("cargo test") else command[start:]
    return command[:start] + re.sub(f"({_WITH_A_PATH})|{_TARGET}", r"\1", arguments).removesuffix(" --")


def way(command: str) -> str:
    """Gives what two commands share if they differ only in their options and targets."""
    return re.sub(r" -\S+", "", general(command))


def covers(passed: str, failed: str) -> bool:
    """Says whether one command's success shows that another's failure is over."""
    if passed == failed:
        return True
    runs_all_checks = re.fullmatch(_ALL_CHECKS, program(passed)) and not program(passed).startswith(_NOT_ALL_CHECKS)
    if runs_all_checks and purpose(failed) in ("test", "lint", "build"):
        return True
    if purpose(failed) == "build" and purpose(passed) == "test":
        return True
    if not purpose(passed) or purpose(passed) != purpose(failed):
        return False
    if purpose(passed) == "lint" and way(program(passed)) != way(program(failed)):
        return False  # linters look for different things
    return set(passed.split()) - set(general(passed).split()) <= set(failed.split())
