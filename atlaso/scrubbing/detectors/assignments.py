"""A value given to a secret's name, in code, configuration, a query, a header or a command line."""

from collections.abc import Iterator

from atlaso.scrubbing.detectors import Span, regex, words
from atlaso.scrubbing.detectors.mentions import MAYBE, PASSWORD, SECRET, Mention
from atlaso.scrubbing.detectors.values import (
    is_expression,
    is_identifier,
    is_likely_password,
    is_password,
    is_random,
    is_stand_in,
    is_words,
    naturalness,
)

_QUOTE = r"""\\{0,3}["'`]"""
_CLOSE = r"""(?:\\{0,3}["'`]\]?|\]|\*\*|&quot;)?"""
_TYPE = r"(?::[ ]?(?:[\w&'<>\[\].?]|[ ]\|[ ]|(?<=static)[ ]){1,40}+|[ ](?:As[ ])?(?:[Ss]tring|text|\[\]byte)|\[\d*\])"
_OPERATOR = r"(?::-|[:?]=|=>|={1,3}|<-|:(?![:?])|[：＝]|%3[Dd]|\\u003d)"
_ASSIGNS = rf"{_CLOSE}(?:{_TYPE}(?=[ ]?=[ ]|=[\"']))?[ \t]{{0,40}}{_OPERATOR}(?:\*\* )?"
# The name and the value are two fields of one entry: Kubernetes, ECS, .NET, Terraform, property lists.
_PAIRS = (
    rf"{_CLOSE}(?:,?\s{{1,40}}|,)(?:{_QUOTE})?(?:Parameter)?[Vv]alue(?:{_QUOTE})?[ ]?[:=]"
    r"|\"[ ]\{[^{}]{0,200}?\bdefault[ ]*+=|</key>\s{0,40}<string>|</name>\s{0,40}<value>"
)
# A value often stands here, but so do other things: arguments, fallbacks, cells.
_SUGGESTS = (
    rf"{_CLOSE}(?:[ ]?,(?=[ ]?(?:default=)?\\?[\"'])(?:[ ]?default=)?|\((?=\\?[\"'])"
    r"|(?<=[\"'])[ ](?=[\"'])|\)?[ ](?:\|\||\?\?|or|\?:|!==?)(?=[ ][\"'])|[ ]{1,40}\||[ ](?:->|→))"
)
_SHELL_DEFAULT = r"""\$\{[\w.]{1,80}+(?::?[-=]|:(?![?+\d]))["']?([^\s{}"']{1,200}+)["']?\}"""
_FALLBACK = (
    r"(?:, ?(?:default ?[=:] ?)?|[)\]]? ?(?:\|\||\?\?|\?:|or|\{|\| ?default[ (]|\.(?:unwrap_or|orElse)\() ?)"
    r"""["']([^\s"']{1,200}+)["'](?=\)|;|\.\w| ?\}| ?$|,? ?\r?\n)"""
)
_CODE_DEFAULT = rf"""(?:\{{\{{ ?)?[\w.:$]{{1,60}}+(?:[(\[]["']\w{{1,80}}+["']|(?= ?[|?o])){_FALLBACK}"""
_WRAPPER = r"(?:[bruf@NL]|br|(?:new )?(?:\[\])?[A-Za-z][\w.:]{0,30}\([b@]?|\[\s{0,40})(?=\\?[\"'])"
_STRING = (
    r"(?s)\"\"\"(.{1,4000}?)\"\"\"|'''(.{1,4000}?)'''"
    r"|\"((?:[^\"\\\n]|\\.){0,4000}+)\"|'((?:[^'\\\n]|\\.|''){0,4000}+)'|`([^`\n]{0,4000}+)`"
    r"|\\++[\"']([^\"'\\\n]{0,4000}+)\\|[“‘「«]([^”’」»\n]{1,200}+)[”’」»]|&quot;([^&\n]{1,200}+)&quot;"
)
# Up to a space, a quote, an escaped line break, a closing tag, or the next parameter.
_BARE = r"(?:(?![&;,][A-Za-z_][\w. -]{0,30}=|\\[nr\"]|</|&amp;|%26)[!#-&(-_a-~¡-ɏЀ-ӿ])++"
_LONGEST_BARE = 200  # a value this long with no break in it is data, and is not read again from each name inside
_DIRECTIVES = words("requirepass masterauth rootpw bindpw authtoken add-authtoken auth_pass")
_PROSE_WORDS = words(
    """
    a an the is are was be been must should can cannot will not no and or of to in on for with from at by if as it its
    you your my our this that please see use ask enter set same than only do does has have per via de la le der die das
    """
)
# OrangeTigerLamp, but not a type.
_CAPITALISED_PHRASE = r"(?!.*(?:Str|Type|Field|Input|Value|Data|Bytes|Pass|Secret|Token|Key|Cred))(?:[A-Z][a-z]+){3,}"
_KEYWORD = r"(?i)passw|pwd|secret|token|key|credential|contrase|senha|kennwort|mot de passe|auth"


