import random
import struct

import pytest

from atlaso.brain.retrieval.embedding import attention, token_table
from atlaso.brain.retrieval.embedding.download import find_model
from atlaso.brain.retrieval.embedding.encoder import Encoder
from atlaso.brain.retrieval.embedding.graph import Graph
from atlaso.settings.table import DEFAULT_MODEL


@pytest.fixture
def files(models_folder):
    return find_model(DEFAULT_MODEL, models_folder)


def test_the_default_model_loses_its_table_and_the_weights_that_were_joined(files):
    graph = Graph(files.weights.read_bytes())
    assert token_table.take_out(graph, files.weights) and attention.fuse(graph) == 6
    assert len(graph.encoded()) < files.weights.stat().st_size / 2


def test_the_vectors_are_those_of_the_model_as_published(files, monkeypatch):
    adapted = Encoder(files)
    monkeypatch.setattr(token_table, "take_out", lambda graph, path: None)
    whole, dice = Encoder(files), random.Random(1)
    words = ["the", "the", "pnpm", "Überraschung", "数据库", "x_y.z", "[PAD]", "～", "🙂", "9000"]
    for length in (0, 1, 2, 7, 40, 300):
        text = " ".join(dice.choices(words, k=length))
        # Not equal, since on another processor a sum in another order may round to the next of the 256 steps.
        assert adapted.embed(text, 160) @ whole.embed(text, 160) > 0.99, text
    assert adapted.fingerprint == whole.fingerprint


def test_a_model_that_reads_the_ids_elsewhere_too_keeps_its_table(files):
    """As RoBERTa does, to tell padding."""
    other = Graph(files.weights.read_bytes().replace(b"\x22\x05Shape", b"\x22\x05Equal"))
    assert token_table.take_out(other, files.weights) is None


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (struct.pack("<f", 32**0.5), struct.pack("<f", 8)),
        (b"attention_mask", b"position_skews"),
        (b"\x22\x03Div", b"\x22\x03Mul"),
        (b"MatMulInteger", b"MatMulUnknown"),
    ],
    ids=["another scale", "a bias that is no mask", "another operator", "other projections"],
)
def test_attention_of_another_shape_is_left_as_it_is(files, ours, theirs):
    assert attention.fuse(Graph(files.weights.read_bytes().replace(ours, theirs))) == 0
