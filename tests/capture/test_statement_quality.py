"""Bounds on the figures of benchmarks/statements.py."""

from benchmarks.statements import figures, outcomes


def test_chatter_makes_no_note_and_a_projects_note_stays_there():
    found = figures(outcomes())
    assert found["chatter noted"] <= 0.02, found
    assert found["personal found"] >= 0.75 and found["project contained"] == 1, found
    assert found["lasting noted"] >= 0.1, found  # or making no note at all would pass