def find(text: str, mentions: list[Mention]) -> Iterator[Span]:
    done = 0
    for start, end, strength in mentions:
        if end <= done:
            continue
        if span := _default_of(text, start, end, strength):
            yield span
        elif span := _value_of(text, start, end, strength):
            yield span
            done = span[1]
            while (item := regex(r"[\"'],\s{0,40}[\"']([\w+/=.-]{16,}+)(?=[\"'](?!\s?:))").match(text, done)) and (
                is_random(item[1]) and len(item[1]) == span[1] - span[0]
            ):
                yield item.span(1)  # the next in a list of keys
                done = item.end()


def _default_of(text: str, start: int, end: int, strength: int) -> Span | None:
    """What a variable falls back on. The secret's name may be the variable's, or that of what it is assigned to."""
    if strength == MAYBE:
        return None
    if text.endswith("${", 0, start):
        found = regex(_SHELL_DEFAULT).match(text, start - 2)
    else:
        found = regex(rf"{_ASSIGNS}[ \"']{{0,4}}(?:{_SHELL_DEFAULT}|{_CODE_DEFAULT})").match(text, end)
        if not found and regex(r"(?i)(?:env\w*|fetch|\.get|config|var)[(\[][\"']\Z").search(
            text, max(0, start - 20), start
        ):
            found = regex(rf"[\"']{_FALLBACK}").match(text, end)
    if not found or not found.lastindex:
        return None
    is_secret = _is_literal_secret(found[found.lastindex], text[start:end], strength)
    return found.span(found.lastindex) if is_secret else None


def _value_of(text: str, start: int, end: int, strength: int) -> Span | None:
    name, following = text[start:end], text[end : end + 12]
    if following.startswith(" ") and following[1:2].isalnum() and "=" not in text[end : end + 20]:
        return _after_space(text, start, end, strength)
    if following[:2] in ("", ".", ". ", ".\n", ",", "?", "? ", "!") or (following[:2] == ", " and '"' not in following):
        return None
    if link := regex(_ASSIGNS).match(text, end) or regex(_PAIRS).match(text, end):
        if text.endswith(("/", ":"), 0, start) and link[0] == ":" and not text.startswith(" ", link.end()):
            return None  # a user name in a URL, an image and its tag, a field of an ARN
        return _block(text, start, name, link.end(), strength) or _value(text, start, end, link.end(), strength, True)
    if link := regex(r"(?: [\w:]{1,20}=\"[^\"]{0,80}\"){0,4}\"?>\s{0,40}(?:<!\[CDATA\[)?").match(text, end):
        content = regex(r"([^<>\n]{1,4000})(?:(?<!\]\])\s{0,40}+|\]\]>)</").match(text, link.end())
        return content.span(1) if content and _is_literal_secret(content[1], name, strength) else None
    if link := regex(_SUGGESTS).match(text, end):
        if "," in link[0] and not regex(r"[({] ?\\?[\"'][^,\"']{0,20}\Z").search(text, max(0, start - 24), start):
            return None  # one name in a list of names
        is_lookup = link[0].endswith("(") and "get" in name.lower()
        return None if is_lookup else _value(text, start, end, link.end(), strength, False)
    return _after_space(text, start, end, strength) if following.startswith((" ", "\t")) else None


def _after_space(text: str, start: int, end: int, strength: int) -> Span | None:
    """Flags and directives: `--password x`, `ENV API_KEY x`, `requirepass x`, `PASSWORD 'x'`."""
    name = text[start:end]
    is_flag = name.startswith("-") and not name.startswith("--no-")
    is_variable = name.isupper() and text.endswith(("ENV ", "setx ", "setenv ", "SetEnv ", "-x ", "-gx "), 0, start)
    quoted = text[end : end + 40].lstrip(" \t").startswith(("'", '"'))
    if is_flag or is_variable or name in _DIRECTIVES or (quoted and name.isupper()):
        span = _value(text, start, end, end, strength, assigned=quoted or is_variable)
        return span or (_word_in_command(text, start, end) if strength == PASSWORD and not name.isupper() else None)
    return None


