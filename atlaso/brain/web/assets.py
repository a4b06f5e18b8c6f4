"""The style sheets, the script and the icon."""

from starlette.responses import Response

from atlaso.brain.web.rendering import static_files
from atlaso.brain.web.visit import Visit, page
from atlaso.errors import NotFound

TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@page("/static/{name}", public=True)
def asset(visit: Visit) -> Response:
    if (content := static_files().get(name := visit.field("name"))) is None:
        raise NotFound("there is no such file; check the address")
    # Pages ask for these with a checksum in the address.
    kept = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(content, headers=kept, media_type=TYPES.get(name.rpartition(".")[2]))
