import random

import numpy as np
import pytest

from atlaso.brain.retrieval.embedding import token_table
from atlaso.brain.retrieval.embedding.download import find_model
from atlaso.brain.retrieval.embedding.encoder import Encoder
from atlaso.settings.table import DEFAULT_MODEL


@pytest.fixture
def files(models_folder):
    return find_model(DEFAULT_MODEL, models_folder)


def test_the_vectors_are_those_of_the_whole_model(files, monkeypatch):
    assert len(token_table.split(files.weights)[0]) < files.weights.stat().st_size / 2
    apart = Encoder(files)
    monkeypatch.setattr(token_table, "split", lambda path: None)
    whole, dice = Encoder(files), random.Random(1)
    words = ["the", "the", "pnpm", "Überraschung", "数据库", "x_y.z", "[PAD]", "～", "🙂", "9000"]
    for length in (0, 1, 2, 7, 40, 300):
        text = " ".join(dice.choices(words, k=length))
        assert np.array_equal(apart.embed(text, 160), whole.embed(text, 160)), text
    assert apart.fingerprint == whole.fingerprint


def test_a_model_that_reads_the_ids_elsewhere_too_is_left_whole(files, tmp_path):
    """As RoBERTa does, to tell padding."""
    other = tmp_path / "model.onnx"
    other.write_bytes(files.weights.read_bytes().replace(b"\x22\x05Shape", b"\x22\x05Equal"))
    assert token_table.split(other) is None