def _word_in_command(text: str, start: int, end: int) -> Span | None:
    """After `--password`, a plain word is the password if the command ends there or goes on with another flag."""
    word = regex(r" ([A-Za-z][\w-]{4,}+)(?= -| \\|\r?\n|$)").match(text, end)
    is_command = (
        text.endswith("\n", 0, start) or not start or " -" in text[max(0, start - 80) : start] + text[end : end + 60]
    )
    return word.span(1) if word and is_command and not is_stand_in(word[1]) and not word[1].isupper() else None


def _block(text: str, start: int, name: str, position: int, strength: int) -> Span | None:
    """YAML's value on the lines below."""
    opening = regex(r"[ ]{0,8}([|>][+-]?)?\r?\n( {1,40})(?:- )?(?=\S)").match(text, position)
    if not opening:
        return None
    before = text[max(0, start - 40) : start].rpartition("\n")[2]
    if len(opening[2]) <= len(before) - len(before.lstrip(" ")):
        return None
    lines = regex(rf"[^\r\n]++(?:\r?\n{opening[2]}[^\r\n]++)*+" if opening[1] else r"\S++(?![^\r\n])")
    if not (body := lines.match(text, opening.end())):
        return None
    first = body[0].split()[0]
    if opening[1] and strength > MAYBE:
        return None if is_stand_in(first) else body.span()
    return body.span() if not first.endswith(":") and _is_odd(first.strip("\"'"), name, strength) else None


def _value(text: str, start: int, end: int, position: int, strength: int, assigned: bool) -> Span | None:
    """`assigned` says that what stands at `position` is surely the name's value, and not just likely to be."""
    name = text[start:end]
    gap = regex(r"[ \t]{0,80}(?:!!\w+ |\(?\r?\n\s{0,40}(?=[\"'][^\n:]*+(?:\n|$)))?").match(text, position)
    spaced = bool(gap and gap[0])
    position = gap.end() if gap else position
    if wrapper := regex(_WRAPPER).match(text, position):
        position, assigned = wrapper.end(), assigned and len(wrapper[0]) < 3 and "[" not in wrapper[0]
    if string := regex(_STRING).match(text, position):
        group = string.lastindex or 0
        value = string[group]
        if string[0][0] == text[start - 1 : start] != text[end : end + 1] and value[:1] in " ,)+":
            return None  # the quote closes the string that the name is in: print("password: " + value)
        found = _is_literal_secret(value, name, strength) if assigned else _is_odd(value, name, strength)
        return string.span(group) if found and not _is_row_id(name, value) else None
    braced = regex(r"q{0,2}\{([^\s{}.:]{6,100}+)\}").match(text, position)  # ODBC's and Perl's quotes
    if braced and strength == PASSWORD and is_likely_password(braced[1]):
        return braced.span(1)
    position += text.startswith(('"', "'"), position)  # a string that was cut short
    if not (bare := regex(_BARE).match(text, position, position + _LONGEST_BARE)):
        return None
    value = _trimmed(bare[0])
    if spaced and text[position - 2 : position] == "= " and text[end] == "=" and "=" in value[:-2]:
        return None  # an empty value, then the next variable
    if len(bare[0]) == _LONGEST_BARE and not is_stand_in(value[:80]):
        return (regex(_BARE).match(text, position) or bare).span()
    span = position, position + len(value)
    if _is_odd(value, name, strength):
        return None if _is_row_id(name, value) else span
    if not assigned or strength == MAYBE or is_stand_in(value):
        return None
    return _plain_value(text, start, end, span, strength)


def _trimmed(value: str) -> str:
    """Without the punctuation of the code or sentence around it."""
    if ")." in value and "(" not in value.partition(").")[0] and is_words(value.partition(").")[0]):
        return value.partition(").")[0]
    value = value.rstrip(".,;:\\")
    for opening, closing in ("()", "[]", "{}", "()", "<>"):
        if value.endswith(closing) and value.count(closing) > value.count(opening):
            value = value.rstrip(closing).rstrip(",;")
    return value


