import numpy as np
import pytest

from atlaso.brain.retrieval.index import signs


@pytest.mark.parametrize(("width", "compared"), [(1, 1), (8, 7), (126, 63), (127, 127), (384, 127)])
def test_the_most_alike_are_those_that_plain_counting_gives(width, compared, monkeypatch):
    monkeypatch.setattr(signs, "_BLOCK", 192)
    dice, held, vectors = np.random.default_rng(width), signs.Signs(width), np.empty((0, width), np.int8)
    for size in (1, 6, 1, 56, 128, 3, 500, 0, 73):
        held.extend(added := dice.integers(-127, 128, (size, width), np.int8))
        vectors, asked = np.vstack([vectors, added]), dice.integers(-127, 128, width, np.int8)
        strongest = np.argsort(abs(asked), kind="stable")[-compared:]
        agreeing = ((vectors > 0) == (asked > 0))[:, strongest].sum(axis=1)
        for allowed in (None, dice.random(len(vectors)) < 0.3):
            ranked = [at for at in np.argsort(agreeing, kind="stable") if allowed is None or allowed[at]]
            for count in (1, 20, 1_000):
                assert sorted(held.most_alike(asked, count, allowed)) == sorted(ranked[-count:])
