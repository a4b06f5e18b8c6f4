"""A password known by the user name before it: "log in with admin and ...", `smtp.login(user, "...")`."""

from collections.abc import Iterator

from atlaso.scrubbing.detectors import Span, regex, words
from atlaso.scrubbing.detectors.passphrases import is_passphrase
from atlaso.scrubbing.detectors.values import is_likely_password, is_strong_password

_REACH = 80
_ACCOUNTS = words("admin administrator root superuser postgres ubuntu guest demo tester")
_WORDS_FOR_USER = words(
    "user username benutzer benutzername utilisateur identifiant usuario usuário utente gebruiker логин 用户名 账号"
)
_CUES = (
    *("login", "log in", "log on", "logon", "logged in", "logging in", "log into", "sign in", "signin", "sign-in"),
    *("sign on", "get in ", "zugang"),
    *("signed in", "authenticat", "credentials", "creds", "account", "ssh ", "connect", "anmeld", "melde ", "einlogg"),
    *("connexion", "sesión", "sesion", "acced", "acess", "entra", "inlog", "logga in", "zalog", "přihl", "giriş"),
    *("masuk", "đăng nhập", "войд", "войти", "вход", "увійд", "登录", "登入", "登陆"),
    *("ログイン", "로그인", "लॉगिन"),
    *_WORDS_FOR_USER,
)
# Right before the user, these leave little doubt about what follows.
_INTRODUCES = (
    r"(?:(?:(?:log|sign)(?:ged|ed|ging)?[ -]?(?:in|on)|authenticate|anmelden|melde dich|einloggen|connecte[rz]?\S{0,5}"
    r"|sesi[oó]n|accedi|inloggen|войди|войти) (?:with|as|using|mit|als|avec|con|como?|met|под|как)"
    r"|(?:login|creds|credentials|zugang|identifiants)(?: is| are| ?:)) [`\"'*]{0,2}\Z"
)
_PROVIDERS = words("google github gitlab apple microsoft facebook okta azure sso oauth saml email main master")
_CANDIDATE = (
    r"(?<![!#-&*+.0-9?-Z^_a-z~-])(?=[A-Z]?[a-z*_.-]{0,64}+[\dA-Z!#$%@^])[!#-&*+.0-9?-Z^_a-z~-]{7,64}+(?![/(=]|:\S)"
)
_LINK = r"and(?: then)?|&|with|und|mit|et|avec|y|con|e|com|en|met|och|og|i|a|ve|dan|và|и|і|και|और"
_USER_BEFORE = (
    r"""(?<![\w.@-])([\w.@-]{2,60}+)[`"'*]{0,2}"""
    rf"""(,? (?:{_LINK}) | ?[/,|+和与と、，／와과] ?|:| - | )[`"'*]{{0,2}}\Z"""
)
# Commits, tickets, files, hosts and numbered things are named beside users too.
_OTHER_THINGS = (
    r"[\da-f]{7,40}|(?:[A-Z]+|[a-z]+)-\d{1,5}|[a-z]+#\d+|.*\.[a-z]{1,5}|[a-z]+(?:[-_][a-z]+)+[-_]?\d+|.*%20.*"
)

_CALL = (
    r"(?i:(?:log_?[io]n|sign_?in|auth|credential|smtp|imap|(?:ldap|simple)_bind)\w{0,30}+(?:::new|\.start| ?= ?)?)"
    r"""(?:\(\s{0,40}+|(?<=login) (?=["']))"""
)
_ARGUMENT = (
    r"""(?:[bu@]?(?:'([^'\n]{0,200}+)'|"([^"\n]{0,200}+)"|`([^`\n]{0,200}+)`)(?:\.\w{1,20}\(\))?"""
    r"|[\w$.>-]{1,60}+(?:[(\[][^()\[\]\n]{0,80}+[)\]])?)(,\s{0,40}+)?"
)
_CALL_STEMS = ("login", "log_in", "logon", "signin", "sign_in", "auth", "credential", "smtp", "imap", "_bind")


def find(text: str, lowered: str) -> Iterator[Span]:
    if any(cue in lowered for cue in (*_CUES, *_ACCOUNTS)):
        yield from _beside_a_user(text, lowered)
    if "," in text and ("(" in text or "login " in text) and any(stem in lowered for stem in _CALL_STEMS):
        yield from _in_calls(text)


def _beside_a_user(text: str, lowered: str) -> Iterator[Span]:
    for found in regex(_CANDIDATE).finditer(text):
        value = found[0].rstrip(".?").removesuffix("**")
        start, end = found.start(), found.start() + len(value)
        if not _may_be_a_password(value):
            continue
        before = lowered[max(0, start - _REACH) : start].rpartition("\n")[2]
        pair = regex(_USER_BEFORE).search(before)
        if pair and _is_a_login(pair[1], pair[2], value, before[: pair.start()], lowered[end : end + 30]):
            yield start, end


def _may_be_a_password(value: str) -> bool:
    return not regex(_OTHER_THINGS).fullmatch(value) and (is_likely_password(value) or is_strong_password(value))


def _is_a_login(user: str, link: str, value: str, before: str, after: str) -> bool:
    """The less there is to say that this is a login, the more the value must look like a password."""
    around = before + " " + after.partition("\n")[0]
    has_cue = any(cue in around for cue in _CUES)
    is_strong = is_strong_password(value) or bool(regex(r"[A-Z][a-z]+[-_]\d\d|[A-Za-z]+[!#$%*^]").match(value))
    if user in _ACCOUNTS:
        return is_strong or (link not in (" ", ":") and (has_cue or link.strip() == "/"))
    if not has_cue or user in _WORDS_FOR_USER:
        return False
    if link == " ":  # only as a command's arguments: `LOGIN kim ...`
        return is_strong and bool(regex(r"(?:log[io]n|auth|> user)[\w.]{0,10} [\"']?\Z").search(before))
    if is_strong or (user not in _PROVIDERS and regex(_INTRODUCES).search(before)):
        return True
    is_an_account = bool(regex(r"[a-z][._@][a-z]").search(user)) and link != ":"
    return is_an_account and any(cue in around for cue in _CUES if cue not in _WORDS_FOR_USER)


def _in_calls(text: str) -> Iterator[Span]:
    """The password is a string among the few arguments after the first."""
    for call in regex(_CALL).finditer(text):
        position = call.end()
        for place in range(5):
            argument = regex(_ARGUMENT).match(text, position)
            if not argument:
                break
            group = next((group for group in (1, 2, 3) if argument[group]), None)
            if place and group and (_may_be_a_password(argument[group]) or is_passphrase(argument[group])):
                yield argument.span(group)
                break
            if not argument[4]:
                break
            position = argument.end()
