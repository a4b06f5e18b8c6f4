"""What a piece of text looks like, whatever surrounds it: words, noise, a password, or a stand-in for one."""

from functools import lru_cache
from itertools import pairwise

from atlaso.scrubbing.detectors import MARK, regex, words

# Each letter, then the letters that commonly follow it: 95% of the pairs in the words of Python's standard library,
# and a few of rare letters.
_FOLLOWERS = """
    abcdfgiklmnprstuvwxy baeijlorsuy cacehiklorstu dadeilorsu eabcdefgilmnopqrstvwxy faefilorstu gaehilnorsu haeiortu
    iabcdefglmnoprstvxz jaeosu kaeis ladefilostuy mabeimopsu nacdefgiklnostuv oabcdfgiklmnoprstuvw paehiloprstuy qu
    racdegiklmnorstuvy sacehiklopqstuy tacdefhilmoprstuy uabcdefgilmnprst vaeio waehinor xceipt ynpst zae
"""
_COMMON_PAIRS = frozenset((row[0], follower) for row in _FOLLOWERS.split() for follower in row[1:])
_LONGEST_JUDGED = 200
_just_judged = lru_cache(maxsize=8)  # one value is put to several tests in a row, which share their parts

_STAND_IN_PARTS = (
    *("xxxx", "****", "....", "…", "••", "redacted", "placeholder", "changeme", "change_me", "change-me", "replaceme"),
    *("replace_", "replace-", "_here", "-here", "goeshere"),
)
_STAND_IN_WORD = (
    r"(?i)(?:your|insert|enter|example|dummy|fake|sample)(?:[-_ ][a-z_ -]*|[a-z]*(?:key|token|secret|password|here))$"
    r"|(?:sk-)?(?:test|mock|stub|dummy|fake)[-_](?:api[-_]?)?(?:key|token)$"
)
_REFERENCE = r"""(?x)
    \\?\$(?:[{(]|env:|\d$|(?:[A-Z_][A-Z0-9_]*|[a-z_]+\d?|[a-z]+(?:[A-Z][a-z]+)+)(?:$|[-/.\[:@"']))
  | \{\{ | \{% | \#\{ | %[({] | %\w+%$ | %[a-z]$ | <% | <[\w .:/|-]+(?:>|$) | \{[\w.\[\]'"()]*(?<!\d\d)\}$
  | \[[A-Za-z _-]+\]$
  | @[A-Za-z_.]+@?$ | :[a-z_]+$ | [*&!][A-Za-z_-]+$ | __\w+__$ | @Microsoft\.KeyVault | ENC[\[(]
  | (?:sha\d+|SHA\d+|md5|h1): | ![a-z_]+\.[A-Za-z_]
  | (?:arn|vault|ssm|env|file|secret|secrets|keyring|keychain|secretref|classpath):[\w/]
"""
_LOCATION = r"""(?x)
    [a-z][a-z0-9+]*:// | (?:~|\.\.?)/ | [A-Za-z]:[\\/] | [\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}$
  | \w+@\d+(?:\.\d+){3}
  | [\w./-]*\.(?:pem|key|crt|p12|pfx|jks|pub|gpg|json|ya?ml|toml|ini|conf|env|txt|md|html|xml|py|[jt]sx?|go|rs|rb|java
    |kt|cs|php|sh|sql|tf|com|org|net|io|dev|local|internal)(?::\d+)*$
"""
# Names with digits in them that turn up beside the word "password" or "key".
_TECHNICAL = r"""(?xi)
    (?:hmac-?|scram-?|x?)(?:sha|md|aes|rsa|ecdsa|ed|curve|secp|argon|pbkdf|[bs]crypt|blake|chacha|salsa|base|utf|iso|rfc|cve|pkcs
      |fips|nist|tls|ssl|oauth|fido|wpa|http|ipv|u?int|float|varchar|char|bytes|uuid|py|[hrep]s|[vxp])
      [-_v#(]?\d{1,5}(?:[a-z]{1,2}\d?)?\)?
      (?:[-_/.+][a-z0-9.+_-]*|with\w+|poly1305)?$
  | (?:python|node|java|php|win|log|auth|route|sqlite|psycopg|boto|ubuntu|postgres|mysql|gpt|ios|iphone
      |ipad|macos|android|windows|chrome|firefox|safari|debian)-?\d\d?(?:j|[-.][\w.-]*)?$
  | \d[\d.,x+-]*(?:-?(?:bit|byte|char|character|digit|hour|minute|min|day|second|sec|week|month|year|factor)s?
      |ms|[smhdk]|[kmg]i?b|px|th|st|nd|rd|fa|password)(?:[-/][a-z-]+)?$
  | \d{4}-\d\d-\d\d(?:t[\d:.+z-]*)?$ | \d+(?:[.:/]\d+)+$ | [a-z]\d{1,2}[a-z]$ | \#\d+$ | [a-z-]+-(?:[a-z]+)-\d[a-z]?$
"""
# A package and its version, or a range of them.
_RELEASE = r"@?[A-Za-z][\w./-]*(?:@|[=~<>!]=)[\^~v]?\d+\.(?:\d+|[x*])(?:\.[\dx*]+)?(?:[-+.]?[a-z]+[.\d]*)?"
_NUMBERS_IN_NAMES = r"[Vv]\d|[Aa]uth[02]|S3|EC2|E2E|2FA|16|32|64|128|256|509|512|[Uu]tf8|\d\."
_NOT_A_VALUE = words(
    """
    true false yes no on off null none nil undefined empty blank unset nan str string bytes int integer number bool
    boolean any object text varchar char unknown optional required default auto value hidden masked filtered omitted
    removed todo tbd fixme example test dummy fake foo bar xxx password passwd pass pwd secret token key apikey
    bearer basic include omit same-origin inherit read write prompt ask env ignore enabled disabled n/a ok wrong
    invalid incorrect expired missing unchanged same await new not lambda function this self
    """
)


