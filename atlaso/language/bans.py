"""Whether words ban a command or a path outright. In doubt they do not, and the rule that they make stops nothing."""

import re

from atlaso.language import sentences, terms, wording

_CLAUSE_BREAK = r"(?i)[,;:!](?:\s|$)|[，。]| [-–—] |\b(?:because|since|but|so)\b"
_PART_BREAK = r"(?i)[()]|\b(?:and|or|instead of)\b"
_WORD = r"(?<![\w-])--?[a-z][\w-]*|[a-zß-ÿа-яё\d]+"
_STEM = 4  # letters, so that "seeds" and "seeding" are `seed`


def words_of(text: str) -> set[str]:
    """Gives the options whole, and the stems of the words that say what is meant."""
    found = re.findall(_WORD, re.sub(r"\w+['’]\w+", " ", text.lower()))
    telling = (word for word in found if word not in terms.STOP_WORDS and not wording.has(word, "ban", "doing"))
    return {word if word.startswith("-") else word[:_STEM] for word in telling}


def stems_of(name: str) -> set[str]:
    """Gives the words by which someone may speak of a command or a path: "force" stands for `--force`."""
    return words_of(name) | words_of(name.replace("-", " "))


def banning(text: str) -> list[str]:
    """Gives the sentences that forbid something."""
    said = (sentence for line in text.splitlines() for sentence in sentences.split_verbatim(line))
    return [sentence for sentence in said if wording.has(sentence, "ban")]


def outright(text: str) -> list[str]:
    """Gives the sentences that forbid something with no condition, in themselves or in the sentence after."""
    found = []
    for sentence in banning(text):
        following = sentences.split_verbatim(text.partition(sentence)[2].strip().partition("\n")[0])[:1]
        prose = re.sub(r"`[^`]*`|(?<!\w)--\S+", "x", " ".join([sentence, *following]))
        if not wording.has(prose, "condition"):
            found.append(sentence)
    return found


def bans_command(text: str, command: str, *, may_point: bool = False) -> bool:
    """Says whether a clause bans this command and nothing narrower: "never push to main" does not ban `git push`.

    With `may_point`, the clause need not name it, as in "never do that again".
    """
    own = stems_of(command)
    for sentence in outright(text):
        clauses = [clause for clause in re.split(_CLAUSE_BREAK, sentence) if wording.has(clause, "ban")]
        parts = [words_of(part) for clause in clauses for part in re.split(_PART_BREAK, clause)]
        about_it = [words for words in parts if words & own]
        if about_it and about_it[0] <= own:
            return True
        is_a_bare_no = all(len(terms.words(clause)) < 2 for clause in clauses)
        if may_point and not is_a_bare_no and not any(parts):
            return True
    return False


def bans_path(text: str, glob: str) -> bool:
    """Says whether a sentence bans the file or folder by its own name, and not only something below it."""
    name = glob.rstrip("/*").rpartition("/")[2]
    spoken = rf"(?i)(?<![\w.-])(?:{re.escape(name)}|{re.escape(name.rpartition('.')[0] or name)})(?![\w-]|[./]\w|/\*\.)"
    return bool(name) and any(re.search(spoken, sentence) for sentence in outright(text))
