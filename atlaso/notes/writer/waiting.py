"""The chats that no background model reads, and that so wait for the agent in a chat. Hooks load this module."""

from atlaso.notes.writer import choice
from atlaso.settings import Settings


def tools_left_to_the_agent(settings: Settings) -> list[str]:
    with_a_model = choice.by_tool(settings)
    return [tool for tool in choice.allowed_tools(settings) if tool not in with_a_model]
