"""`atlaso doctor --live`."""

import time

from atlaso import hosts
from atlaso.cli.common import emit_json, say, settings, warn
from atlaso.errors import AtlasoError
from atlaso.hooks import live_test
from atlaso.store import Store

_POLL_SECONDS = 0.25
_MEANINGS = {
    "delivered": "delivered",
    "dropped": "not delivered: the hook answered, and the reply does not have its word",
    "no hook fired": "not tried: no hook fired there",
}


def run(tool: str, as_json: bool) -> None:
    title, minutes = hosts.load(tool).TITLE, live_test.SECONDS // 60
    ask = warn if as_json else say
    with Store(settings().folder) as store:
        live_test.begin(store.journal, tool)
        try:
            ask(f"Start a new chat in {title} and send this. Waiting for {minutes} minutes; Ctrl-C gives up.")
            ask(f"\n  {live_test.PROMPT}\n")
            deadline = time.monotonic() + live_test.SECONDS
            while (verdicts := live_test.verdicts(store.journal, tool)) is None:
                if time.monotonic() > deadline:
                    raise AtlasoError(f"no hook of {title} reported a reply; `atlaso doctor` may say why")
                time.sleep(_POLL_SECONDS)
        finally:
            live_test.end(store.journal, tool)
    if as_json:
        emit_json({"tool": tool, "paths": verdicts})
    for path, verdict in () if as_json else verdicts.items():
        say(f"  {path:14}  {_MEANINGS[verdict]}")
    if "delivered" not in verdicts.values():
        raise AtlasoError(f"no hook's context reached the model in {title}, so it has notes only through MCP")
