"""Floors under the figures of benchmarks/gate.py."""

import pytest

from benchmarks.gate import coding_turns, figures, more_turns


@pytest.mark.parametrize(("turns", "kept", "personal"), [(coding_turns, 0.9, 0.85), (more_turns, 0.72, 0.75)])
def test_invented_turns_are_judged_well(turns, kept, personal):
    floors = {"durable kept": kept, "chatter skipped": 0.97, "personal found": personal, "project contained": 0.99}
    assert {name: value for name, value in figures(turns()).items() if value < floors[name]} == {}
