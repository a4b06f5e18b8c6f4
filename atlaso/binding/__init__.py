"""Binding rules: what one is, and which commands and edits it stops. The brain and the hooks both use this."""

from atlaso.records import Fields


def is_binding(record: Fields) -> bool:
    """A team's rule never binds by itself. A member who accepts it gets a rule of their own."""
    is_own_rule = record["kind"] == "rule" and not record.get("team") and not record.get("replaced_by")
    return is_own_rule and bool(record.get("blocks") or record.get("protects"))
