"""What commands, MCP tools and `atlaso.Client` can ask of the daemon."""

from collections.abc import Callable
from typing import Any

from atlaso.daemon.operations import reading, upkeep, writing
from atlaso.daemon.operations.request import Request
from atlaso.daemon.runtime import Runtime

_OPERATIONS: dict[str, Callable[..., object]] = {
    function.__name__: function
    for function in (
        *(reading.recall, reading.recent, reading.search, reading.get, reading.timeline, reading.reflect),
        *(reading.stats, reading.projects, writing.remember, writing.edit, writing.forget, writing.cleanup),
        *(upkeep.sync, upkeep.flush, upkeep.warm_up, upkeep.health, upkeep.round_trip_check),
        *(upkeep.connect_embedded, upkeep.gather_embedded, upkeep.viewer_link, upkeep.status, upkeep.offers_made),
    )
}


def run(runtime: Runtime, env: dict[str, str], message: dict[str, Any]) -> object:
    request = Request(runtime, env, message.get("tool"), message.get("project"))
    return _OPERATIONS[message["operation"]](request, **message["arguments"])
