"""What users can set, and how their values are read."""

from atlaso.settings.table import Settings

__all__ = ["Settings"]
