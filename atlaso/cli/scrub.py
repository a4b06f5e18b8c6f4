"""`atlaso scrub`."""

import sys

from atlaso import capture
from atlaso.cli.common import settings
from atlaso.system import files


def scrub() -> None:
    """Copy stdin to stdout without its secrets, to see what would be stored."""
    content = sys.stdin.buffer.read()
    encoding = files.encoding_of(content)
    text = content.decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace")
    settings().require_privacy()
    sys.stdout.buffer.write(capture.scrub(text, settings().scrub_patterns).encode(errors="surrogateescape"))