@_just_judged
def naturalness(text: str) -> float:
    """The share of neighbouring characters that could stand in a word: about 0.9 in names, 0.25 in random tokens."""
    natural = pairs = 0
    for left, right in pairwise(text[:_LONGEST_JUDGED]):
        if left.isalnum() and right.isalnum() and not (left.isdigit() and right.isdigit()):
            pairs += 1
            natural += (left.lower(), right.lower()) in _COMMON_PAIRS and not (left.islower() and right.isupper())
    return natural / pairs if pairs else 0.0


@_just_judged
def is_random(value: str, shortest: int = 16) -> bool:
    """Drawn by a machine: hex, base64 and the like."""
    if len(value) < shortest or not regex(r"[\w+/=.~:|%$!*-]+").fullmatch(value) or is_stand_in(value):
        return False
    if regex(r"(?:0x)?[0-9a-fA-F-]+").fullmatch(value):
        return not value.replace("-", "").isdigit()
    if regex(r"[\d.:/TZ+_-]+$|sha\d+-").match(value):
        return False
    pieces = regex(r"[-_./:]+").split(value)
    if len(pieces) > 2 and max(map(len, pieces)) <= 12 and value in (value.lower(), value.upper()):
        return naturalness(value) < 0.3  # names made of abbreviations: k8s-prd-euw1-db
    return naturalness(value) < (0.56 if value.isalpha() and value.islower() else 0.6)


@_just_judged
def is_stand_in(value: str) -> bool:
    """A placeholder, a mask, or a reference to where the secret really is."""
    lowered = value.lower()
    if len(value) < 3 or lowered in _NOT_A_VALUE or value.startswith(MARK[:-1]) or value.endswith("..."):
        return True
    if any(part in lowered for part in _STAND_IN_PARTS) and (len(value) < 60 or naturalness(value) > 0.6):
        return True
    if not any(map(str.isalnum, value)) or regex(_STAND_IN_WORD).match(value):
        return True
    if (not value[0].isalnum() or ":" in value or value.startswith("ENC")) and regex(_REFERENCE).match(value):
        return True
    return _is_location(value) or _is_member(value)


def _is_member(value: str) -> bool:
    """`settings.oauth2.KEY`, `Ed25519PrivateKey`"""
    if "." not in value and not value.endswith(("Key", "Token")):
        return False
    member = regex(r"[a-z_]{3,}(?:\.[A-Za-z_]\w*+)+(?<!\d\d)|[A-Z]\w*[a-z](?:Key|Token)").fullmatch(value)
    return member is not None and naturalness(value) > 0.55


def _is_location(value: str) -> bool:
    if ("." in value or ":" in value) and regex(_LOCATION).match(value):
        return True
    # Base64 has slashes too.
    return "/" in value and regex(r"[\w./@-]+").fullmatch(value) is not None and _is_path(value)


def _is_path(value: str) -> bool:
    return naturalness(value) > 0.7 or (value.startswith("/") and value.islower())


def is_words(value: str) -> bool:
    """Letters in an order that a person chose, with nothing else but separators."""
    if regex(r"[A-Za-z_. -]+").fullmatch(value) is None:
        return not value.isascii() and not any(map(str.isdigit, value))
    return naturalness(value) >= 0.6 or (len(value) < 12 and (value.islower() or value.isupper() or value.istitle()))


