"""`atlaso scrub`."""

import sys

from atlaso import capture, parsers
from atlaso.cli.common import settings


def scrub() -> None:
    """Copy stdin to stdout without its secrets, to see what would be stored."""
    content = sys.stdin.buffer.read()
    encoding = parsers.encoding_of(content)
    text = content.decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace")
    sys.stdout.buffer.write(capture.scrub(text, settings().scrub_patterns).encode(errors="surrogateescape"))
