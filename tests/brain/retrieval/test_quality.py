"""Floors under the figures of docs/benchmarks.md."""

import pytest

from benchmarks import recall
from benchmarks.retrieval_rig import Rig

# Of "hit" and "current first", by the set and whether there is an embedding model.
FLOORS = {
    ("coding", True): (0.6, 0.8),
    ("coding", False): (0.4, 0.45),
    (recall.HELD_OUT, True): (0.72, 0.52),
    (recall.HELD_OUT, False): (0.48, 0.2),
}


@pytest.fixture
def rig(shared_brain):
    return Rig(shared_brain.database, shared_brain.retrieval)


@pytest.mark.parametrize("name", ["coding", recall.HELD_OUT])
def test_recall_on_a_prompt(rig, name):
    figures = recall.figures(recall.answers(rig, name))
    hit, current_first = FLOORS[name, rig.retrieval.state()["state"] == "ready"]
    assert figures["hit"] >= hit, figures
    assert min(figures["silent"], figures["silent on strays"]) >= 0.9, figures
    assert figures["current first"] >= current_first, figures
    assert figures["leaks"] == 0, figures
    assert figures["characters"] <= 500, figures
