"""Every command. Its module is imported only when it runs."""

from importlib import import_module

from atlaso.cli.declaring import Function, Group

# Help panel -> command -> "module:attribute". The attribute is a function, or a `Group`.
COMMANDS = {
    "Set up": {
        "setup": "setup:setup",
        "uninstall": "setup:uninstall",
        "status": "status:status",
        "doctor": "doctor:doctor",
        "config": "config:app",
    },
    "Use the memory": {
        "remember": "memories:remember",
        "recall": "memories:recall",
        "recent": "memories:recent",
        "search": "history:search",
        "show": "history:show",
        "sessions": "history:sessions",
        "edit": "memories:edit",
        "forget": "memories:forget",
        "mentions": "mentions:mentions",
        "handoff": "handoff:handoff",
        "review": "review:review",
        "tidy": "tidy:tidy",
        "why": "why:why",
        "pin": "rules:pin",
        "unpin": "rules:unpin",
        "rules": "rules:app",
        "ui": "daemon:ui",
        "pause": "pause:pause",
        "resume": "pause:resume",
    },
    "Own your data": {
        "sync": "daemon:sync",
        "export": "transfer:export",
        "import": "transfer:import_",
        "stats": "housekeeping:stats",
        "projects": "projects:app",
        "cleanup": "housekeeping:cleanup",
        "scrub": "scrub:scrub",
    },
    "A remote brain": {
        "connect": "account:connect",
        "disconnect": "account:disconnect",
        "revoke": "account:revoke",
        "serve": "serve:serve",
        "admin": "admin:app",
    },
    "A team": {"share": "teams:share", "unshare": "teams:unshare", "hide": "teams:hide", "teams": "teams:teams"},
    "Background": {"start": "daemon:start", "stop": "daemon:stop", "restart": "daemon:restart", "mcp": "mcp:mcp"},
}
PLACES = {name: place for commands in COMMANDS.values() for name, place in commands.items()}


def load(name: str) -> Function | Group:
    module, attribute = PLACES[name].split(":")
    command: Function | Group = getattr(import_module(f"atlaso.cli.{module}"), attribute)
    return command