def _is_row_id(name: str, value: str) -> bool:
    """Lists and tables have keys too, and agents have sessions."""
    if name.lower().endswith(("session_id", "sessionid")) and regex(r"[a-z\d]{3,13}_\w+").fullmatch(value):
        return True
    is_general = name.lower() in ("key", "keys", "session", "session_id", "sessionid", "session-id", "sid", "login")
    return (
        is_general and regex(r"(?:[\w-]+[:/_-])?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").match(value) is not None
    )


def _is_odd(value: str, name: str, strength: int) -> bool:
    """Neither words nor code. The vaguer the name, the odder the value has to be."""
    if is_random(value):
        return True
    if " " in value or not is_password(value):
        return False
    if strength > MAYBE or (len(value) >= 10 and name.lower().endswith(("token", "auth"))):
        return True
    return regex(r"[!@#%^*]\w*\d|\d\w*[!@#%^*]").search(value) is not None


def _is_literal_secret(value: str, name: str, strength: int) -> bool:
    """A string is the secret itself, unless it is a label, a message or the name of something else."""
    if strength == MAYBE:
        is_salt = name.isupper() and len(value) >= 24 and naturalness(value) < 0.45 and not is_stand_in(value)
        return is_salt or _is_odd(value, name, strength)
    if (
        is_stand_in(value.strip())
        or (value[0] in "%{" and is_expression(value))
        or regex(r"\$\{\w.{0,80}\}|\{\{.{1,80}\}\}|\$\([\w ]{3}|^(?:Bearer|Basic|Token|OAuth) ").search(value)
    ):
        return False
    if not is_words(value.rstrip(":!?*").replace(",", "").replace("'", "")):
        is_message = value.count(" ") > 2 and not _PROSE_WORDS.isdisjoint(value.lower().split())
        return not is_message and not (regex("[A-Z0-9]+(?:_[A-Z0-9]+)+").fullmatch(value) and is_identifier(value))
    if not value.isascii() or regex("[A-Z]+(?:_[A-Z]+)+").fullmatch(value):
        return False
    if regex(_KEYWORD).search(value):
        return value.islower() and " " not in value and (name.isupper() or value.isalpha()) and not _echoes(name, value)
    if " " in value:
        return not (value[0].isupper() and not _PROSE_WORDS.isdisjoint(value.lower().split()))
    return not _names_a_resource(name, value)


def _echoes(name: str, value: str) -> bool:
    return regex("[-_]").sub("", value.lower()) in regex("[-_]").sub("", name.lower())


def _names_a_resource(name: str, value: str) -> bool:
    """`secret: ingress-tls` and `existingSecret: shop-db` point at a secret that is kept elsewhere."""
    name = name.lower().lstrip("-")
    return "-" in value and (name in ("secret", "credentials") or "existing" in name or "pull" in name or "tls" in name)


def _plain_value(text: str, start: int, end: int, span: Span, strength: int) -> Span | None:
    """Unquoted words are a secret in a configuration file, but a variable in code, and a sentence in prose."""
    name, link, value = text[start:end], text[end : span[0]], text[span[0] : span[1]]
    before = text[max(0, start - 40) : start].rpartition("\n")[2]
    after = text[span[1] : span[1] + 120].partition("\n")[0].partition(" #")[0].rstrip()
    if value.isdigit():
        is_count = link != "=" and (after[1:2].isalpha() or (name.lower() == "pass" and bool(before.strip())))
        return span if len(value) >= 4 and not is_count else None
    is_variable = _echoes(name, value) or (value.isupper() and "_" in value) or _names_a_resource(name, value)
    if is_variable or value.lower() in _PROSE_WORDS or is_expression(value):
        return None
    if name.isupper() and not after and (link == "=" or (link == ": " and not regex(r"\.|^[a-z]+[A-Z]").search(value))):
        return span
    if not value.replace("-", "").replace("_", "").isalnum():
        return None
    is_parameter = before.endswith(tuple(";?& =")) or (after.startswith((";", "&")) and "=" in after)
    if link == "=" and not after.startswith((",", ")")) and (name.isupper() or is_parameter):
        return span
    if link == ": " and not after and regex(_CAPITALISED_PHRASE).fullmatch(value):
        return span
    is_code = (
        "_" in value
        or value.isupper()
        or not value[1:].islower()
        or (value.istitle() and regex(_KEYWORD).search(value))
    )
    if (
        is_code
        or name.startswith(("self.", "this.", "cls."))
        or before.strip(" \t-")
        or name.lower() in ("pass", "pin", "clave")
    ):
        return None
    return span if not after and strength >= SECRET and (value.islower() or strength == PASSWORD) else None
