"""Which project a turn belongs to, in a window that holds several: the one whose files it worked on.

A turn that worked in several roots, or in none, is filed under the window's own key. Only a window with the same
projects is given that, so no project learns of another's work.
"""

from collections.abc import Iterable, Sequence

from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.store import Store
from atlaso.store.sessions import CaptureSettings, Session, WindowRoot
from atlaso.store.turns import Turn
from atlaso.system import paths
from atlaso.workspace.project import Site, package_of, site_at

_READ, _EDITED = 1, 2


def placed(settings: CaptureSettings, site: Site, workspace: str) -> CaptureSettings:
    """Gives the settings with the root, the branch and the package of a folder."""
    root, repository, _ = site
    branch = repository.branch() if repository else None
    return settings._replace(
        root=root,
        branch=valid_unicode(branch or ""),
        on_side_branch=bool(repository and branch and repository.is_side_branch(branch)),
        package="" if workspace == root else valid_unicode(package_of(root, paths.real(workspace)) or ""),
    )


def under(settings: CaptureSettings, place: WindowRoot) -> CaptureSettings:
    """Gives the same window's settings for one of its entries."""
    others = tuple(dict.fromkeys(each.project for each in settings.window if each.project != place.project))
    settings = settings._replace(project=place.project, bank=place.bank, other_projects=others, filed_by=0)
    if place.root:
        return placed(settings, site_at(place.root), place.root)
    return settings._replace(root="", branch="", on_side_branch=False, package="")


def of_whole(settings: CaptureSettings) -> CaptureSettings:
    return under(settings, settings.window[-1]) if settings.window else settings


def after_work(settings: CaptureSettings, edited: Iterable[str], read: Iterable[str]) -> CaptureSettings:
    """Gives a turn's settings once it has touched these files too. An edit counts for more than any reading."""
    for weight, files in ((_READ, read), (_EDITED, edited)):
        for place in _roots_of(settings.window, files):
            if weight > settings.filed_by:
                settings = under(settings, place)._replace(filed_by=weight)
            elif weight == settings.filed_by and place.project != settings.project:
                settings = of_whole(settings)._replace(filed_by=weight)
    return settings


def of_action(turn: CaptureSettings, edited: Sequence[str], named: Sequence[str]) -> CaptureSettings:
    """Gives the settings of one action. It is sent at once, so it cannot wait to see where the turn ends up."""
    own = after_work(of_whole(turn), edited, named)
    return turn if not own.filed_by and turn.filed_by == _EDITED else own


def refile(store: Store, session: Session, turn: Turn, edited: Iterable[str], read: Iterable[str]) -> CaptureSettings:
    """Moves the turn if these files decide so. The chat, and so its summary, follows the last turn that has a root."""
    settings = after_work(turn.settings, edited, read)
    if settings != turn.settings and not turn.is_erased:
        store.sessions.refile_turn(turn.pk, settings)
        store.sessions.refile(session, store.sessions.last_settings_with_root(session) or of_whole(settings))
    return settings


def _roots_of(window: Sequence[WindowRoot], files: Iterable[str]) -> list[WindowRoot]:
    """One root may lie in another, and a file then belongs to the inner one."""
    roots = sorted((each for each in window if each.root), key=lambda each: -len(each.root))
    found = []
    for file in files:
        found += [each for each in roots if _holds(each.root, file)][:1]
    return list(dict.fromkeys(found))


def _holds(root: str, file: str) -> bool:
    try:
        return paths.real(file) == root or paths.is_inside(file, root)
    except ValueError:  # no file can have this name
        return False
