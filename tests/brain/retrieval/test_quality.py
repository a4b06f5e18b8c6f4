"""Floors under the figures of docs/benchmarks.md."""

import pytest

from benchmarks import recall
from benchmarks.retrieval_rig import Rig


@pytest.fixture
def rig(shared_brain):
    return Rig(shared_brain.database, shared_brain.retrieval)


@pytest.mark.parametrize("name", ["coding", recall.HELD_OUT])
def test_recall_on_a_prompt(rig, name):
    figures = recall.figures(recall.answers(rig, name))
    with_model = rig.retrieval.state()["state"] == "ready"
    assert figures["hit"] >= (0.85 if with_model else 0.6), figures
    assert min(figures["silent"], figures["silent on strays"]) >= (0.8 if with_model else 0.75), figures
    assert figures["current first"] >= (0.9 if name == "coding" else 0.65 if with_model else 0.4), figures
    assert figures["leaks"] == 0, figures
    assert figures["characters"] <= 800, figures
