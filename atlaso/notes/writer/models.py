"""The session writer's model: a tool's own program, or the server at `llm_url`."""

from atlaso.credentials.vault import Vault
from atlaso.notes.writer import endpoint, programs
from atlaso.notes.writer.calls import ModelCall, Reply, answer_tokens
from atlaso.settings import Settings

MOST_CONTEXT = 32_000  # tokens; a model misses more in a longer input


class WriterModel:
    def __init__(self, name: str, settings: Settings, vault: Vault) -> None:
        """`name` is a value of `choice.by_tool`."""
        self._name, self._settings, self._vault = name, settings, vault
        self.title = settings.llm_url or name if name == "llm" else name
        self.context = min(settings.llm_context, MOST_CONTEXT) if name == "llm" else MOST_CONTEXT

    def ask(self, call: ModelCall) -> Reply:
        """Raises `BadAnswer` if quota was spent for nothing, and `Unavailable` if the model cannot be used for now."""
        settings = self._settings
        if self._name != "llm":
            return programs.ask(self._name, settings, call)
        room = answer_tokens(self.context)
        return endpoint.complete(settings, self._vault, call, room, settings.writer_timeout_seconds)
