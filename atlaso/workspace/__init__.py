"""The folder that a chat works in. Standard library only."""
