"""Floors under the figures of benchmarks/gate.py."""

from statistics import mean

from atlaso.extractors.rules import classifier
from benchmarks.gate import coding_turns, figures, labelled_turns, literals_kept
from training.gate import EXAMPLES, SMALLEST_WEIGHT, load_examples, train

FLOORS = {"durable kept": 0.95, "chatter skipped": 0.90, "personal found": 0.85, "project contained": 0.98}


def test_turns_that_the_models_never_saw_are_judged_well():
    assert {name: value for name, value in figures(coding_turns()).items() if value < FLOORS[name]} == {}


def test_so_are_the_fresh_batches_in_more_languages():
    turns = [turn for path in EXAMPLES.glob("fresh*.txt") for turn in labelled_turns(path)]
    assert {name: value for name, value in figures(turns).items() if value < FLOORS[name]} == {}


def test_the_literals_that_later_questions_need_survive():
    assert mean(literals_kept().values()) >= 0.97


def test_the_shipped_weights_come_from_the_shipped_examples_and_cues():
    for model, fresh in train(load_examples()).items():
        shipped = classifier.weights(model)
        drift = max(abs(int(fresh.get(name, 0)) - int(shipped.get(name, 0))) for name in {*fresh, *shipped})
        # A weight at the edge of being dropped may round the other way on another processor.
        assert drift <= SMALLEST_WEIGHT + 1, "run python -m training.gate"
