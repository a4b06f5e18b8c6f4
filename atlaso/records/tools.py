"""The names of the tools: one for each module in `atlaso/hosts`, so that adding a file there adds a tool."""

import os

_MODULES = os.listdir(os.path.join(os.path.dirname(os.path.dirname(__file__)), "hosts"))
_NAMES = {module.removesuffix(".py") for module in _MODULES} - {"base", "assets"}

TOOLS = tuple(sorted(name.replace("_", "-") for name in _NAMES if name.isidentifier() and name[0] != "_"))
