"""What every memory route does before its own work: authenticate and limit."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from starlette.requests import Request

from atlaso.brain.accounts import Caller, authenticate
from atlaso.brain.memories import Memories
from atlaso.brain.refusal import Refusal
from atlaso.brain.worker_route import JsonRoute
from atlaso.errors import BadInput
from atlaso.records import KINDS, PROTOCOL, PROTOCOL_HEADER, Kind, Record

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
    def is_core(self) -> bool:
        """A request that states no protocol speaks the core one, which has no episodes."""
        return not self.request.headers.get(PROTOCOL_HEADER, "").strip()

    def readable_kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if kind != "episode" or not self.is_core]

    def readable(self, found: Iterable[Record]) -> list[Record]:
        kinds = self.readable_kinds()
        return [record for record in found if record["kind"] in kinds]


class AnyProtocolRoute(JsonRoute):
    def admit(self, request: Request) -> ApiCall:
        caller = authenticate(request)
        request.app.state.rate_limit.charge(caller.user_id)
        return ApiCall(request, caller)


class ApiRoute(AnyProtocolRoute):
    def admit(self, request: Request) -> ApiCall:
        call = super().admit(request)
        require_protocol(request)
        return call


def require_protocol(request: Request) -> None:
    """Refuses a client that would misread this brain. The refusal is no verdict, so the client keeps what it has."""
    stated = request.headers.get(PROTOCOL_HEADER, "").strip()
    if stated in ("", str(PROTOCOL)):
        return
    if not re.fullmatch("[1-9][0-9]{0,8}", stated):
        raise BadInput(f"{PROTOCOL_HEADER} is not a protocol's number; this brain speaks {PROTOCOL}")
    older_side = "on the brain's machine" if int(stated) > PROTOCOL else "on this device"
    message = f"the client speaks protocol {stated} and the brain {PROTOCOL}; upgrade atlaso {older_side}"
    raise Refusal(409, "protocol_mismatch", message)
