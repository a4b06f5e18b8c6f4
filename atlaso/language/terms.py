"""Text as search terms, the same for the brain's index and the client's local copy.

Hooks load this module, so its patterns are plain strings that `re` compiles on first use.
"""

import re

VERSION = 1  # raise it whenever `index_text` changes, so that stored indexes are rebuilt
MAX_TERM = 48

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: words there are not set off by spaces, or carry their particles.
_UNSPACED = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3005, 0x3007), (0x3041, 0x30FA), (0x30FC, 0x30FF),
    (0x3400, 0x9FFF), (0xAC00, 0xD7A3), (0xF900, 0xFAFF), (0x20000, 0x323AF),
)  # fmt: skip
_NAME = r"[^\W_]+(?:[_.'-]+[^\W_]+)*"
_HUMP = r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]|\d+"

STOP_WORDS = frozenset(
    """a about after again all already also am an and any are as at be because been before being both but by can
    cannot could did do does doing each either else even ever for from had has have having he her here hers him his
    how i if in into is it its just let lets may me might mine more most much must my no nor not now of off ok okay
    on once only onto or other our ours out over own please shall she should so some such than thank thanks that the
    their theirs them then there these they this those though through to too up upon us very via was we were what
    whatever when where whether which while who whom whose why will with would yes yet you your yours
    als auch auf aus bei bitte das dass dem den der des die ein eine einem einen einer es für hier ich im ist mit nach
    nicht oder sich sie sind und von welche welchen welcher welches wenn werden wie wir wird wo zu zum zur
    al como con cual cuál cuando cómo de del donde dónde el en esta este está la las lo los para pero por que qué se un
    una au aux avec ce ces cette dans du elle est et il je le les ne nous ou où pas pour quel quelle qui sont sur une
    vous da dos em isso na não nos onde qual quando são um uma che della di gli non sono het een van voor niet wij
    а в во где для же и из к как какой ли мы на не но о по с у что это я
    什么 怎么 我们 这个 那个 一个 一下 可以 哪个 哪里 是否 如何 的是 是什 帮我 请问 为什
    니다 합니 습니 세요 어떻 떻게 무엇""".split()  # noqa: SIM905
)


def index_text(text: str) -> str:
    """Gives what a full-text index is to hold: words, identifiers whole and in parts, and unspaced scripts as pairs."""
    return " ".join(words(text))


def query_terms(text: str) -> list[str]:
    """Gives the distinct words worth searching for. They hold only letters and digits, and so are safe in quotes."""
    return list(dict.fromkeys(telling_words(text)))


def telling_words(text: str) -> list[str]:
    """Gives a text's words in order, with repeats and without stop words."""
    return [word for word in words(text) if word not in STOP_WORDS]


def words(text: str) -> list[str]:
    found: list[str] = []
    for name in re.findall(_NAME, text if text.isascii() else _spaced(text)):
        if name.isalpha() and (name.islower() or name.istitle() or name.isupper()):
            found.append(name.lower())
        else:
            found += _name_words(name)
    return [word[:MAX_TERM] for word in found]


def is_unspaced(char: str) -> bool:
    point = ord(char)
    return point >= 0x0E00 and any(low <= point <= high for low, high in _UNSPACED)


def _name_words(name: str) -> list[str]:
    """`user_store.getById` gives its parts, and itself whole so that an exact mention counts for more."""
    name = re.sub(r"(?i)^(?:[cdjlmnst]|qu)'(?=\w{3})|^(?:ca|wo)n't$|n't$|'(?:s|re|ve|ll|d|m)$", "", name)
    found = []
    parts = re.findall(r"[^\W_]+", name)
    for part in parts:
        found.append(part.lower())
        if part.isascii() and part != part.lower() and part != part.upper():
            humps = re.findall(_HUMP, part)
            if 1 < len(humps) <= 8:
                found += [hump.lower() for hump in humps if len(hump) > 1]
    if len(parts) > 1:
        found.append(("x" if parts[0].isdigit() else "").join(parts).lower())  # or 1.2 would be 12
    return found


def _spaced(text: str) -> str:
    """Puts text in one normal form, and rewrites each run of an unspaced script as overlapping pairs."""
    import unicodedata
    from itertools import groupby

    # Combining marks are not letters to `re` or to FTS5, and would cut Hindi or Thai words to parts.
    normal = unicodedata.normalize("NFKC", text).replace("’", "'").replace("İ", "I")
    distinct = set(normal)
    marks = "".join(char for char in distinct if unicodedata.category(char)[0] == "M")
    letters = re.sub(f"[{marks}]", "", normal) if marks else normal
    if not any(map(is_unspaced, distinct)):
        return letters
    parts = []
    for script, chars in groupby(letters, _script):
        run = "".join(chars)
        if script == "spaced":
            parts.append(run)
        elif script != "hiragana":  # hiragana mostly spells particles and endings
            parts += [run[at : at + 2] for at in range(max(1, len(run) - 1))]
        elif len(run) > 3:
            parts += [run[at : at + 4] for at in range(len(run) - 3)]
    return " ".join(parts)


def _script(char: str) -> str:
    if not is_unspaced(char):
        return "spaced"
    if "\u3041" <= char <= "\u309f":
        return "hiragana"
    return "katakana" if "\u30a0" <= char <= "\u30ff" else "other"
