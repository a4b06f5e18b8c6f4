"""Operations on what is shared with teams. Each needs the brain, which alone knows who may do what."""

from contextlib import suppress

from atlaso.daemon.operations.request import Request
from atlaso.errors import AtlasoError, BadInput
from atlaso.records.shares import Share
from atlaso.sync.api import BrainApi, Fields


def teams(request: Request) -> list[Fields]:
    return _brain(request).teams()


def shares(request: Request) -> list[Share]:
    """Gives none if the brain cannot tell, since they only add to the report of some other change."""
    if not request.account.embedded:
        with suppress(AtlasoError):
            return request.brain().shares()
    return []


def share(request: Request, ids: list[str], team: str) -> dict[str, str]:
    return _brain(request).share(team, request.full_ids(ids))


def share_automatically(request: Request, team: str, on: bool) -> str:
    """Gives the project."""
    _brain(request).share_automatically(team, request.project, on)
    return request.project


def unshare(request: Request, ids: list[str], team: str | None) -> dict[str, bool]:
    """Whether each was shared, by its whole id."""
    brain, ids = _brain(request), request.full_ids(ids)
    return _outcome(request, ids, brain.unshare(ids, team))


def hide(request: Request, ids: list[str], on: bool) -> dict[str, bool]:
    """Whether each is a team's note, by its id."""
    brain, ids = _brain(request), request.full_ids(ids)
    return _outcome(request, ids, brain.hide(ids, on))


def _brain(request: Request) -> BrainApi:
    if request.account.embedded:
        raise BadInput("teams need a brain that several people use; see `atlaso serve` and `atlaso connect`")
    request.catch_up()  # the note may be a moment old
    return request.brain(timeout=60)


def _outcome(request: Request, ids: list[str], done: list[str]) -> dict[str, bool]:
    request.sync_once()
    return {id_: any(whole.startswith(id_) for whole in done) for id_ in ids}
