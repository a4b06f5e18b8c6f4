"""The brain inside the daemon: no account, and no port until someone opens the viewer."""

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from atlaso.brain import web
from atlaso.brain.app import create_app
from atlaso.brain.config import Config
from atlaso.brain.db.database import open_database
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.run.in_process import InProcessTransport

if TYPE_CHECKING:
    from atlaso.brain.run.viewer_port import ViewerPort


class EmbeddedBrain:
    def __init__(self, folder: str, model: str, injections: Callable[[], list[dict[str, Any]]]) -> None:
        self._database = open_database(os.path.join(folder, "brain", "brain.db"))
        self._retrieval = Retrieval(self._database, os.path.join(folder, "models"), model)
        self._app = create_app(self._database, self._retrieval, Config(embedded=True, injections=injections))
        self._viewer: ViewerPort | None = None
        self._viewer_lock = threading.Lock()
        self._retrieval.start()
        self.transport = InProcessTransport(self._app)

    @property
    def busy(self) -> bool:
        return self._retrieval.busy or (self._viewer is not None and self._viewer.in_use)

    def set_model(self, name: str) -> None:
        self._retrieval.set_model(name)

    def viewer_link(self) -> str:
        """An address on loopback that opens the viewer once."""
        from atlaso.brain.run.viewer_port import ViewerPort  # only now: uvicorn is slow to import

        with self._viewer_lock:
            self._viewer = self._viewer or ViewerPort(self._app)
            return self._viewer.url + web.one_time_link_path(self._app)

    def close(self) -> None:
        self._app.state.stopping.set()
        with self._viewer_lock:
            if self._viewer is not None:
                self._viewer.close()
                self._viewer = None
        self.transport.stop()
        self._retrieval.close()
        self._database.close()
