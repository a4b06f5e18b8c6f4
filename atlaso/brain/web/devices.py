"""Approving a device, and revoking it or one of its tools."""

from contextlib import suppress

from starlette.responses import Response

from atlaso.brain.accounts import codes, devices, limits
from atlaso.brain.accounts.address import public_base
from atlaso.brain.refusal import Refusal
from atlaso.brain.web.rendering import link
from atlaso.brain.web.visit import Visit, form, page, refused
from atlaso.errors import BadInput, NotFound


@page("/device")
def show_request(visit: Visit) -> Response:
    if not visit.field("user_code"):
        return visit.render("enter_code.html", problem=None)
    decision = codes.decided_by(visit.database, visit.field("user_code"), visit.user_id)
    if decision:
        asker, approved = decision
        return visit.render("decided.html", asker=asker, approved=approved)
    try:
        asker = _look_up(visit)
    except (NotFound, Refusal) as error:
        return refused(visit, error, "enter_code.html")
    found = devices.listing(visit.database, visit.user_id, even_removed=True)
    known = next((one for one in found if one["id"] == asker.device_id), None)
    revoked = [tool["tool"] for tool in known["tools"] if tool["revoked"]] if known else []
    code = codes.normal_code(visit.field("user_code"))
    return visit.render("approve.html", code=code, asker=asker, known=known, revoked=revoked)


@form("/device")
def decide(visit: Visit) -> Response:
    code = codes.normal_code(visit.field("user_code"))
    try:
        if not codes.decided_by(visit.database, code, visit.user_id):
            _look_up(visit)
            codes.decide(visit.database, code, visit.user_id, visit.field("decision") == "approve")
    except (NotFound, Refusal) as error:
        if not codes.decided_by(visit.database, code, visit.user_id):  # by the first half of a double click
            return refused(visit, error, "enter_code.html")
    return visit.go(link("/device", user_code=code, chose=visit.field("decision")))


@page("/devices")
def list_devices(visit: Visit) -> Response:
    found = devices.listing(visit.database, visit.user_id)
    return visit.render("devices.html", devices=found, server=public_base(visit.request))


@form("/devices/{id}/revoke")
def revoke_tool(visit: Visit) -> Response:
    with suppress(NotFound):
        tool = devices.tool_name(visit.field("tool"))
        is_done = devices.revoke_tool(visit.database, visit.user_id, visit.field("id"), tool)
        return visit.go_back("revoked" if is_done else "revoked-already")
    return visit.go_back("device-gone")


@form("/devices/{id}/sign-out")
def sign_out(visit: Visit) -> Response:
    with suppress(NotFound):
        is_done = devices.sign_out(visit.database, visit.user_id, visit.field("id"))
        return visit.go_back("signed-out" if is_done else "signed-out-already")
    return visit.go_back("device-gone")


@form("/devices/{id}/rename")
def rename(visit: Visit) -> Response:
    if not visit.field("label"):
        raise BadInput("the name is empty; give the device one")
    with suppress(NotFound):
        is_done = devices.rename(visit.database, visit.user_id, visit.field("id"), visit.field("label"))
        return visit.go_back("renamed" if is_done else "named-already")
    return visit.go_back("device-gone")


@form("/devices/{id}/remove")
def remove(visit: Visit) -> Response:
    with suppress(NotFound):
        has_revocations = devices.remove(visit.database, visit.user_id, visit.field("id"))
        return visit.go_back("removed-still-revoked" if has_revocations else "removed")
    return visit.go_back("device-gone")


def _look_up(visit: Visit) -> codes.Asker:
    limits.spend(visit.database, limits.CODE_GUESSES, visit.user_id)
    asker = codes.waiting(visit.database, visit.field("user_code"))
    limits.refund(visit.database, limits.CODE_GUESSES, visit.user_id)
    return asker
