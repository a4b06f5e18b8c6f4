"""What a prompt's wording says about whether memory can help it. Hooks load this, so patterns compile on first use."""

import re
from functools import lru_cache

from atlaso.language import terms

_SHORT = 200  # characters
_ECHO = 0.85  # the share of words that two texts have in common when one only repeats the other

# Assent, thanks and "go on". A prompt of one word needs no entry here, in any language.
_GO_AHEAD = r"""(?x)y(?:es|ep|up|eah?)|sure|right|good|great|fine|perfect|cool|nice|sounds|looks|lgtm|works?|worked|done
    |go|going|ahead|keep|carry|pro[cs]+[ei]+[dg]\w*|contin\w+|resume|next|step|one|try|retry|implement|apply|plan|pls|thx
    |hi|hello|hey|hola|hallo|привет|cheers|awesome
    |first|second|third|last|option|\d+|\w
    |ja|genau|gut|danke|weiter\w*|mach\w*|nächst\w+|schritt|oui|accord|merci|vas|vasy|allez|suite|suivante?|étape
    |s[ií]m?|vale|dale|listo|bueno|bien|claro|perfe\w+|gracias|obrigad[oa]|favor|adelante|sig[uaoe]\w*|seg[ui]\w+|pass?o
    |hazlo|pode|vai|vamos|frente|próxim[oa]|avanti|grazie|bene|va|tak|ano|dale?j|dál|pokračuj\w*|kontynuuj|evet|devam|et
    |д[ао]|ок|так|давай\w*|дал[ьеі]\w*|продо[лв]ж\w+|хорошо|отлично|спасибо|пожалуйста|с?делай|вперед|следующ\w+|шаг
    |[好的是对可以行嗯请继繼续續吧谢下一步执开始続進了解願]+|[ぁ-ゟ]+|[네예계속진행해주세요줘좋아]+"""
# A command's name, or an attachment's mark.
_NO_SUBJECT = r"^\s*/[\w:-]+(?=\s|$)|\[(?:Image|Pasted text) #?\d+[^\]]{0,30}\]"
_TEXTBOOK = r"""(?x)\bdifferences?\ between\b
    |^\W*(?:(?:can|could)\ you\ |please\ )?(?:explain|teach\ me|tell\ me\ about)\b
    |\bwhat(?:'?s|\ is|\ are)\ an?\ \w+(?:\ \w+)?\W*$|\bwhat\ (?:does|do)\ .{1,40}\ (?:do|mean|stand\ for)\b
    |\bwhen\ (?:should|would|do)\ (?:i|you|one)\ use\b|\bhow\ (?:does|do)\ .{1,40}\ work\b"""
_LONG_PATH = r"(?<![\w./\\:])(?:~|[A-Za-z]:)?(?:[/\\]{1,2}[\w.@-]+){4,}"
_OURS = r"\b(?:we|our|us|here|this (?:repo|project|app|service|codebase))\b"


def is_go_ahead(prompt: str) -> bool:
    """Says whether it means something only in its own chat, as "yes" and "continue" do."""
    prompt = re.sub(_NO_SUBJECT, "", prompt)
    if len(prompt) > 80:
        return False
    words = terms.query_terms(prompt)
    is_one_plain_word = len(words) == 1 and prompt.strip(" \n.!¡").isalpha()
    return is_one_plain_word or all(re.fullmatch(_GO_AHEAD, word) for word in words)


def without_folders(text: str) -> str:
    """Cuts each absolute path to its last two names. The rest is the same in all of a user's paths."""
    return re.sub(_LONG_PATH, lambda path: "…/" + "/".join(re.findall(r"[^/\\]+", path[0])[-2:]), text)


def is_textbook(prompt: str) -> bool:
    """Says whether it is worded as a question about programming at large."""
    return len(prompt) < _SHORT and bool(re.search(_TEXTBOOK, prompt.lower())) and not re.search(_OURS, prompt.lower())


def echoes(prompt: str, text: str) -> bool:
    if len(text) > 2 * len(prompt) + _SHORT:
        return False
    one, other = key_words(prompt), key_words(text)
    return len(one & other) >= _ECHO * max(len(one) * _ECHO, len(other), 1)


@lru_cache(maxsize=512)
def key_words(text: str) -> frozenset[str]:
    """Gives the text's terms cut short, which does for a stemmer in any language."""
    return frozenset(word[:5] for word in terms.query_terms(text))
