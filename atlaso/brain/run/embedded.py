"""The brain inside the daemon: no account, and no port until someone opens the viewer."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atlaso.brain.accounts import logins, users
from atlaso.brain.app import create_app
from atlaso.brain.config import Config
from atlaso.brain.db.database import open_database
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.run.in_process import InProcessTransport
from atlaso.errors import Unavailable
from atlaso.settings import Settings

if TYPE_CHECKING:
    from atlaso.brain.run.ports import ViewerPort


class EmbeddedBrain:
    def __init__(
        self,
        folder: str,
        model: str,
        injections: Callable[[], list[dict[str, Any]]],
        settings: Callable[[], Settings] | None = None,
        on_form: Callable[[], None] | None = None,
    ) -> None:
        self._database = open_database(os.path.join(folder, "brain", "brain.db"))
        self._retrieval = Retrieval(self._database, os.path.join(folder, "models"), model)
        self._app = create_app(
            self._database,
            self._retrieval,
            Config(embedded=True, injections=injections, settings=settings, on_form=on_form),
        )
        self._viewer: ViewerPort | None = None
        self._viewer_lock = threading.Lock()
        self._retrieval.start()
        self.transport = InProcessTransport(self._app)
        self._port_file = Path(folder, "brain", "viewer-port")
        if self._port_file.exists() and logins.any_open(self._database):  # so that open tabs go on working
            threading.Thread(target=self._open_viewer, name="open-viewer", daemon=True).start()

    @property
    def busy(self) -> bool:
        return self._retrieval.busy or (self._viewer is not None and self._viewer.in_use)

    def set_model(self, name: str) -> None:
        self._retrieval.set_model(name)

    def viewer_link(self) -> str:
        """Gives an address on loopback that opens the viewer once."""
        viewer = self._open_viewer()
        if viewer is None:
            raise Unavailable("this brain is stopping; try again shortly", 1)
        viewer.expect_visit()
        key = logins.new_link(self._database, users.local(self._database).id)
        return f"{viewer.url}/open?key={key}"

    def close(self) -> None:
        self._app.state.stopping.set()
        with self._viewer_lock:
            if self._viewer is not None:
                self._viewer.close()
                self._viewer = None
        self.transport.stop()
        self._retrieval.close()
        self._database.close()

    def _open_viewer(self) -> "ViewerPort | None":
        from atlaso.brain.run.ports import ViewerPort  # only now: uvicorn is slow to import

        with self._viewer_lock:
            if not self._viewer and not self._app.state.stopping.is_set():
                self._viewer = ViewerPort(self._app, self._last_port())
                with suppress(OSError):  # on a full disk, the viewer is the way to forget things
                    self._port_file.write_text(str(self._viewer.number), encoding="utf-8")
            return self._viewer

    def _last_port(self) -> int:
        try:
            return int(self._port_file.read_bytes()) & 0xFFFF
        except (OSError, ValueError):
            return 0
