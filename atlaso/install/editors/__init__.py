"""Edits to config files that leave every other character as it was."""
