"""The replay behind the figures on real chats, on an invented one."""

from collections import defaultdict

from benchmarks import real_chats
from benchmarks.specstory import Turn

TURNS = [
    Turn("t1", "s1", "", "We always keep money in Decimal, never in float.", "Understood.", ["cart.py"]),
    Turn("t2", "s2", "", "add a discount to the cart's money total", "Added."),
    Turn("t3", "s2", "", "continue", "Done."),
]
FACT = {"turn": "t1", "kind": "convention", "fact": "Money is kept in Decimal.", "keys": ["money", "decimal"]}


def test_a_convention_is_noted_and_briefed_and_a_go_ahead_gets_nothing():
    samples = defaultdict(list)
    run = real_chats.replay(TURNS, {"ATLASO_EMBEDDING_MODEL": "none"})
    real_chats.score(run, [FACT], {"t2": ["t1"], "t3": []}, samples)
    assert [samples[name] for name in ("precision", "briefed", "hit", "silent")] == [[True]] * 4