def is_identifier(value: str) -> bool:
    """A name in a program, which may have a number in it: `s3_client.key`, `oauth2Token`, `PROJ-123`."""
    if not regex(r"[A-Za-z_$]\w*+(?:(?:[?!]?\.|::|->|-)\w++)*+!?").fullmatch(value):
        return False
    if regex(r"[A-Z]{2,8}-\d{1,5}$|[A-Z][A-Z0-9]*(?:_[A-Z][A-Z0-9]*)+$").match(value):
        return naturalness(value) > 0.3 or "-" in value or len(value) < 20
    if regex(r"\d\d!?$|\d!$|\d{3}[A-Za-z]|[a-z]\d+[a-z]+\d|[a-z][01345][a-z]|[A-Z][03][a-z]{2}").search(value):
        return False
    if value[0].isupper() and regex(r"\d").search(regex(_NUMBERS_IN_NAMES).sub("", value)):
        return False
    return len(regex(r"[A-Za-z][a-z]+|[A-Z]+").findall(value)) > 1 and _reads(value, 0.72) and not _is_jumbled(value)


def _reads(value: str, least: float) -> bool:
    lettered, numbers = regex(r"\d+").subn("_", value)
    return numbers < 3 and naturalness(lettered) >= least


def is_expression(value: str) -> bool:
    """The start of a call, an index, a list, a generic type or a format string."""
    if regex(r"(?:%[sdr]|\{\w*\}|[:/@ .-])+").fullmatch(value):
        return True
    opening = regex(r"[*&!]?(?:[(\[]+[A-Za-z_.]|\{[a-z_.]|/\^|[A-Za-z_$][\w.:>?$-]*+!?[(\[<{)])").match(value)
    return opening is not None and not regex(r"[#%^~@]").search(value[2:]) and (_reads(value, 0.55) or value.islower())


@_just_judged
def is_password(value: str) -> bool:
    """Odd enough to be a password where one is expected, though nothing says that it is one: `hunter2`, `p@ssword`."""
    if not 6 <= len(value) <= _LONGEST_JUDGED or (not value.isascii() and not value[-1].isdigit()):
        return False
    if value.isalpha() and value[1:].islower():
        return len(value) >= 10 and naturalness(value) < 0.5
    if is_stand_in(value) or is_expression(value) or value.startswith("--"):
        return False
    if regex(r"[A-Za-z_.:,/'*+=-]+").fullmatch(value):
        return len(value) >= 8 and not value.islower() and not value.isupper() and _is_jumbled(value)
    return any(map(str.isalpha, value)) and not is_technical(value) and not is_identifier(value)


def is_technical(value: str) -> bool:
    """A standard, a quantity or a release, or a description made with one: `k8s-managed`, `base64-encoded`."""
    if regex(_TECHNICAL).match(value) or regex(_RELEASE).fullmatch(value):
        return True
    term, _, description = value.rpartition("-")
    return bool(regex(r"[a-z]+(?:ed|ble|ive|ic|only|side|wide|less)").fullmatch(description)) and (
        bool(regex(r"[A-Za-z]{1,8}\d{1,3}[A-Za-z]?|\d[A-Za-z]{2,8}").fullmatch(term))
    )


def is_likely_password(value: str) -> bool:
    """For a place that only hints at one. Not a quantity (`90jours`) or a product and its version (`pgAdmin4`)."""
    is_name = regex(r"\d{1,4}[a-z]+|[A-Za-z]+\d|[a-z]+[A-Z][a-z]+\d\d").fullmatch(value)
    return len(value) >= 7 and " " not in value and not is_name and is_password(value)


def _is_jumbled(value: str) -> bool:
    """Odd pairs of letters, or a change of case at every other one."""
    pieces = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])").findall(value)
    score = naturalness(value)
    return score < 0.55 or (score < 0.75 and not value.islower() and sum(map(len, pieces)) < 3.1 * len(pieces))


def is_strong_password(value: str) -> bool:
    """Mixes so many kinds of character that it can hardly be anything else."""
    if len(value) < 8 or not is_password(value) or regex(r"[=(\[{<\"]|@\^?v?\d+\.\d").search(value):
        return False
    has_symbol, has_digit = regex(r"[!@#$%^&*?~+]").search(value), any(map(str.isdigit, value))
    mixed_case = not value.islower() and not value.isupper()
    return bool(has_digit and has_symbol) or (mixed_case and value.isalnum() and naturalness(value) < 0.5)
