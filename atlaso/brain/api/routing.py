"""What every memory route does before its own work: authenticate and limit."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from starlette.requests import Request

from atlaso.brain.accounts import Caller, authenticate
from atlaso.brain.memories import Memories
from atlaso.brain.worker_route import JsonRoute
from atlaso.records import CAPABILITIES_HEADER, KINDS, Kind, Record, needs

Reply = dict[str, Any]


class ApiCall(NamedTuple):
    request: Request
    caller: Caller

    @property
    def user_id(self) -> str:
        return self.caller.user_id

    @property
    def memories(self) -> Memories:
        service: Memories = self.request.app.state.memories
        return service

    @property
    def capabilities(self) -> set[str]:
        return set(self.request.headers.get(CAPABILITIES_HEADER, "").replace(",", " ").split())

    def readable(self, found: Iterable[Record]) -> list[Record]:
        """Without the records that this client would misread."""
        capabilities = self.capabilities
        return [record for record in found if needs({"kind": record["kind"]}) <= capabilities]

    def readable_kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if needs({"kind": kind}) <= self.capabilities]


class ApiRoute(JsonRoute):
    def admit(self, request: Request) -> ApiCall:
        caller = authenticate(request)
        request.app.state.rate_limit.charge(caller.user_id)
        return ApiCall(request, caller)
