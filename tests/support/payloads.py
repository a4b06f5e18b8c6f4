"""The recorded hook payloads."""

import json
from pathlib import Path

PAYLOADS = Path(__file__).parent.parent / "payloads"


def recorded(folder, name, **changes):
    return json.loads((PAYLOADS / folder / f"{name}.json").read_text(encoding="utf-8")) | changes
