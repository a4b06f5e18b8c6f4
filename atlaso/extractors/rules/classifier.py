"""Three small linear models that score a sentence. training/gate.py writes their weights."""

from functools import cache
from itertools import combinations, pairwise
from typing import Literal

from atlaso.extractors.rules.cues import Reading, read, read_data
from atlaso.extractors.rules.sentences import Sentence

Model = Literal["lasting", "finding", "personal"]
Features = dict[str, float]

# A feature with a small value needs much evidence to matter, so kinds of wording count for more than single words.
KIND, PAIR, PATTERN, WORD, CONTEXT = 0.7, 0.3, 0.45, 0.3, 0.3
USUAL_WORDS = 14


def score(model: Model, found: Features) -> float:
    """The log-odds that the sentence is what the model looks for."""
    table = weights(model)
    return sum(value * int(table[name]) for name, value in found.items() if name in table) / 100


@cache
def weights(model: Model) -> dict[str, str]:
    """In hundredths, and left as text: few of them are ever looked up."""
    cells = read_data(f"{model}.tsv").rstrip().replace("\n", "\t").split("\t")
    return dict(zip(cells[::2], cells[1::2], strict=True))


def message_features(sentences: list[Sentence], prompt_traits: frozenset[str] = frozenset()) -> list[Features]:
    """Each sentence's own features, with those of its neighbours and, in a reply, of the prompt."""
    readings = [read(sentence.text) for sentence in sentences]
    rows = []
    for place, (sentence, reading) in enumerate(zip(sentences, readings, strict=True)):
        found = features(reading, sentence.asks)
        for side, other in (("before", place - 1), ("after", place + 1)):
            if 0 <= other < len(sentences) and sentences[other].paragraph == sentence.paragraph:
                found |= {f"{side}:{kind}": CONTEXT for kind in readings[other].kinds}
        if place and readings[place - 1].opens_with("task", "please", "wish"):  # "Write a parser. It must be fast."
            found |= {f"details:{tag}": KIND for tag in ("", *reading.tags[:1])}
        found |= {f"kind:{kind}": KIND for kind in read(sentence.lead).kinds & {"cause", "rule", "decided", "trap"}}
        found |= {f"prompt:{trait}": KIND for trait in prompt_traits}
        rows.append(found)
    return rows


def features(reading: Reading, asks: bool) -> Features:
    words, tags = reading.words, reading.tags
    damping = min(1.0, (USUAL_WORDS / max(len(words), 1)) ** 0.5)  # or a long sentence would outvote its own cues
    kinds = sorted(reading.kinds | {tag for tag in tags if tag in ("<name>", "<literal>", "<code>", "<number>")})
    found = {"bias": KIND, f"length:{min(len(tags) // 3, 7)}": KIND}
    if asks:
        found["question"] = 2 * KIND
    found |= {f"kind:{kind}": KIND for kind in kinds}
    found |= {f"{one}&{other}": PAIR * damping for one, other in combinations(kinds, 2)}
    found |= {f"{one}>{other}": PATTERN * damping for one, other in pairwise(("^", *tags, "$"))}
    found |= {f"opens:{kind}": KIND for tag in tags[:1] for kind in tag.split("+")}
    found |= dict.fromkeys(words, WORD * damping)
    found |= {f"{one} {other}": WORD * damping for one, other in pairwise(("^", *words))}
    return found
